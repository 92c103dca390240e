"""95% intervals for results (episodes, arms). Episodes on one arm are alike, so arms are resampled."""

import numpy as np


def mean_over_arms(values: np.ndarray) -> tuple[float | None, list[float] | None]:
    by_arm = values.mean(0)
    if not by_arm.size:
        return None, None
    resampled = np.random.default_rng(0).choice(by_arm, (2000, len(by_arm))).mean(1)
    return float(by_arm.mean()), np.quantile(resampled, [0.025, 0.975]).tolist()


def success_rate(successes: np.ndarray) -> tuple[float | None, list[float] | None]:
    """Resampling sees no doubt where every episode ended alike, so no less than Wilson's interval is stated."""
    rate, interval = mean_over_arms(successes)
    if rate is None or interval is None:
        return None, None
    k = 1.96**2 / successes.size
    low, high = (rate + k / 2 + np.array([-1, 1]) * np.sqrt(k * rate * (1 - rate) + k**2 / 4)) / (1 + k)
    return rate, [float(max(min(interval[0], low), 0)), float(min(max(interval[1], high), 1))]
