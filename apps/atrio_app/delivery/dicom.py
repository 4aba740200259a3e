"""SEG, SR and PDF to the archive by STOW-RS, and to the hospital's PACS by C-STORE."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dicomweb_client import DICOMwebClient
from pydicom import Dataset
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE
from pynetdicom.status import code_to_category

from atrio.reading.archive import requesting
from atrio.results import Status
from atrio.volumes import Signed
from atrio_app.analysis.archive import (
    ArchiveDownError,
    ArchiveFaultError,
    archive_client,
    patient_ids,
)
from atrio_app.analysis.process import CrashError, Worker
from atrio_app.delivery.objects import build
from atrio_app.settings import PacsSettings, Settings
from fhir_export import DeliveryFailed, DeliveryHeld

_OUT_OF_RESOURCES = range(0xA700, 0xA800)
_REJECTED_FOR_GOOD = 1


def to_archive(settings: Settings, worker: Worker, signed: Signed) -> None:
    with _worth_retrying():
        objects = worker.run(build, signed)
        with archive_client(settings.dicomweb) as client, requesting():
            uid = objects[0].StudyInstanceUID
            if signed.status is Status.WITHDRAWN and not patient_ids(client, uid):
                return  # The result went with the study, which a notice would bring back.
            _refuse_to_shadow(client, objects)
            refused = client.store_instances(objects).get("FailedSOPSequence")
    if refused:
        code = refused[0].get("FailureReason", 0)
        raise _refusal("archive", code)


def to_pacs(pacs: PacsSettings, worker: Worker, signed: Signed) -> None:
    with _worth_retrying():
        objects = worker.run(build, signed)
    c_store(pacs, objects)


def c_store(pacs: PacsSettings, objects: Sequence[Dataset]) -> None:
    """Send all that the PACS takes, and then complain of any kind that it does not."""
    sender = AE(pacs.calling_ae)
    sender.connection_timeout = sender.acse_timeout = pacs.timeout_s
    sender.dimse_timeout = sender.network_timeout = pacs.timeout_s
    kinds = {each.SOPClassUID for each in objects}
    for kind in kinds:
        sender.add_requested_context(kind, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
    try:
        association = sender.associate(pacs.host, pacs.port, ae_title=pacs.called_ae)
    except OSError as error:
        raise DeliveryFailed("The PACS cannot be found. Check [pacs] host.") from error
    reply = association.acceptor.primitive
    if association.is_rejected and reply and reply.result == _REJECTED_FOR_GOOD:
        raise DeliveryHeld("The PACS refused the association. Check the AE titles in [pacs].")
    if not association.is_established and not association.rejected_contexts:
        raise DeliveryFailed("The PACS does not answer. Check it, and [pacs] host and port.")
    taken = {context.abstract_syntax for context in association.accepted_contexts}
    try:
        for each in objects:
            if each.SOPClassUID in taken:
                answer = association.send_c_store(each)
                if "Status" not in answer:
                    raise DeliveryFailed("The PACS broke off while receiving.")
                if code_to_category(answer.Status) not in ("Success", "Warning"):
                    raise _refusal("PACS", answer.Status)
    finally:
        association.release()
    if kinds - taken:
        names = ", ".join(sorted(kind.name for kind in kinds - taken))
        raise DeliveryHeld(f"The PACS does not accept {names}; it was sent the rest.")


def _refuse_to_shadow(client: DICOMwebClient, objects: Sequence[Dataset]) -> None:
    """After a restore a version number can be used twice, and Orthanc keeps the older object."""
    for each in objects:
        uids = each.StudyInstanceUID, each.SeriesInstanceUID
        if client.search_for_instances(
            *uids, search_filters={"SOPInstanceUID": each.SOPInstanceUID}
        ):
            there = Dataset.from_json(
                client.retrieve_instance_metadata(*uids, each.SOPInstanceUID),
                bulk_data_uri_handler=lambda *_: b"",
            )
            if (there.ContentDate, there.ContentTime) != (each.ContentDate, each.ContentTime):
                raise DeliveryHeld(
                    "The archive has another result under this version, as after a restore "
                    "from a backup. Amend this one to supersede it."
                )


def _refusal(who: str, code: int) -> Exception:
    message = f"The {who} refused an object, with DICOM status {code:04X}."
    return DeliveryFailed(message) if code in _OUT_OF_RESOURCES else DeliveryHeld(message)


@contextmanager
def _worth_retrying() -> Iterator[None]:
    try:
        yield
    except (ArchiveDownError, ArchiveFaultError, CrashError) as error:
        raise DeliveryFailed(str(error)) from error
