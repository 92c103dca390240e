"""The `posec` command. Each verb imports what it needs when it runs, so that `--help` is quick."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer
from typer import Argument, Option

from posec import __version__
from posec.choices import Curriculum, Learner, Part
from posec.errors import PosecError

app = typer.Typer(
    help="Calibrate an unknown arm in a few moves, then run a mixture of pre-trained policies on it.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_BUNDLE = "A shipped bundle's name, or a bundle's folder."
_LEARNERS = f"{', '.join(get_args(Learner))}, or module:Class for your own."
_WORKSPACE = (
    "the nodes need the colcon workspace. In a checkout, run `make setup`, "
    "then `source .venv/bin/activate && source install/setup.bash`"
)
_EXTRAS = (
    "training needs the `train` extra. TRPO, the LSTM and --device cuda also need `torch`, and --ray needs `ray`. "
    "In a checkout, run for example `pip install '.[train,torch]'`"
)
_SMOKE = "smoke runs every stage briefly, and learns nothing."
_THOROUGH = "thorough learns its own parent, and searches and tests twice as widely."
BundleOption = Annotated[str | None, Option(help=f"{_BUNDLE} [default: pusher]")]
ConfigOption = Annotated[str | None, Option(help="A YAML file of the nodes' parameters.")]
NamespaceOption = Annotated[str | None, Option(help="The nodes' ROS namespace.")]
Seed = Annotated[int, Option(min=0)]
BundleOut = Annotated[Path, Option(help="The new bundle's folder, which must be new or empty.")]
RayAddress = Annotated[str | None, Option(metavar="ADDRESS", help="A Ray cluster, for the work that splits by arm.")]
Work = Annotated[Path | None, Option(help="For checkpoints and curves. [default: posec_work, beside --out]")]


@contextmanager
def _needing(remedy: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise PosecError(f"{error.name} is missing: {remedy}") from None


def _show_version(asked: bool) -> None:
    if asked:
        print(f"posec {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    pass


@app.command()
def run(
    bundle: BundleOption = None,
    driver: Annotated[Literal["sim", "external"] | None, Option(help="[default: sim]")] = None,
    arm_seed: Annotated[int | None, Option(min=0, help="Picks the simulated arm. [default: random]")] = None,
    episodes: Annotated[int | None, Option(min=0, help="How many autostart runs; 0 is no end. [default: 3]")] = None,
    autostart: Annotated[bool | None, Option(help="Calibrate and run unasked. [default: only in simulation]")] = None,
    speed: Annotated[float | None, Option(help="From 0.1 to 1. Slow a first run down with it.")] = None,
    config: ConfigOption = None,
    namespace: NamespaceOption = None,
    viewer: Annotated[bool | None, Option("--viewer", help="Open MuJoCo's viewer.")] = None,
    network: Annotated[bool | None, Option("--network", help="Let other computers see a simulated run.")] = None,
) -> None:
    """Start the ROS nodes, as the launch file does."""
    arguments = dict(locals())
    with _needing(_WORKSPACE):
        from posec_ros.bringup import plan
        from posec_ros.processes import run_plan
    raise typer.Exit(run_plan(plan(arguments)))


@app.command()
def check(bundle: BundleOption = None, config: ConfigOption = None, namespace: NamespaceOption = None) -> None:
    """Check a driver's topics, rates, names, frames and units. Nothing moves."""
    arguments = dict(locals())
    with _needing(_WORKSPACE):
        from posec_ros.bringup import plan
        from posec_ros.processes import run_plan
    raise typer.Exit(run_plan(plan(arguments | {"driver": "external"})._replace(executables=[("posec_ros", "check")])))


@app.command()
def fit(
    model: Annotated[str, Argument(help="A URDF or xacro file, a shipped bundle's name, or a bundle's folder.")],
    out: Annotated[Path, Option(help="The folder to write into. No file in it is replaced.")],
    recordings: Annotated[list[Path] | None, Argument(help="Bags, tables or saved calibrations.")] = None,
    hand: Annotated[
        str | None, Option(help="The link that carries the marker. [default: the last before any fingers]")
    ] = None,
    config: Annotated[Path | None, Option(help="The cell file, with any topics, column names and units.")] = None,
    plan: Annotated[int | None, Option(metavar="N", help="Propose N poses to measure, instead of fitting.")] = None,
    as_json: Annotated[bool, Option("--json")] = False,
) -> None:
    """Calibrate an arm's geometry from recordings, and write a URDF and a report."""
    from posec import fitting
    from posec.fitting.summary import describe_fit, describe_plan

    if plan is None:
        found = fitting.fit(model, recordings or (), out=out, hand=hand, config=config)
        figures, text = found.figures, describe_fit(found)
        written = f"{fitting.URDF}, {fitting.FIGURES} and {fitting.REPORT}"
    else:
        planned = fitting.plan(model, recordings or (), count=plan, out=out, hand=hand, config=config)
        figures = {"joints": planned.joints, "poses": planned.angles.tolist(), "error": planned.error}
        text, written = describe_plan(planned), fitting.PLAN
    print(json.dumps(figures, indent=1) if as_json else f"{text}\nWrote {written} into {out}")


