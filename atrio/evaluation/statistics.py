"""Summaries of many cases. A case that failed is None, and always counts against the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median, stdev

from scipy.special import stdtrit

_Z_95 = 1.96
MIN_PAIRS = 3

Interval = tuple[float, float]


@dataclass(frozen=True)
class Spread:
    """A figure is None where it falls on a failure."""

    n: int
    median: float | None
    quartiles: tuple[float | None, float | None]
    worst: float | None


@dataclass(frozen=True)
class Share:
    count: int
    n: int


@dataclass(frozen=True)
class Limits:
    """Bland-Altman bias and 95% limits of agreement, each with its 95% confidence interval."""

    bias: float
    lower: float
    upper: float
    bias_interval: Interval
    lower_interval: Interval
    upper_interval: Interval


def spread(values: Sequence[float | None], *, higher_is_better: bool = False) -> Spread:
    failure = -math.inf if higher_is_better else math.inf
    ranked = sorted(failure if value is None else value for value in values)
    half = (len(ranked) + 1) // 2
    figures = median(ranked), median(ranked[:half]), median(ranked[-half:])
    middle, low, high, worst = (
        figure if math.isfinite(figure) else None
        for figure in (*figures, ranked[0 if higher_is_better else -1])
    )
    return Spread(len(ranked), middle, (low, high), worst)


def share(outcomes: Sequence[bool]) -> Share:
    return Share(sum(outcomes), len(outcomes))


def limits_of_agreement(differences: Sequence[float]) -> Limits | None:
    """None for too few pairs. The intervals are those of Bland and Altman (1999)."""
    n = len(differences)
    if n < MIN_PAIRS:
        return None
    bias, deviation, t = fmean(differences), stdev(differences), float(stdtrit(n - 1, 0.975))
    lower, upper = bias - _Z_95 * deviation, bias + _Z_95 * deviation
    of_bias = t * deviation / math.sqrt(n)
    of_limit = t * deviation * math.sqrt(1 / n + _Z_95**2 / (2 * (n - 1)))
    return Limits(
        bias,
        lower,
        upper,
        (bias - of_bias, bias + of_bias),
        (lower - of_limit, lower + of_limit),
        (upper - of_limit, upper + of_limit),
    )
