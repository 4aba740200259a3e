import numpy as np
import pytest
import torch

from atrio.cli.train import phantom_scans
from atrio.inference.networks import SHIPPED, Role
from atrio.inference.volume import VolumeModels
from atrio.inference.volume.box import z_score
from atrio.training.volume.network import WIDTHS, UNet
from atrio.training.volume.patches import Patching, Scans, draw_patch
from atrio.training.volume.recipe import fit_patches
from atrio.training.volume.scans import training_paths

SMALL = Patching((32, 32, 32), 3.0, 5, (0, 0, 1), 0, 0)


@pytest.fixture(scope="module")
def scans():
    return Scans([], [], phantom_scans(range(1)))


@pytest.mark.parametrize(("kind", "count"), [("lge", 58), ("wholeheart", 11)])
def test_only_training_scans_are_trained_on(data, kind, count):
    names = [path.name for path in training_paths(data, kind)]
    assert len(names) == count
    assert max(names) < {"lge": "LJSDNMND9SHKM7Q4IRHJ", "wholeheart": "la_023"}[kind]


@pytest.mark.parametrize("role", VolumeModels.roles)
def test_shipped_weights_load_back_into_pytorch_and_answer_alike(role):
    box = np.random.default_rng(0).random((32, 48, 16), dtype=np.float32)
    with torch.no_grad():
        logits = UNet(WIDTHS[role]).load(role.file_in(SHIPPED))(
            torch.tensor(z_score(box))[None, None]
        )
    assert np.allclose(logits[0, 0], VolumeModels.load().logits(role, box), atol=1e-2)


def test_a_small_network_learns_the_sample_atrium(scans, tmp_path):
    def draw(rng):
        return torch.stack([draw_patch(scans, SMALL, rng) for _ in range(2)])

    torch.manual_seed(0)
    network = UNet(WIDTHS[Role.LOCATOR])
    fit_patches(network, draw, 120, tmp_path / "small.pt")

    scores, mask, _, _ = draw(np.random.default_rng(0)).split(1, dim=1)
    found, mask = network(scores) > 0, mask > 0.5
    assert 2 * (found & mask).sum() / (found.sum() + mask.sum()) > 0.7
