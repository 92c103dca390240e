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
        # A sequence that breaks a rule raises, with its seed.
        seen = sum(tqdm(pool.map(play, chunks), total=len(chunks)), Counter())
    report("guard", {"first seed": first_seed} | dict(seen))


if __name__ == "__main__":
    typer.run(main)