@app.command()
def init(
    model: Annotated[Path, Argument(help="A URDF, xacro or MJCF file.")],
    out: Annotated[Path, Option(help="The YAML file to write. A picture goes beside it.")],
    arguments: Annotated[list[str] | None, Argument(metavar="[NAME:=VALUE]...", help="For a xacro file.")] = None,
    task: Literal["reach", "push"] = "reach",
    mode: Literal["position", "effort"] = "position",
    hand: Annotated[
        str | None, Option(help="The link that carries the tool. [default: the flange, or the last before any fingers]")
    ] = None,
    base: Annotated[
        str | None, Option(help="The link at which the arm begins. [default: past any mobile base or torso]")
    ] = None,
) -> None:
    """Write a configuration for your own arm, and draw what it describes."""
    from posec_sim.init_config import init_config, parse_arguments, picture_of

    print(*init_config(model, out, task, mode, hand, base, parse_arguments(arguments or []), picture=True), sep="\n")
    print(f"Wrote {out} and {picture_of(out)}. Check both, then train with `posec train`.")


@app.command()
def train(
    task: Annotated[str, Argument(help="A shipped task's name, or a YAML file.")],
    out: BundleOut,
    recipe: Annotated[Literal["fast", "paper"], Option(help="The paper's takes hours. Try it with --ray.")] = "fast",
    preset: Annotated[Literal["smoke", "full", "thorough"], Option(help=f"{_SMOKE} {_THOROUGH}")] = "full",
    learner: Annotated[str | None, Option(metavar="NAME", help=f"{_LEARNERS} [default: the task's, or sac]")] = None,
    curriculum: Annotated[Curriculum | None, Option(help="Practise what is improving most.")] = None,
    probes: Annotated[int | None, Option(min=1, max=50, help="How many. [default: the task's]")] = None,
    random_probes: Annotated[bool, Option("--random-probes", help="Take safe random ones, as a control.")] = False,
    seed: Seed = 0,
    device: Annotated[Literal["cpu", "cuda"], Option(help="For the learner. Physics stays on the CPU.")] = "cpu",
    ray: RayAddress = None,
    work: Work = None,
) -> None:
    """Make a bundle. After an interruption, the same command goes on."""
    from posec.report.describe import describe_results

    sections: dict[str, dict] = {
        "training": {"learner": learner, "curriculum": curriculum},
        "probes": {"count": probes, "random": random_probes or None},
    }
    with _needing(_EXTRAS):
        from posec_training.pipeline import train

        smoke, thorough = preset == "smoke", preset == "thorough"
        bundle = train(
            task, out, smoke, seed, work, thorough=thorough, recipe=recipe, device=device, ray=ray, **sections
        )
    print(describe_results(bundle.manifest.results), f"Wrote {out}", sep="\n")


@app.command()
def refine(
    bundle: Annotated[str, Argument(help=_BUNDLE)],
    out: BundleOut,
    calibration: Annotated[Path | None, Option(help="The arm's saved calibration.")] = None,
    arm_seed: Annotated[int | None, Option(min=0, help="Or the simulated arm of `posec run --arm-seed`.")] = None,
    steps: Annotated[int, Option(min=1000)] = 1_000_000,
    seed: Seed = 0,
    work: Work = None,
) -> None:
    """Train on from the calibrated mixture, in a simulation of one arm, and write a new bundle."""
    if (calibration is None) == (arm_seed is None):
        raise PosecError("say which arm to refine on, with either --calibration or --arm-seed")
    from posec.bundle import load
    from posec.calibration import Calibration
    from posec.policy import calibrate
    from posec.report.describe import describe_refinement
    from posec_sim.env import ArmEnv

    opened = load(bundle)
    if calibration:
        found = Calibration.load(calibration).for_bundle(opened)
    else:
        found = calibrate(opened, ArmEnv(task=opened, arm_seed=arm_seed), seed).calibration
    with _needing(_EXTRAS):
        from posec_training.refinement import refine
    refined = refine(opened, found, out, steps, seed, work)
    print(describe_refinement(refined.manifest.results["refinement"]))
    print(f"Wrote {out}." + " Calibrate the arm again with it." * (refined.id != opened.id))


