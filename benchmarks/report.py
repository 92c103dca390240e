"""Where benchmarks leave their figures."""

import json
from pathlib import Path
from typing import Any

from posec.files import rounded

RESULTS = Path(__file__).parent / "results"


def report(name: str, figures: dict[str, Any]) -> None:
    text = json.dumps(rounded(figures), indent=1)
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(text + "\n")
    print(text)
