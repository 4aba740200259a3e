"""Servers that the whole test session shares. Give each test a study and a patient of its own."""

import pytest

from tests.support.fhir import running_medplum
from tests.support.orthanc import running_orthanc
from tests.support.pacs import Pacs
from tests.support.waiting import free_port


@pytest.fixture(scope="session")
def orthanc(tmp_path_factory):
    """An Orthanc without Atrio's plugin."""
    with running_orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


@pytest.fixture(scope="session")
def medplum(tmp_path_factory):
    with running_medplum(tmp_path_factory.mktemp("medplum")) as server:
        yield server


@pytest.fixture(scope="session")
def pacs(tmp_path_factory):
    with Pacs(tmp_path_factory.mktemp("pacs")) as server:
        yield server


@pytest.fixture(scope="session")
def stack(tmp_path_factory, medplum, pacs):
    """`atrio up`, receiving by C-STORE too, and delivering to `medplum` and `pacs`."""
    from tests.support.site import running_site  # Most tests need none of the server's modules.

    state = tmp_path_factory.mktemp("stack") / "state"
    tables = {"orthanc": {"dicom_port": free_port()}, "pacs": pacs.settings}
    with running_site(state, medplum.url, **tables) as running:
        yield running
