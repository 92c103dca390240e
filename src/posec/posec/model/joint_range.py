"""What the two limits that a model states for a joint mean."""

import math

from posec.errors import PosecError

_MOST_RADIANS = 20  # three turns each way. A number from here to _MOST_DEGREES is in degrees
_MOST_DEGREES = 720  # beyond this, a number stands for no limit at all
_MOST_METRES = 20
_ROUNDING = 0.005  # rad, by which a stated multiple of pi may be off


def joint_range(name: str, lower: float, upper: float, slides: bool) -> tuple[float, float] | None:
    """None for a joint that turns without end. Both ends are the same for one that is locked."""
    stated, farthest = f"joint {name} has the limits {lower:g} and {upper:g}", max(abs(lower), abs(upper))
    if not lower <= upper:
        raise PosecError(f"{stated}. The lower limit must not be above the upper one")
    if slides:
        if farthest > _MOST_METRES:
            raise PosecError(f"{stated}. Are they in millimetres? They must be in metres")
        return lower, upper
    if _MOST_RADIANS <= farthest <= _MOST_DEGREES and abs(math.remainder(farthest, math.pi)) > _ROUNDING:
        raise PosecError(f"{stated}, which look like degrees. They must be in radians")
    if lower < -_MOST_DEGREES and upper > _MOST_DEGREES:
        return None
    if upper > _MOST_DEGREES:
        return lower, min(upper, lower + math.tau)
    return (max(lower, upper - math.tau) if lower < -_MOST_DEGREES else lower), upper
