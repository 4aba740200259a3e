import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from atrio.inference.volume.box import Grid, resample, z_score

SLOPE = np.array([1.0, -2.0, 0.5])


def ramp(grid):
    indices = np.indices(grid.shape).reshape(3, -1).T
    return (grid.millimetres(indices) @ SLOPE).reshape(grid.shape)


@given(st.integers(0, 999), st.tuples(*[st.floats(0.6, 2.5)] * 3), st.sampled_from([1, -1]))
def test_resampling_keeps_each_value_at_its_place_in_the_patient(seed, voxel_mm, mirror):
    shape = tuple(int(64 / size) for size in voxel_mm)
    affine = np.eye(4)
    affine[:3, :3] = Rotation.random(random_state=seed).as_matrix() * voxel_mm * (mirror, 1, 1)
    affine[:3, 3] = 40 - affine[:3, :3] @ shape / 2
    scan, box = Grid(shape, affine), Grid.box(np.full(3, 40.0), np.full(3, 24.0), 1.5)

    assert np.allclose(resample(ramp(scan), scan, box), ramp(box), atol=1e-2)


def test_what_lies_beyond_the_scan_is_unknown_and_scores_zero():
    scan = Grid((8, 8, 8), np.diag([2.0, 2, 2, 1]))
    box = resample(ramp(scan), scan, Grid.box(np.full(3, 7.0), np.full(3, 32.0), 2))

    assert np.isfinite(box).sum() == 8**3
    assert not z_score(box)[np.isnan(box)].any()
    assert np.allclose(z_score(box * 40 + 500), z_score(box), atol=1e-4)
