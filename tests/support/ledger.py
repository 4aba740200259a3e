"""What must be true of a study once everything has settled, whatever went wrong on the way."""

from collections import Counter

SIGNED = {"SEG": 2, "SR": 1, "DOC": 1}
WITHDRAWN = {"SR": 1, "DOC": 1}


def assert_exactly_once(api, orthanc, medplum, study, statuses):
    """One case; and one set of results for each signature, whose FHIR `statuses` are in order.

    Returns the SOP Instance UIDs of the results in the archive.
    """
    [row] = api.rows(study.patient_id)
    deliveries = api.settled_deliveries(row["id"])
    assert {each["state"] for each in deliveries} == {"delivered"}, deliveries
    history = api.case(row["id"])["history"]
    signatures = [each for each in history if each["kind"] in ("signed", "amended", "withdrawn")]
    assert len(signatures) == len(statuses), history

    [record] = medplum.search("Patient", identifier=study.patient_id)
    patient = f"Patient/{record['id']}"
    observations = medplum.observations(patient)
    assert set(observations) == {"lavi-max", "lav-max", "bsa"}
    [report] = medplum.search("DiagnosticReport", subject=patient)
    for resource in (*observations.values(), report):
        assert [version["status"] for version in medplum.history(resource)] == statuses
    sent = [each["valueQuantity"]["value"] for each in medplum.history(observations["lavi-max"])]
    for value, signature in zip(sent, signatures, strict=True):
        assert signature["kind"] == "withdrawn" or value == round(signature["lavi_max_ml_m2"], 1)
    assert len(medplum.search("Provenance", target=f"DiagnosticReport/{report['id']}")) == len(sent)
    assert len(medplum.search("ImagingStudy", subject=patient)) == 1

    expected = Counter()
    for status in statuses:
        expected.update(WITHDRAWN if status == "entered-in-error" else SIGNED)
    results = {
        modality: orthanc.find("Instance", StudyInstanceUID=study.uid, Modality=modality)
        for modality in SIGNED
    }
    assert {modality: len(found) for modality, found in results.items()} == expected
    return {each["MainDicomTags"]["SOPInstanceUID"] for found in results.values() for each in found}
