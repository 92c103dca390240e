"""The one map function, for work that can leave this machine."""

import logging
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from posec.errors import PosecError

_RETRIES = 10  # for each job whose worker dies


def join(address: str | None) -> bool:
    """Join the Ray cluster at `address`, and return whether there is one."""
    if address is None:
        return False
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    if not ray.is_initialized():
        try:
            ray.init(address, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            advice = "Is its head running, and is that its HOST:PORT?"
            raise PosecError(f"--ray: cannot join a cluster at {address!r}. {advice} Ray says: {error}") from None
    return True


def spread[Result](jobs: Sequence[Callable[[], Result]], on_cluster: bool) -> Iterator[tuple[int, Result]]:
    """Each job's index and result, as it finishes: here and in turn, or on the Ray cluster that was joined."""
    if not on_cluster:
        yield from enumerate(map(operator.call, jobs))
        return
    import ray

    remote: Any = ray.remote(max_retries=_RETRIES)(_call)
    pending = {remote.remote(job): index for index, job in enumerate(jobs)}
    while pending:
        (done,), _ = ray.wait(list(pending))
        try:
            yield pending.pop(done), ray.get(done)
        except ray.exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, PosecError) else error from None


def _call[Result](job: Callable[[], Result]) -> Result:
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        return job()
