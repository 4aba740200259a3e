import json
from datetime import date

import pydicom
import pytest
from click.testing import CliRunner

from atrio.cli import main
from sample_data import write_study
from tests.reports.signing import complaints, sign_sample

SMALL = {"frames": 2, "decoys": False, "matrix": (32, 32)}


@pytest.mark.parametrize("enhanced", [False, True])
def test_a_study_is_valid_and_measures_as_it_says(tmp_path, enhanced):
    sample = write_study(
        tmp_path / "study",
        seed=5,
        frames={"2ch": 30, "4ch": 25},
        matrix=(100, 150),
        spacing_mm=(1.4, 2.0),
        shuffled=True,
        enhanced=enhanced,
        decoys=False,
    )
    assert complaints(pydicom.dcmread(sample.folder / "4ch" / "0001.dcm"), tmp_path) == []
    signed, _ = sign_sample(sample)
    for view, tracing in signed.delineation.tracings.items():
        assert tuple(frame.key for frame in tracing.cine.frames) == sample.cines[view].frame_keys
    measurement = signed.measurement
    assert measurement.lav_max_ml == pytest.approx(sample.biplane_lav_max_ml, rel=0.01)
    assert measurement.function.lav_min_ml == pytest.approx(sample.lav_min_ml, rel=0.05)
    assert measurement.function.lav_pre_a_ml == pytest.approx(sample.lav_pre_a_ml, rel=0.05)
    assert measurement.warnings == ()


def test_the_same_arguments_give_the_same_files_and_others_a_new_study(tmp_path):
    first, again = (write_study(tmp_path / name, **SMALL) for name in "ab")
    later = write_study(tmp_path / "c", study_date=date(2026, 1, 1), body_size=False, **SMALL)
    assert (first.folder / "2ch/0002.dcm").read_bytes() == (
        again.folder / "2ch/0002.dcm"
    ).read_bytes()
    then, now = (pydicom.dcmread(each.folder / "2ch/0001.dcm") for each in (first, later))
    assert (now.PatientID, now.PatientBirthDate) == (then.PatientID, then.PatientBirthDate)
    assert now.StudyInstanceUID != then.StudyInstanceUID
    assert "PatientSize" in then and "PatientSize" not in now


def test_each_filler_series_adds_fifty_images(tmp_path):
    sample = write_study(tmp_path, filler_series=2, **SMALL)
    assert len(set(sample.series_uids.values())) == 4
    assert len(list(tmp_path.rglob("*.dcm"))) == 104


def test_the_command_prints_the_truth_and_will_not_mix_two_studies(tmp_path):
    arguments = ["sample", str(tmp_path), "--volume-ml", "90", "--frames", "10", "--json"]
    truth = json.loads(CliRunner().invoke(main, arguments).output)
    assert truth["lav_max_ml"] == pytest.approx(90)
    assert {"2ch", "4ch", "3ch", "rv2ch", "sax", "localiser"} == {
        p.name for p in tmp_path.iterdir()
    }
    again = CliRunner().invoke(main, arguments)
    assert again.exit_code == 1 and "not empty" in again.output
