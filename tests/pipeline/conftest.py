import pytest

from tests.support.studies import Scanner


@pytest.fixture(scope="session")
def scan(tmp_path_factory):
    return Scanner(tmp_path_factory.mktemp("scanner"), "PIPELINE")


@pytest.fixture(scope="session")
def api(stack):
    return stack.login()
