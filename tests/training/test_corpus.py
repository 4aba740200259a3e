import json

from atrio.evaluation.labels import split_of
from atrio.training.corpus import Corpus
from atrio.training.cuts import training_scans


def test_no_test_validation_or_check_patient_reaches_training(data):
    corpus = Corpus(data)
    slices = corpus.drawn + [s for v in ("2ch", "4ch", "3ch", "other") for s in corpus.showing(v)]
    patients = {each.patient for each in slices}

    rows = json.loads((data / "labels.json").read_text())
    assert len(patients) > 200
    assert not patients & {row["patient"] for row in rows if row["split"] != "train"}
    assert all(split_of(patient, "train") == "train" for patient in patients)
    assert all(int(patient[3:]) % 5 for patient in patients if patient.startswith("dsb"))


def test_the_last_four_whole_heart_scans_are_never_cut(data):
    held_out = {"la_023.nii.gz", "la_024.nii.gz", "la_026.nii.gz", "la_030.nii.gz"}
    names = {path.name for path in training_scans(data)}
    assert len(names) == 12
    assert not names & held_out
