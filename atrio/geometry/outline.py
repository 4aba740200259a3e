"""The atrium's outline: a curve from one mitral hinge, round the roof, to the other."""

from dataclasses import dataclass
from functools import cached_property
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
        points = np.array(self.knots, dtype=float)
        if not (np.abs(points) < _MAX_COORDINATE).all():
            raise AtrioError("An outline's points must be finite pixel coordinates.")
        if np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1).min() < _MIN_CHORD:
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
    along = np.r_[0, np.linalg.norm(np.diff(curve, axis=0), axis=1).cumsum()]
    stops = np.linspace(0, along[-1], count)
    return np.column_stack([np.interp(stops, along, axis) for axis in curve.T])


def _natural_spline(knots: Floats) -> Floats:
    # Not SciPy's CubicSpline: importing it takes longer than measuring a whole study.
    step = np.sqrt(np.linalg.norm(np.diff(knots, axis=0), axis=1))
    slope = np.diff(knots, axis=0) / step[:, None]
    system = np.diag(2 * (step[:-1] + step[1:])) + np.diag(step[1:-1], 1) + np.diag(step[1:-1], -1)
    bend = np.zeros_like(knots)
    bend[1:-1] = np.linalg.solve(system, 6 * np.diff(slope, axis=0))

    ahead = np.linspace(0, 1, -(-CURVE_POINTS // len(step)), endpoint=False)[None, :, None]
    behind = 1 - ahead
    straight = behind * knots[:-1, None] + ahead * knots[1:, None]
    bulge = (behind**3 - behind) * bend[:-1, None] + (ahead**3 - ahead) * bend[1:, None]
    spans = straight + bulge * step[:, None, None] ** 2 / 6
    return np.vstack([spans.reshape(-1, 2), knots[-1]])
