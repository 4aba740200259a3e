"""From pixels to a proposal, with ONNX Runtime."""

from atrio.inference.models import Models
from atrio.inference.outlining import Outlined, outline_frames
from atrio.inference.proposal import Traced, propose, trace
from atrio.inference.views import choose_views

__all__ = ["Models", "Outlined", "Traced", "choose_views", "outline_frames", "propose", "trace"]
