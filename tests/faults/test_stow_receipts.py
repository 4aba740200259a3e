"""A real Orthanc, behind a gateway that answers STOW-RS in the other ways that PS3.18 allows."""

import pytest
from pydicom import Dataset

from atrio_app.delivery.stow import stow
from atrio_app.settings import DicomwebSettings
from fhir_export import DeliveryFailed, DeliveryHeld
from tests.support.gateway import Reply, running_gateway
from tests.support.studies import image


@pytest.fixture
def gateway(orthanc):
    with running_gateway(orthanc.url) as running:
        yield running


@pytest.fixture
def archive(orthanc, gateway):
    login = {"username": orthanc.username, "password": orthanc.password}
    return DicomwebSettings(url=f"{gateway.origin}/dicom-web", **login)


def result(study=None):
    dataset = image(study, Modality="SR", ContentDate="20250314", ContentTime="101500")
    dataset.preamble = bytes(128)
    return dataset


def receipt(status, sequence, reason):
    failure, body = Dataset(), Dataset()
    failure.FailureReason = reason
    setattr(body, sequence, [failure])
    kind = {"Content-Type": "application/dicom+json; charset=utf-8"}
    return lambda _: Reply(status, body.to_json_dict(), kind)


@pytest.mark.parametrize("status", [202, 409])
@pytest.mark.parametrize("sequence", ["FailedSOPSequence", "OtherFailuresSequence"])
@pytest.mark.parametrize(("reason", "error"), [(0xA700, DeliveryFailed), (0xC122, DeliveryHeld)])
def test_a_failure_in_the_receipt_is_no_delivery(archive, gateway, status, sequence, reason, error):
    gateway.on_write.append(receipt(status, sequence, reason))
    with pytest.raises(error, match=f"{reason:04X}"):
        stow(archive, [result()])


@pytest.mark.parametrize("lands", [False, True])
def test_without_a_receipt_the_next_try_looks_and_sends_what_is_absent(
    orthanc, archive, gateway, lands
):
    objects = [first := result(), result(first.StudyInstanceUID)]
    gateway.on_write.append(lambda exchange: (not lands or exchange.forward()) and Reply(202, b""))
    with pytest.raises(DeliveryFailed, match="not confirmed"):
        stow(archive, objects)
    gateway.seen.clear()
    stow(archive, objects)
    assert sum(exchange.method == "POST" for exchange in gateway.seen) == (not lands)
    assert len(orthanc.find("Instance", StudyInstanceUID=first.StudyInstanceUID)) == 2
