"""The rounds of training that make the shipped cine weights."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from atrio.errors import AtrioError
from atrio.inference.models import Models
from atrio.inference.networks import Role
from atrio.training import optimisers
from atrio.training.corpus import Corpus
from atrio.training.examples import Example, Pool
from atrio.training.fit import Run
from atrio.training.network import AtriumNet
from atrio.training.pools import first_pools, taught_pools
from atrio.training.teaching import fit_windows


@dataclass(frozen=True)
class Round:
    steps: dict[Role, int]
    distils: bool = False
    """Into a narrow network, three times as fast, rather than going on with the wide one."""


ROUNDS = (
    Round({Role.FINDER: 1400, Role.OUTLINER: 1400}),
    Round({Role.FINDER: 3000, Role.OUTLINER: 5000}),
    Round({Role.FINDER: 6000, Role.OUTLINER: 8000}, distils=True),
)
"""Each round learns from the one before, which also labels its undrawn frames."""
_DISTILLING_BATCH = 96
_TRUST_IN_TEACHER = 0.5


def train(data: Path, out: Path, phantoms: Sequence[Example], *, effort: float = 1) -> None:
    """Write both networks to `out`, going on from any checkpoints that it holds."""
    if not (data / "labels.json").is_file():
        raise AtrioError(f"There is no labels.json in {data}. Give the training data with --data.")
    corpus, previous = Corpus(data), None
    for number, plan in enumerate(ROUNDS, start=1):
        folder = out / f"round-{number}"
        if roles := [role for role in Models.roles if not role.file_in(folder).exists()]:
            teacher = previous and Models.load(previous)
            pools = taught_pools(corpus, phantoms, teacher) if teacher else first_pools(corpus)
            for role in roles:
                run = Run.of(role, plan.steps[role] * effort, folder)
                train_network(role, pools, run, previous, distil=plan.distils)
        previous = folder
    for role in Models.roles:
        shutil.copy(role.file_in(folder), role.file_in(out))


def train_network(
    role: Role, pools: Sequence[Pool], run: Run, previous: Path | None, *, distil: bool = False
) -> None:
    wide = AtriumNet.read(role.file_in(previous)) if previous else AtriumNet.pretrained()
    if distil:
        torch.manual_seed(run.seed)
        taught = wide, _TRUST_IN_TEACHER
        fit_windows(AtriumNet(), optimisers.bold, role, pools, run, taught, _DISTILLING_BATCH)
    else:
        fit_windows(wide, optimisers.pretrained, role, pools, run)
