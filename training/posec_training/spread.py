"""The one map function, for work that can leave this machine."""

import logging
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from posec.errors import PosecError

Result = TypeVar("Result")
_RETRIES = 10  # for each job whose worker dies


def spread(jobs: Sequence[Callable[[], Result]], address: str | None) -> Iterator[tuple[int, Result]]:
    """Each job's index and result, as it finishes: here and in turn, or on the Ray cluster at `address`."""
    if address is None:
        yield from enumerate(map(operator.call, jobs))
        return
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    if not ray.is_initialized():
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise PosecError(f"--ray: cannot join a cluster at {address!r}: {error}") from None
    remote: Any = ray.remote(max_retries=_RETRIES)(_call)
    pending = {remote.remote(job): index for index, job in enumerate(jobs)}
    while pending:
        (done,), _ = ray.wait(list(pending))
        try:
            yield pending.pop(done), ray.get(done)
        except ray.exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, PosecError) else error from None


def _call(job: Callable[[], Result]) -> Result:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return job()
