"""One image to learn from, and the pools that examples are drawn from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from atrio.arrays import Floats
from atrio.geometry.outline import Outline
from atrio.geometry.plane import Spacing

SQUARE = (1.0, 1.0)
_CLOSED_BEFORE_ES = 5
_OPEN_AFTER_ES = {1: 0.9, 2: 1.0, 3: 1.0}
"""The first frame after end-systole often shows the leaflets only just parting."""


@dataclass(frozen=True)
class Example:
    """An image. What is None is not known, and so is not learnt."""

    pixels: Floats
    view: str | None = None
    """One of `CLASSES`."""
    curve: Floats | None = None
    """The outline, (n, 2), from hinge to hinge."""
    exact: bool = True
    """False where the curve is only a neighbour's or a guess: it places the atrial window."""
    valve_open: float | None = None
    spacing_mm: Spacing = SQUARE


@dataclass(frozen=True)
class Pool:
    """Examples of one kind, grouped by patient or slice so that each group counts alike."""

    groups: list[list[Example]]
    finder_share: float
    outliner_share: float


def cine_examples(
    pixels: Floats,
    view: str | None,
    outlines: Mapping[int, Outline],
    es_frame: int | None,
    spacing_mm: Spacing = SQUARE,
) -> Iterator[Example]:
    """Every frame; one that was not drawn on borrows the nearest outline for its pose."""
    for index, frame in enumerate(pixels):
        nearest = min(outlines, key=lambda each: abs(each - index), default=None)
        curve = None if nearest is None else outlines[nearest].curve
        valve_open = None if es_frame is None else _valve_open(index, es_frame, len(pixels))
        yield Example(frame, view, curve, nearest == index, valve_open, spacing_mm)


def _valve_open(index: int, es_frame: int, count: int) -> float | None:
    if (es_frame - index) % count < min(_CLOSED_BEFORE_ES, es_frame):
        return 0.0
    return _OPEN_AFTER_ES.get((index - es_frame) % count)
