"""Where benchmarks leave their figures."""

import json
from pathlib import Path
from typing import Any

from posec.files import rounded

RESULTS = Path(__file__).parent / "results"


def report(name: str, figures: dict[str, Any], shown: str | None = None) -> None:
    """All are saved, and all are printed unless only one key is to be `shown`."""
    text = json.dumps(rounded(figures), indent=1)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(text + "\n")
    print(f"{shown}: {json.dumps(rounded(figures[shown]))}" if shown else text, flush=True)
