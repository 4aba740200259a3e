"""One image to learn from, and the pools that examples are drawn from."""

from dataclasses import dataclass

from atrio.arrays import Floats


@dataclass(frozen=True)
class Example:
    """An image with square pixels. What is None is not known, and so is not learnt."""

    pixels: Floats
    view: str | None = None
    """One of `CLASSES`."""
    curve: Floats | None = None
    """The outline, (n, 2), from hinge to hinge."""
    exact: bool = True
    """False where the curve is only a neighbour's or a guess: it places the atrial window."""
    valve_open: float | None = None


@dataclass(frozen=True)
class Pool:
    """Examples of one kind, grouped by patient or slice so that each group counts alike."""

    groups: list[list[Example]]
    finder_share: float
    outliner_share: float
