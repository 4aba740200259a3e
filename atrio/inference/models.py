"""The two networks, run by ONNX Runtime."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

import numpy as np
import onnxruntime

from atrio.arrays import Floats
from atrio.errors import AtrioError
from atrio.inference.maps import Answer
from atrio.inference.window import normalise

SHIPPED = Path(__file__).parents[1] / "weights"
_BATCH = 4
"""Small batches stay in the processor's cache, and keep memory flat."""
_PROVIDERS = ("CUDAExecutionProvider", "CPUExecutionProvider")


class Role(StrEnum):
    FINDER = "finder"
    """Sees the whole field: which view it is, and roughly where the atrium lies."""
    OUTLINER = "outliner"
    """Sees the atrium in a standard pose: its outline, its hinges and the valve's state."""

    def file_in(self, folder: Path) -> Path:
        return folder / f"{self}.onnx"


@dataclass(frozen=True)
class Models:
    sessions: dict[Role, onnxruntime.InferenceSession]
    version: str
    """A digest of the weights, so that a result names exactly the model that made it."""

    @classmethod
    def load(cls, folder: Path | None = None, *, threads: int | None = None) -> Self:
        """The shipped networks, or those in `folder`; on a GPU if ONNX Runtime has one."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or 0
        # Otherwise each network's idle threads spin on the cores that the other one needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        providers = [p for p in _PROVIDERS if p in onnxruntime.get_available_providers()]
        sessions, digest = {}, hashlib.sha256()
        for role in Role:
            path = role.file_in(folder or SHIPPED)
            if not path.is_file():
                raise AtrioError(f"There is no model at {path}. `atrio train` writes one.")
            content = path.read_bytes()
            digest.update(content)
            try:
                sessions[role] = onnxruntime.InferenceSession(content, options, providers)
            except Exception as error:  # ONNX Runtime's errors share no narrower base.
                raise AtrioError(f"{path} is not a readable ONNX model.") from error
        return cls(sessions, digest.hexdigest()[:12])

    def run(self, role: Role, windows: list[Floats]) -> list[Answer]:
        """One answer for each window."""
        answers = []
        for start in range(0, len(windows), _BATCH):
            batch = normalise(np.array(windows[start : start + _BATCH]))[:, None]
            maps, views, valves = self.sessions[role].run(None, {"windows": batch})
            odds = np.exp(views - views.max(axis=1, keepdims=True))
            opened = (1 + np.tanh(valves / 2)) / 2
            answers += map(Answer, maps, odds / odds.sum(axis=1, keepdims=True), opened.tolist())
        return answers
