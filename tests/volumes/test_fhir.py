import numpy as np
import pytest

from fhir_export import DeliveryHeld, FhirSettings, deliver
from fhir_export.folder import bundle
from tests.fhir_export.example import EXAMPLE, SITE, amended, with_patient, with_study, withdrawn
from tests.fhir_export.test_resources import resources, values
from tests.volumes.scans import balls, sign

DEPTHS = np.arange(-44.0, 45, 4)


def signed_scan(study=EXAMPLE.study, radii=(30,), **changes):
    return sign(balls(DEPTHS, radii), study, **changes)


def signed_stack(study=EXAMPLE.study, **changes):
    return signed_scan(study, (24, 26, 28, 30, 28, 26), **changes)


def test_masks_have_their_own_codes_and_method_and_are_valid(medplum):
    scan, stack = signed_scan(), signed_stack(function_confirmed=True)
    volume_ml = round(scan.measurement.volume_ml, 1)
    assert values(scan) == {
        "lav-3d": (volume_ml, "mL"),
        "lavi-3d": (pytest.approx(volume_ml / 2, abs=0.1), "mL/m2"),
        "bsa": (2.0, "m2"),
    }
    assert set(values(signed_stack())) == {"lav-max-stack", "lavi-max-stack", "bsa"}
    assert values(stack)["lav-min-stack"][0] == pytest.approx(57.9, rel=0.02)
    assert values(stack)["la-total-emptying-fraction-stack"] == (pytest.approx(48.8, abs=1), "%")
    for signed in (scan, stack):
        index = resources(signed, "Observation")[0]
        assert index["method"]["coding"][0]["code"] == "126030"
        assert not {"referenceRange", "interpretation"} & set(index)
        medplum.validate(bundle(signed, FhirSettings(**SITE)))


@pytest.mark.parametrize("mode", ["transaction", "observations"])
def test_three_results_of_one_study_stand_and_fall_apart(medplum, mode, tmp_path):
    study_uid = f"2.25.77{len(mode)}"
    biplane = with_patient(with_study(EXAMPLE, study_instance_uid=study_uid), id=f"V-{mode}")
    patient = medplum.add_patient(biplane.study.patient.id, birthDate="1960-05-04", gender="female")
    scan, stack = signed_scan(biplane.study), signed_stack(biplane.study)
    settings = FhirSettings(url=medplum.url, mode=mode, **SITE)

    def after(*signatures):
        for signed in signatures:
            deliver(signed, settings, tmp_path)
        found = medplum.search("Observation", subject=patient)
        return {o["identifier"][0]["value"].partition("/")[2]: o["status"] for o in found}

    def images():
        return [each["status"] for each in medplum.search("ImagingStudy", subject=patient)]

    assert list(after(biplane, scan, stack).values()) == ["final"] * 9
    statuses = after(withdrawn(scan), amended(stack))
    assert (statuses["lav-max"], statuses["bsa"]) == ("final", "final")
    assert (statuses["3d/lav-3d"], statuses["stack/lav-max-stack"]) == (
        "entered-in-error",
        "amended",
    )
    assert images() == ["available"] * (mode == "transaction")
    assert set(after(withdrawn(biplane), withdrawn(amended(stack))).values()) == {
        "entered-in-error"
    }
    assert images() == ["entered-in-error"] * (mode == "transaction")


def test_in_a_folder_each_result_has_its_own_files_and_retracts_only_its_own(tmp_path):
    for signed in (EXAMPLE, signed_scan(), withdrawn(signed_stack())):
        deliver(signed, FhirSettings(**SITE), tmp_path)
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["2.25.1001-3d-v001.json", "2.25.1001-stack-v002.json", "2.25.1001-v001.json"]
    retracted = resources(withdrawn(signed_stack()), "Observation")
    assert len(retracted) == 5
    assert all("/stack/" in each["identifier"][0]["value"] for each in retracted)


def test_an_empty_mask_is_held(tmp_path):
    with pytest.raises(DeliveryHeld, match="no volume"):
        deliver(signed_scan(radii=(0,)), FhirSettings(**SITE), tmp_path)
