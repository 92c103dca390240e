"""Where benchmarks leave their figures."""

import json
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).parent / "results"


def report(name: str, figures: dict[str, Any]) -> None:
    text = json.dumps(
        json.loads(json.dumps(figures, default=float), parse_float=lambda x: float(f"{float(x):.4g}")), indent=1
    )
    RESULTS.mkdir(exist_ok=True)
    (RESULTS / f"{name}.json").write_text(text + "\n")
    print(text)
