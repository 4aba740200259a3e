"""Train one cine network, on labels and on a teacher's answers."""

from collections.abc import Sequence

import torch
from torch import Tensor

from atrio.inference.networks import Role
from atrio.training.batches import Batch, draw_batch
from atrio.training.examples import Pool
from atrio.training.fit import Optimising, Run, fit, on_device
from atrio.training.loss import imitation, losses
from atrio.training.network import AtriumNet


def fit_windows(
    network: AtriumNet,
    optimising: Optimising,
    role: Role,
    pools: Sequence[Pool],
    run: Run,
    teacher: tuple[AtriumNet, float] | None = None,
    batch_size: int = 16,
) -> None:
    """`teacher` is a network to imitate, and how much it counts beside a label."""
    if teacher:
        on_device(teacher[0]).eval()

    def batch_losses(parts: list[Tensor]) -> dict[str, Tensor]:
        batch = Batch(*parts)
        answer = network(batch.windows)
        if teacher is None:
            return losses(answer, batch)
        with torch.no_grad():
            taught = teacher[0](batch.windows)
        return losses(answer, batch) | imitation(answer, taught, batch, teacher[1])

    fit(
        network, optimising, lambda rng: draw_batch(pools, role, batch_size, rng), batch_losses, run
    )
