"""The training that makes the shipped 3D weights."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from monai.losses.dice import DiceLoss
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from atrio.inference.networks import Role
from atrio.inference.volume.box import COARSE_MM, FINE_MM
from atrio.training.fit import DEVICE, fit
from atrio.training.volume.muon import Muon
from atrio.training.volume.network import WIDTHS, UNet
from atrio.training.volume.patches import Patching, Scans, draw_patch
from atrio.training.volume.scans import Scan, read_labelled, training_paths

STEPS = {Role.LOCATOR: 1800, Role.SEGMENTER: 3000}
PATCHING = {
    Role.LOCATOR: Patching((64, 64, 32), COARSE_MM, 24, (0.47, 0.44, 0.09), 0.7, 0.05),
    Role.SEGMENTER: Patching((80, 64, 64), FINE_MM, 7, (0.64, 0.31, 0.05), 0.35, 0.01),
}
BATCH_SIZE = 2
_DICE = DiceLoss(batch=True, smooth_nr=100, smooth_dr=100)


def train(data: Path, out: Path, phantoms: Sequence[Scan], *, effort: float = 1) -> None:
    """Write both networks to `out`, going on from any checkpoints that it holds."""
    scans = read_scans(data, phantoms)
    out.mkdir(parents=True, exist_ok=True)
    for role, steps in STEPS.items():
        train_network(role, scans, max(1, round(steps * effort)), out)


def read_scans(data: Path, phantoms: Sequence[Scan]) -> Scans:
    lge, whole = (
        [Scan.of(*read_labelled(path)) for path in training_paths(data, kind)]
        for kind in ("lge", "wholeheart")
    )
    return Scans(lge, whole, list(phantoms))


def train_network(
    role: Role, scans: Scans, steps: int, out: Path, network: UNet | None = None
) -> None:
    """Train `network`, or else a new one for the role."""
    if role is Role.LOCATOR:
        kinds = (scans.lge, scans.whole, scans.phantoms)
        scans = Scans(*([scan.softened(COARSE_MM) for scan in kind] for kind in kinds))

    def draw(rng: Generator) -> Tensor:
        return torch.stack([draw_patch(scans, PATCHING[role], rng) for _ in range(BATCH_SIZE)])

    if network is None:
        torch.manual_seed(0)
        network = UNet(WIDTHS[role])
        network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    fit_patches(network, draw, steps, out / f"{role}.pt")
    network.save(role.file_in(out))


def fit_patches(
    network: nn.Module, draw: Callable[[Generator], Tensor], steps: int, checkpoint: Path
) -> None:
    """Train on batches of `draw_patch`'s four layers."""
    network.to(DEVICE)
    named = dict(network.named_parameters())
    kernels = [named.pop(n) for n, p in list(named.items()) if p.ndim > 1 and "head" not in n]
    optimisers = [Muon(kernels, 0.012, 0.05), torch.optim.Adam(named.values(), 6e-3)]

    def losses(rng: Generator) -> dict[str, Tensor]:
        scores, mask, distance, known = draw(rng).to(DEVICE).split(1, dim=1)
        logits = network(scores)
        chance, mask = logits.sigmoid() * known, mask * known
        size = mask.sum() + 0.01 * mask.numel()
        wrong = binary_cross_entropy_with_logits(logits, mask, known, reduction="sum")
        return {
            "dice": _DICE(chance, mask),
            "voxels": 0.3 * wrong / size,
            "boundary": 0.5 * ((chance - mask) * distance).sum() / size,
        }

    fit(network, optimisers, losses, steps=steps, checkpoint=checkpoint)
