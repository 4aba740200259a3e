import cv2
import numpy as np
import pytest

from atrio.geometry.outline import Outline
from atrio.geometry.overlap import outline_mask
from atrio.inference.models import Models
from atrio.inference.networks import Role
from atrio.training.batches import UNKNOWN_VIEW, draw_batch
from atrio.training.examples import Example, Pool

OUTLINE = Outline(((80, 70), (62, 100), (78, 135), (115, 138), (135, 100), (120, 70)))
PIXELS = outline_mask(OUTLINE, 200, 200).astype(np.float32)


def batch_of(example, role):
    return draw_batch([Pool([[example]], 1, 1)], role, 24, np.random.default_rng(0))


@pytest.mark.parametrize("role", Models.roles)
def test_masks_and_hinges_move_with_the_pixels(role, monkeypatch):
    monkeypatch.setattr("atrio.training.batches.restyle", lambda window, rng: window)
    batch = batch_of(Example(PIXELS, "4ch", OUTLINE.curve), role)

    bright, masks = batch.windows.numpy()[:, 0] > 0.5, batch.masks.numpy()[:, 0] > 0.5
    overlap = (bright & masks).sum(axis=(1, 2)) / (bright | masks).sum(axis=(1, 2))
    assert np.median(overlap) > 0.95
    [edge], _ = cv2.findContours(masks[0].astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    assert all(abs(cv2.pointPolygonTest(edge, h, True)) < 1.5 for h in batch.hinges[0].tolist())


def test_a_borrowed_outline_and_unknown_labels_teach_nothing():
    batch = batch_of(Example(PIXELS, None, OUTLINE.curve, exact=False), Role.OUTLINER)
    assert batch.hinges.isnan().all()
    assert batch.valves.isnan().all()
    assert (batch.views == UNKNOWN_VIEW).all()
    assert batch.windows.isfinite().all()
