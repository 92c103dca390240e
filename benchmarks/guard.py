"""The guard's property test, on many more sequences than the tests have time for."""

from collections import Counter
from concurrent.futures import ProcessPoolExecutor

import typer
from tqdm import tqdm

from benchmarks.report import report
from tests.safety.sequences import play

_CHUNK = 2000


def main(sequences: int = 1_000_000, first_seed: int = 100_000) -> None:
    seeds = range(first_seed, first_seed + sequences)
    chunks = [seeds[start : start + _CHUNK] for start in range(0, sequences, _CHUNK)]
    with ProcessPoolExecutor() as pool:
        counts, broken = zip(*tqdm(pool.map(_play_all, chunks), total=len(chunks)), strict=True)
    rules = [rule for chunk in broken for rule in chunk]
    report("guard", {"first seed": first_seed, **sum(counts, Counter()), "broken rules": rules})
    raise typer.Exit(bool(rules))


def _play_all(seeds: range) -> tuple[Counter[str], list[str]]:
    seen, broken = Counter[str](), []
    for seed in seeds:
        try:
            seen += play([seed])
        except AssertionError as error:
            broken.append(str(error))
    return seen, broken


if __name__ == "__main__":
    typer.run(main)
