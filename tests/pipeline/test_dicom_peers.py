"""DCMTK sends as a scanner would, and receives as the hospital's PACS."""

from tests.support.ledger import assert_exactly_once
from tests.support.pacs import dcmtk


def test_a_study_arrives_by_c_store_and_its_results_are_forwarded(
    stack, api, medplum, pacs, scan, tmp_path
):
    study = scan()
    medplum.add_patient(study.patient_id)
    for number, image in enumerate(study.images):
        image.save_as(tmp_path / str(number), enforce_file_format=True)
    port = stack.settings.orthanc.dicom_port
    assert dcmtk("storescu", port, "-aec", "ATRIO", "+sd", tmp_path).returncode == 0

    case = api.wait_for_case(study.patient_id)
    assert pacs.received(study.uid) == []
    api.sign(case["id"])
    archived = assert_exactly_once(api, stack.orthanc, medplum, study, ["final"])
    forwarded = pacs.received(study.uid)
    assert {each.SOPInstanceUID for each in forwarded} == archived
    assert {each.PatientID for each in forwarded} == {study.patient_id}


def test_the_listener_answers_to_its_own_name_and_gives_nothing_away(stack, scan):
    study = scan()
    stack.orthanc.store(study.images[:1])
    port = stack.settings.orthanc.dicom_port
    assert dcmtk("echoscu", port, "-aec", "ATRIO").returncode == 0
    assert dcmtk("echoscu", port, "-aec", "OTHER").returncode != 0
    query = ["-S", "-k", "QueryRetrieveLevel=STUDY", "-k", "PatientID"]
    found = dcmtk("findscu", port, "-v", "-aec", "ATRIO", *query)
    assert b"Sending Find Request" in found.stderr
    assert study.patient_id.encode() not in found.stdout + found.stderr
