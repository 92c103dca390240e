"""Running a reader in its own process, with a cap on memory and time: a small file can expand without end."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from posec.errors import PosecError

MAX_MEMORY_BYTES = 2_000_000_000
_PATIENCE = 6  # seconds on the clock for each second of processor time, on a busy computer
# The child gets its module path as arguments, since Python already imports from PYTHONPATH while it starts.
_START = f"import sys; sys.path[:0] = sys.argv[1:]; from {__name__} import _serve; _serve()"


def run_capped(function: Callable[..., Any], seconds: float, *arguments: Any) -> Any:
    """Call a module's `function`, which takes and returns what JSON holds. `seconds` is processor time."""
    request = json.dumps([function.__module__, function.__name__, seconds, arguments])
    variables = os.environ | {"PYTHONPATH": "", "OPENBLAS_NUM_THREADS": "1"}
    endless = PosecError(f"it was still being read after {seconds} s. Does it repeat or include itself without end?")
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _START, *_library_folders()],
            input=request.encode(),
            capture_output=True,
            env=variables,
            timeout=_PATIENCE * seconds,
        )
    except subprocess.TimeoutExpired:
        raise endless from None
    if child.returncode == -getattr(signal, "SIGPROF", 27):
        raise endless
    if child.returncode:
        raise PosecError("its reader crashed. Does it repeat or include itself without end?")
    answer = json.loads(child.stdout.splitlines()[-1])
    if "error" in answer:
        raise PosecError(answer["error"])
    return answer["value"]


def _library_folders() -> list[str]:
    """`sys.path` without the user's own folders, where any file may be named like a module that the child imports."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    installed = Path(__file__).parents[__name__.count(".")].resolve()
    own = {Path().resolve(), Path(script).resolve().parent if script else None} - {installed}
    return [str(folder) for folder in sys.path if Path(folder).resolve() not in own]


def _serve() -> None:
    print(f"\n{json.dumps(_answer())}")


def _answer() -> dict[str, Any]:
    module, name, seconds, arguments = json.load(sys.stdin)
    function = getattr(import_module(module), name)
    # Windows has neither cap, and macOS may refuse the second. The parent's clock still runs there.
    with suppress(ImportError, ValueError):
        import resource

        signal.setitimer(signal.ITIMER_PROF, seconds)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    try:
        with redirect_stdout(sys.stderr):
            return {"value": function(*arguments)}
    except MemoryError:
        return {"error": f"it needs more than the limit of {MAX_MEMORY_BYTES / 1e9:g} GB of memory"}
    except Exception as error:  # the file can make its reader fail in any way
        return {"error": str(error)[:2000] or type(error).__name__}
