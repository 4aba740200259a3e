import pytest
from monailabel.client.client import MONAILabelClient

from tests.support.site import PASSWORD, running_site


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """Its own `atrio up`, since promoting a model would change every other test's results."""
    state = tmp_path_factory.mktemp("learning") / "state"
    with running_site(state, analysis={"threads": 1}, learning={"threads": 1}) as running:
        yield running


@pytest.fixture
def client_of(site, tmp_path):
    def log_in(username):
        client = MONAILabelClient(site.url, tmpdir=str(tmp_path))
        client.update_auth(client.auth_token(username, PASSWORD))
        return client

    return log_in
