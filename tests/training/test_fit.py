import numpy as np
import pytest
import torch

from atrio.cli.train import phantoms
from atrio.inference.models import Models
from atrio.inference.networks import SHIPPED, Role
from atrio.inference.window import SIZE, normalise
from atrio.training.batches import draw_batch
from atrio.training.examples import Pool
from atrio.training.loss import losses
from atrio.training.network import AtriumNet
from atrio.training.recipe import train_network


@pytest.mark.parametrize("role", Models.roles)
def test_shipped_weights_load_back_into_pytorch_and_answer_alike(role):
    window = np.random.default_rng(0).random((SIZE, SIZE), dtype=np.float32)
    [expected] = Models.load().run(role, [window])

    with torch.no_grad():
        network = AtriumNet().load(role.file_in(SHIPPED))
        maps, view, _ = network(torch.tensor(normalise(window[None])[:, None]))

    assert np.allclose(maps[0], expected.maps, atol=1e-2)
    assert np.allclose(view.softmax(dim=1)[0], expected.view, atol=1e-3)


def test_training_lowers_the_loss_resumes_and_exports(tmp_path):
    pools = [Pool([phantoms(range(1))], 1, 1)]
    batch = draw_batch(pools, Role.OUTLINER, 16, np.random.default_rng(1))

    def loss_of(network):
        with torch.no_grad():
            return sum(losses(network.train()(batch.windows), batch).values())

    torch.manual_seed(0)
    untrained, path = AtriumNet(), Role.OUTLINER.file_in(tmp_path)
    untrained.save(path)
    train_network(Role.OUTLINER, pools, 8, 0.03, tmp_path, tmp_path)
    trained = AtriumNet().load(path)
    untrained.save(path)
    train_network(Role.OUTLINER, [], 8, 0.03, tmp_path, tmp_path)  # All is in the checkpoint.

    assert torch.equal(AtriumNet().load(path).maps.weight, trained.maps.weight)
    assert loss_of(trained) < 0.95 * loss_of(untrained)
