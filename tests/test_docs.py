"""The docs' snippets run, their commands and links exist, and their figures belong to the shipped bundles."""

import json
import re
import shlex
from pathlib import Path

import pytest
import typer

import posec
from posec.bundle import shipped
from posec_cli import app
from posec_sim.init_config import init_config
from tests.conftest import DATA

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def snippets(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_first_python_example_succeeds(capsys):
    exec(snippets("docs/getting-started.md")[0], {})
    assert capsys.readouterr().out.endswith("True\n")


def test_the_readmes_example_finds_gymnasiums_arm():
    exec(snippets("README.md")[0], names := {})
    assert list(names["policy"].calibration.parameters.values()) == pytest.approx([0.4, 0.291], abs=0.001)


def test_the_gymnasium_example_swings_the_pendulum_up(capsys):
    exec(snippets("docs/learners.md")[0], {})
    assert float(capsys.readouterr().out) > -400


def test_a_task_and_a_learner_of_ones_own_make_a_bundle_that_opens_without_them(cli, tmp_path, monkeypatch):
    (tmp_path / "my_tasks.py").write_text(snippets("docs/own-arm.md")[0])
    (tmp_path / "my_learners.py").write_text(snippets("docs/learners.md")[-1])
    init_config(DATA / "slim_arm.urdf", task := tmp_path / "arm.yaml")
    task.write_text(task.read_text().replace("kind: reach", "kind: my_tasks:GentleReach"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    run = cli(
        "train", task, "--learner", "my_learners:HillClimb", "--preset", "smoke", "--random-probes", "--out", "mine"
    )
    assert run.returncode == 0, run.stderr
    assert posec.load(tmp_path / "mine").manifest.provenance["learner"] == "my_learners:HillClimb"


def test_every_posec_command_parses():
    group, lines = (
        typer.main.get_command(app),
        [line for p in PAGES for s in snippets(p, "bash") for line in s.split("\n")],
    )
    commands = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("posec ")]
    assert {verb for verb, *_ in commands} >= {
        "init",
        "train",
        "run",
        "evaluate",
        "inspect",
        "refine",
        "compare",
        "fit",
    }
    for verb, *arguments in commands:
        group.commands[verb].make_context(verb, arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


@pytest.mark.parametrize("name", shipped())
def test_published_figures_are_of_the_shipped_bundle(name):
    bundle, results = posec.load(name), ROOT / "benchmarks" / "results"
    runs = [json.loads(path.read_text()) for path in results.iterdir() if path.stem.partition("_")[2] == name]
    runs += [json.loads((results / "comparison.json").read_text())["tasks"].get(name)]
    assert {run["bundle"] for run in runs if run and "bundle" in run} == {bundle.id}
    pages = "".join((ROOT / "docs" / page).read_text() for page in ("benchmarks.md", "comparison.md"))
    low, high = (100 * end for end in bundle.manifest.results["success_interval"])
    assert f"({low:.1f} to {high:.1f})" in pages
