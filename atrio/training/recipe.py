"""The rounds of training that make the shipped weights."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from numpy.random import Generator

from atrio.errors import AtrioError
from atrio.inference.models import Models
from atrio.inference.networks import Role
from atrio.training.batches import Batch, draw_batch
from atrio.training.corpus import Corpus
from atrio.training.examples import Example, Pool
from atrio.training.fit import DEVICE, fit
from atrio.training.loss import losses
from atrio.training.network import AtriumNet
from atrio.training.pools import first_pools, taught_pools


@dataclass(frozen=True)
class Round:
    steps: dict[Role, int]
    learning_rate: float


BATCH_SIZE = 16
ROUNDS = (
    Round({Role.FINDER: 1400, Role.OUTLINER: 1400}, 1.5e-3),
    Round({Role.FINDER: 3000, Role.OUTLINER: 5000}, 1.5e-3),
)
"""Each round starts from the one before, which also labels its undrawn frames."""


def train(data: Path, out: Path, phantoms: Sequence[Example], *, effort: float = 1) -> None:
    """Write both networks to `out`, going on from any checkpoints that it holds."""
    if not (data / "labels.json").is_file():
        raise AtrioError(f"There is no labels.json in {data}. Give the training data with --data.")
    corpus, previous = Corpus(data), None
    for number, plan in enumerate(ROUNDS, start=1):
        folder = out / f"round-{number}"
        folder.mkdir(parents=True, exist_ok=True)
        if roles := [role for role in Models.roles if not role.file_in(folder).exists()]:
            teacher = previous and Models.load(previous)
            pools = taught_pools(corpus, phantoms, teacher) if teacher else first_pools(corpus)
            for role in roles:
                steps = max(1, round(plan.steps[role] * effort))
                train_network(role, pools, steps, plan.learning_rate, previous, folder)
        previous = folder
    for role in Models.roles:
        shutil.copy(role.file_in(folder), role.file_in(out))


def train_network(
    role: Role,
    pools: Sequence[Pool],
    steps: int,
    learning_rate: float,
    start: Path | None,
    folder: Path,
) -> None:
    """Train one network, from the weights in `start` or else from ImageNet's."""
    network = AtriumNet().load(role.file_in(start)) if start else AtriumNet.pretrained()
    network.to(DEVICE, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(
        network.parameters(), learning_rate, weight_decay=0.05, fused=True
    )

    def batch_losses(rng: Generator) -> dict[str, torch.Tensor]:
        batch = Batch(*(part.to(DEVICE) for part in draw_batch(pools, role, BATCH_SIZE, rng)))
        return losses(network(batch.windows), batch)

    fit(network, [optimiser], batch_losses, steps=steps, checkpoint=folder / f"{role}.pt")
    network.save(role.file_in(folder))
