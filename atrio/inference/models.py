"""The two networks that read cines."""

import numpy as np

from atrio.arrays import Floats
from atrio.inference.maps import Answer
from atrio.inference.networks import Networks, Role
from atrio.inference.window import normalise

_BATCH = 4
"""Small batches stay in the processor's cache, and keep memory flat."""


class Models(Networks):
    roles = (Role.FINDER, Role.OUTLINER)

    def run(self, role: Role, windows: list[Floats]) -> list[Answer]:
        """One answer for each window."""
        answers: list[Answer] = []
        for start in range(0, len(windows), _BATCH):
            batch = normalise(np.array(windows[start : start + _BATCH]))[:, None]
            maps, views, valves = self.sessions[role].run(None, {"windows": batch})
            odds = np.exp(views - views.max(axis=1, keepdims=True))
            opened = (1 + np.tanh(valves / 2)) / 2
            answers += map(Answer, maps, odds / odds.sum(axis=1, keepdims=True), opened.tolist())
        return answers
