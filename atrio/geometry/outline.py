"""The atrium's outline: a curve from one mitral hinge, round the roof, to the other."""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from atrio.arrays import Floats
from atrio.errors import AtrioError

Point = tuple[float, float]
"""(column, row) in the source image, with (0, 0) at the centre of the first pixel."""

MIN_KNOTS = 3
MAX_KNOTS = 256
CURVE_POINTS = 96
_MAX_COORDINATE = 1e5
_MIN_CHORD = 1e-3


@dataclass(frozen=True)
class Outline:
    """Knots joined by a natural cubic spline and closed by the straight hinge line.

    The first and last knots are the hinges: septal then lateral in the four-chamber view,
    anterior then inferior in the two-chamber view.
    """

    knots: tuple[Point, ...]

    def __post_init__(self) -> None:
        if not MIN_KNOTS <= len(self.knots) <= MAX_KNOTS:
            raise AtrioError(
                f"An outline needs {MIN_KNOTS} to {MAX_KNOTS} points, not {len(self.knots)}."
            )
        if not all(abs(x) < _MAX_COORDINATE > abs(y) for x, y in self.knots):
            raise AtrioError("An outline's points must be finite pixel coordinates.")
        if min(map(math.dist, self.knots, (*self.knots[1:], self.knots[0]))) < _MIN_CHORD:
            raise AtrioError("Two neighbouring points of the outline coincide; move one of them.")

    @classmethod
    def through(cls, points: Floats) -> Self:
        """The outline whose knots are the rows of an (n, 2) array."""
        return cls(tuple((column, row) for column, row in np.round(points, 3).tolist()))

    @cached_property
    def curve(self) -> Floats:
        """About `CURVE_POINTS` points, (n, 2), from hinge to hinge and through every knot."""
        return _natural_spline(np.array(self.knots, dtype=float))

    @property
    def hinges(self) -> tuple[Point, Point]:
        return self.knots[0], self.knots[-1]


def spread_evenly(curve: Floats, count: int) -> Floats:
    """`count` points at equal distances along an (n, 2) polyline, its ends included."""
    points = curve[:, 0] + 1j * curve[:, 1]
    along = np.zeros(len(points))
    np.abs(points[1:] - points[:-1]).cumsum(out=along[1:])
    stops = np.arange(count) * (along[-1] / (count - 1))
    spread: Floats = np.interp(stops, along, points).view(float).reshape(-1, 2)
    return spread


def _natural_spline(knots: Floats) -> Floats:
    # Not SciPy's CubicSpline: importing it takes longer than measuring a whole study.
    points = knots[:, 0] + 1j * knots[:, 1]
    chords = points[1:] - points[:-1]
    step = np.sqrt(np.abs(chords))
    bend = np.array(_second_derivatives(step.tolist(), (chords / step).tolist()))
    sag = step**2 / 6
    ends = np.array([points[:-1], points[1:], bend[:-1] * sag, bend[1:] * sag])
    spans = np.einsum("es,ep->sp", ends, _span_weights(-(-CURVE_POINTS // len(step))))
    return np.append(spans, points[-1]).view(float).reshape(-1, 2)


def _second_derivatives(step: list[float], slope: list[complex]) -> list[complex]:
    """Thomas's algorithm. LAPACK would wake its threads for each outline, at ten times the cost."""
    ratios, bends = [0.0], [0j]
    for i in range(1, len(step)):
        pivot = 2 * (step[i - 1] + step[i]) - step[i - 1] * ratios[-1]
        ratios.append(step[i] / pivot)
        bends.append((6 * (slope[i] - slope[i - 1]) - step[i - 1] * bends[-1]) / pivot)
    bends.append(0j)
    for i in range(len(step) - 1, 0, -1):
        bends[i] -= ratios[i] * bends[i + 1]
    return bends


@cache
def _span_weights(count: int) -> Floats:
    """(4, count): what a span's two knots and their two bends add to each of its points."""
    ahead = np.arange(count) / count
    behind = 1 - ahead
    return np.array([behind, ahead, behind**3 - behind, ahead**3 - ahead])
