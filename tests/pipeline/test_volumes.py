"""A 3D scan and a cine stack, each alone in its study, from arrival to the EHR."""

import numpy as np
import pytest

from atrio.geometry.runs import decode_runs
from sample_data import write_scan_study

PIXEL_MM = 2.0
STEP_MM = {"3d": 2.5, "stack": 8.0}
CODES = {"3d": ("lav-3d", "lavi-3d"), "stack": ("lav-max-stack", "lavi-max-stack")}


def numbers_in(item):
    for each in item.get("ContentSequence", []):
        yield from (float(value.NumericValue) for value in each.get("MeasuredValueSequence", []))
        yield from numbers_in(each)


def painted(segmentation):
    """A SEG's masks, by the SOP Instance UID of the image that each lies on."""
    groups = segmentation.PerFrameFunctionalGroupsSequence
    sources = (group.DerivationImageSequence[0].SourceImageSequence[0] for group in groups)
    frames = zip(sources, segmentation.pixel_array, strict=True)
    return {source.ReferencedSOPInstanceUID: mask > 0 for source, mask in frames if mask.any()}


@pytest.mark.parametrize("task", ["3d", "stack"])
def test_a_scan_is_segmented_corrected_signed_and_delivered(
    stack, api, medplum, pacs, tmp_path, task
):
    sample = write_scan_study(
        tmp_path,
        task,
        lav_max_ml=100,
        patient_id=f"PIPELINE-{task}",
        frames=10,
        pixel_mm=PIXEL_MM,
        step_mm=STEP_MM[task],
    )
    patient = medplum.add_patient(sample.patient_id)
    stack.orthanc.store(sample.folder)
    case = api.wait_for_case(sample.patient_id, task=task)

    delineation, size = case["review"]["delineation"], sample.masks.shape[2:]
    masks, keys = delineation["masks"], sample.frame_keys[delineation["phase"]]
    erased = masks.pop(next(key for key in keys if key in masks))
    erased_ml = sum(erased[1::2]) * PIXEL_MM**2 * STEP_MM[task] / 1000
    draft = {"base_revision": case["revision"], "delineation": delineation}
    api.call("PUT", f"/api/cases/{case['id']}/draft", json=draft)
    signed = api.sign(case["id"], height_cm=180, weight_kg=80)
    assert signed["volume_ml"] == pytest.approx(case["volume_ml"] - erased_ml)
    assert {each["state"] for each in api.settled_deliveries(case["id"])} == {"delivered"}

    volume_code, index_code = CODES[task]
    observations = medplum.observations(patient)
    assert {code: each["valueQuantity"]["value"] for code, each in observations.items()} == {
        volume_code: round(signed["volume_ml"], 1),
        index_code: round(signed["volume_ml"] / 2, 1),
        "bsa": 2.0,
    }
    for observation in observations.values():
        medplum.validate(observation)

    archived = stack.orthanc.dicomweb().retrieve_study(sample.study_instance_uid)
    results = [each for each in archived if each.Modality != "MR"]
    [segmentation] = [each for each in results if each.Modality == "SEG"]
    [report] = [each for each in results if each.Modality == "SR"]
    stored = painted(segmentation)
    assert stored.keys() == masks.keys() & set(keys)
    assert all(np.array_equal(mask, decode_runs(masks[key], *size)) for key, mask in stored.items())
    assert round(signed["volume_ml"], 1) in list(numbers_in(report))
    forwarded = pacs.received(sample.study_instance_uid)
    assert {each.SOPInstanceUID for each in forwarded} == {each.SOPInstanceUID for each in results}
