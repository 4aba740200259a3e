"""Servers that the whole test session shares. Give each test a study of its own."""

import pytest

from tests.support.fhir import running_medplum
from tests.support.orthanc import running_orthanc


@pytest.fixture(scope="session")
def orthanc(tmp_path_factory):
    """An Orthanc without Atrio's plugin."""
    with running_orthanc(tmp_path_factory.mktemp("orthanc")) as server:
        yield server


@pytest.fixture(scope="session")
def medplum(tmp_path_factory):
    with running_medplum(tmp_path_factory.mktemp("medplum")) as server:
        yield server