@app.command()
def compare(
    out: Annotated[Path, Option(help="The report's folder, which must be new or empty.")],
    tasks: Annotated[list[str] | None, Argument(help="Shipped tasks or YAML files. [default: the paper's]")] = None,
    only: Annotated[list[str] | None, Option(help=f"Repeat it for each of: {', '.join(get_args(Part))}.")] = None,
    paper_arms: Annotated[int, Option(min=1, max=1000, help="Base policies for the paper's recipe.")] = 3,
    preset: Annotated[Literal["smoke", "full"], Option(help=_SMOKE)] = "full",
    seed: Seed = 0,
    ray: RayAddress = None,
    work: Work = None,
) -> None:
    """Train POSEC and its rivals, and write a report. It takes hours, and finished runs are reused."""
    with _needing(_EXTRAS):
        from posec_training.comparison import compare

        compare(tasks or (), out, preset == "smoke", seed, work, only=only or (), paper_arms=paper_arms, ray=ray)
    print(f"Wrote {out / 'report.html'}")


@app.command()
def evaluate(
    bundle: Annotated[str, Argument(help=_BUNDLE)],
    arms: Annotated[int | None, Option(help="Arms to draw. [default: as many as hold 200 reachable ones]")] = None,
    episodes: Annotated[int, Option(min=1, max=1000, help="On each arm.")] = 10,
    seed: Seed = 0,
    as_json: Annotated[bool, Option("--json")] = False,
    video: Annotated[Path | None, Option(help="Also film three arms, into this .mp4 file.")] = None,
) -> None:
    """Calibrate and run a bundle on simulated arms that it has never seen."""
    if video and not os.environ.get("DISPLAY") and sys.platform == "linux":
        os.environ.setdefault("MUJOCO_GL", "osmesa")
    from posec.bundle import load
    from posec.report.describe import describe_results

    opened = load(bundle)
    if video:
        from posec_sim.rendering import record

        record(opened, video, seed)
    from posec_sim.evaluation import evaluate

    results = evaluate(opened, arms, episodes, seed)
    print(json.dumps(results, indent=1) if as_json else describe_results(results))


@app.command()
def inspect(
    target: Annotated[str | None, Argument(help=f"{_BUNDLE} Or a calibration's file.")] = None,
    bundle: Annotated[str | None, Option(help="A calibration's bundle, if that is not a shipped one.")] = None,
    plot: Annotated[Path | None, Option(help="Plot a calibration's fit, into this .png, .svg or .pdf file.")] = None,
    urdf: Annotated[Path | None, Option(help="Write a calibration's arm into this URDF file.")] = None,
) -> None:
    """Describe a bundle or a calibration, or list the shipped bundles."""
    from posec.bundle import MANIFEST, load, shipped
    from posec.bundle.manifest import SOURCE_FILE
    from posec.calibration import Calibration
    from posec.files import write_new
    from posec.model.urdf import calibrated_urdf
    from posec.report.describe import describe_bundle, describe_calibration

    if target is None or not Path(target).is_file() or Path(target).name == MANIFEST:
        text = "\n".join(shipped()) if target is None else describe_bundle(load(target))
        if plot or urdf:
            raise PosecError("--plot and --urdf need a calibration's file, not a bundle")
        return print(text)
    calibration = Calibration.load(target)
    name = calibration.bundle_name
    if bundle is None and name not in shipped():
        raise PosecError(f"{target} was made with a bundle {name} that is not shipped. Give its folder with --bundle")
    opened = load(bundle or name)
    if calibration.bundle_id != opened.id:
        print(f"It was made with another bundle ({name}, {calibration.bundle_id}). Fitted again for {opened.name}:")
    calibration = calibration.for_bundle(opened)
    arm = calibration.arm(opened)
    print(describe_calibration(opened, calibration))
    if plot:
        from posec.report.plot import plot_fit

        plot_fit(opened, calibration, plot)
    if urdf:
        write_new(urdf, calibrated_urdf(opened.robot, arm, opened.files.get(SOURCE_FILE)).encode())


def main() -> None:
    try:
        app()
    except (PosecError, OSError) as error:
        sys.exit(f"error: {error}")
