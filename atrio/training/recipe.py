"""The rounds of training that make the shipped weights."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from atrio.errors import AtrioError
from atrio.inference.models import Models, Role
from atrio.training.corpus import Corpus
from atrio.training.examples import Example, Pool
from atrio.training.fit import fit
from atrio.training.network import AtriumNet
from atrio.training.onnx_file import load_network, save_network
from atrio.training.pools import first_pools, taught_pools


@dataclass(frozen=True)
class Round:
    steps: dict[Role, int]
    learning_rate: float


ROUNDS = (
    Round({Role.FINDER: 1400, Role.OUTLINER: 1400}, 1.5e-3),
    Round({Role.FINDER: 3000, Role.OUTLINER: 3000}, 1.5e-3),
    Round({Role.FINDER: 3000, Role.OUTLINER: 7000}, 1.2e-3),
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
        if roles := [role for role in Role if not role.file_in(folder).exists()]:
            teacher = previous and Models.load(previous)
            pools = taught_pools(corpus, phantoms, teacher) if teacher else first_pools(corpus)
            for role in roles:
                steps = max(1, round(plan.steps[role] * effort))
                train_network(role, pools, steps, plan.learning_rate, previous, folder)
        previous = folder
    for role in Role:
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
    network = load_network(role.file_in(start)) if start else AtriumNet.pretrained()
    checkpoint = folder / f"{role}.pt"
    fit(network, pools, role, steps=steps, learning_rate=learning_rate, checkpoint=checkpoint)
    save_network(network, role.file_in(folder))
