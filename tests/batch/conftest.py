import pytest

from sample_data import write_study


@pytest.fixture(scope="session")
def subjects(tmp_path_factory):
    """Two studies of different patients, each in a folder with a subfolder a series."""
    return [
        write_study(
            tmp_path_factory.mktemp("subject"), seed=seed, lav_max_ml=ml, frames=12, decoys=False
        )
        for seed, ml in ((11, 60), (12, 110))
    ]
