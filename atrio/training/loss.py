"""How wrong a network's answer is, counting only what each example knows."""

import torch
from monai.losses.dice import DiceLoss
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, interpolate

from atrio.inference.maps import CLASSES, STRIDE
from atrio.training.batches import UNKNOWN_VIEW, Batch

_HINGE_SIGMA_CELLS = 1.0
_CLOSED_PER_OPEN = 2.0
_DICE = DiceLoss(sigmoid=True)

Logits = tuple[Tensor, Tensor, Tensor]


def losses(answer: Logits, batch: Batch) -> dict[str, Tensor]:
    """The weighted terms, by name; a term that no example of the batch knows is absent."""
    maps, views, valves = answer
    terms = {}
    if (drawn := batch.hinges[:, 0, 0].isfinite()).any():
        atrium = interpolate(maps[drawn, :1], scale_factor=float(STRIDE), mode="bilinear")
        terms["dice"] = 2 * _DICE(atrium, batch.masks[drawn])
        terms["pixels"] = 4 * binary_cross_entropy_with_logits(atrium, batch.masks[drawn])
        terms["hinges"] = 0.15 * _hinge_loss(maps[drawn, 1:], batch.hinges[drawn])
    if (named := batch.views != UNKNOWN_VIEW).any():
        terms["view"] = 0.3 * cross_entropy(
            views[named], batch.views[named].long(), label_smoothing=0.02
        )
    if (judged := batch.valves.isfinite()).any():
        terms["valve"] = 0.3 * binary_cross_entropy_with_logits(
            valves[judged], batch.valves[judged], pos_weight=valves.new_tensor(_CLOSED_PER_OPEN)
        )
    return terms


def imitation(answer: Logits, taught: Logits, batch: Batch, trust: float) -> dict[str, Tensor]:
    """How far an answer lies from a teacher's. Beside a label, the teacher counts by `trust`."""
    (maps, views, valves), (its_maps, its_views, its_valves) = answer, taught
    view = its_views.softmax(dim=1)
    # Where there is no atrium to see, the teacher's maps are not worth learning.
    showing = trust * (1 - 0.9 * view[:, CLASSES.index("other")])
    atrium = binary_cross_entropy_with_logits(
        maps[:, 0], its_maps[:, 0].sigmoid(), reduction="none"
    )
    hinges = _divergence(maps[:, 1:].flatten(2), its_maps[:, 1:].flatten(2))
    valve = binary_cross_entropy_with_logits(valves, its_valves.sigmoid(), reduction="none")
    return {
        "its_maps": (showing * (8 * atrium.mean(dim=(1, 2)) + 0.15 * hinges.mean(dim=1))).mean(),
        "its_view": 0.3
        * (
            torch.where(batch.views == UNKNOWN_VIEW, 1, trust) * _divergence(views, its_views)
        ).mean(),
        "its_valve": 0.3 * (torch.where(batch.valves.isnan(), 1, trust) * valve).mean(),
    }


def _divergence(logits: Tensor, target_logits: Tensor) -> Tensor:
    target = target_logits.log_softmax(dim=-1)
    return (target.exp() * (target - logits.log_softmax(dim=-1))).sum(dim=-1)


def _hinge_loss(logits: Tensor, hinges: Tensor) -> Tensor:
    """The divergence of each map from a small Gaussian round its hinge."""
    cells = torch.arange(logits.shape[-1], device=logits.device)
    offsets = cells - (hinges[..., None] - (STRIDE - 1) / 2) / STRIDE
    squared = offsets[:, :, 0, None, :] ** 2 + offsets[:, :, 1, :, None] ** 2
    return _divergence(logits.flatten(2), -squared.flatten(2) / (2 * _HINGE_SIGMA_CELLS**2)).mean()
