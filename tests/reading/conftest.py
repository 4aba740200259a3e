import pytest

from atrio.reading import open_study
from sample_data import write_study
from tests.reading.studies import load


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    """A 2ch and a 4ch of 20 frames, coarse enough to be rewritten in every test."""
    folder = tmp_path_factory.mktemp("small")
    return write_study(folder, frames=20, matrix=(48, 64), spacing_mm=(4.0, 5.0), decoys=False)


@pytest.fixture(scope="session")
def clean(small):
    return open_study(small.folder)


@pytest.fixture
def two(small):
    """The 2ch's instances in time order, to be edited."""
    return load(small.folder / "2ch")


@pytest.fixture
def four(small):
    return load(small.folder / "4ch")
