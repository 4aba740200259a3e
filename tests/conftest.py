import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

_SHARES_SERVERS_WITH = {"stack": "pipeline"}


def pytest_itemcollected(item):
    """Each folder runs whole in one of xdist's workers, so that its servers start once."""
    folder = item.path.relative_to(Path(__file__).parent).parts[0]
    item.add_marker(pytest.mark.xdist_group(_SHARES_SERVERS_WITH.get(folder, folder)))


@pytest.fixture(scope="session")
def data():
    """The folder of real, labelled images, which is kept beside the repository."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("the real images in ../shared/data are absent")
    return folder
