import pytest

from sample_data import write_scan_study

COARSE = {"pixel_mm": 4.0, "frames": 10, "shuffled": True}


@pytest.fixture(scope="session")
def lge(tmp_path_factory):
    return write_scan_study(tmp_path_factory.mktemp("lge"), "3d", step_mm=4, **COARSE)


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    return write_scan_study(tmp_path_factory.mktemp("stack"), "stack", extent_mm=88, **COARSE)


@pytest.fixture(scope="session")
def enhanced_lge(tmp_path_factory):
    folder = tmp_path_factory.mktemp("enhanced-lge")
    return write_scan_study(folder, "3d", step_mm=3, normal=(1, 0.3, 0.2), enhanced=True, **COARSE)


@pytest.fixture(scope="session")
def enhanced_stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("enhanced-stack")
    return write_scan_study(folder, "stack", normal=(0.7, 0.7, 0), enhanced=True, **COARSE)


@pytest.fixture(params=["lge", "stack", "enhanced_lge", "enhanced_stack"])
def any_sample(request):
    return request.getfixturevalue(request.param)
