"""The model's own doubts about one view, as warnings and as a confidence."""

from dataclasses import dataclass

import numpy as np

from atrio.study import Caution, View

_SURE_OF_VIEW = 0.6
_STABLE_DICE = 0.955


@dataclass(frozen=True)
class Evidence:
    view: View
    view_chance: float
    """The probability that the images show `view`."""
    agreement: float
    """The lowest Dice of end-systole's readings, turned, zoomed and moved, with their mean."""
    missed_share: float
    """The share of frames on which no atrium was found."""
    valve_clear: bool

    @property
    def warnings(self) -> list[Caution]:
        view = self.view
        doubts = (
            (
                self.view_chance < _SURE_OF_VIEW,
                "view-uncertain",
                f"This cine may not be a true {view} view. Check the plane, or swap the series.",
            ),
            (
                self.agreement < _STABLE_DICE,
                "outline-unstable",
                f"The {view} outline changes when the image is turned or zoomed. Check it closely.",
            ),
            (
                self.missed_share > 0,
                "frames-not-outlined",
                f"No atrium was found on {self.missed_share:.0%} of the {view} frames.",
            ),
            (
                view is View.FOUR_CHAMBER and not self.valve_clear,
                "valve-unclear",
                "The mitral valve was not seen to open and close. Check the end-systolic frame.",
            ),
        )
        return [Caution(code, message, view) for holds, code, message in doubts if holds]

    @property
    def confidence(self) -> float:
        stability = np.interp(self.agreement, [0.85, _STABLE_DICE, 0.985], [0, 0.6, 1])
        return float(stability * min(1, self.view_chance / 0.9) * (1 - self.missed_share))
