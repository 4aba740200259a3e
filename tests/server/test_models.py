"""Promoting and rolling back. The candidates are the shipped weights under other versions."""

import shutil

import onnx
import pytest

from atrio.inference import Models
from atrio.inference.networks import SHIPPED
from atrio_app.analysis import jobs
from atrio_app.learning.values import Agreement, Outcome
from atrio_app.learning.versions import lineage
from atrio_app.store.tables import Round
from tests.server.site import ok, refused
from tests.support.commands import atrio
from tests.support.learning import patient_ids, write_pictures


def cine_weights(folder, mark):
    """The version of a copy of the shipped weights that differs only in its notes."""
    folder.mkdir(parents=True)
    for role in Models.roles:
        model = onnx.load(role.file_in(SHIPPED))
        model.doc_string = mark
        onnx.save(model, role.file_in(folder))
    return Models.load(folder).version


def progress(site):
    return ok(site.http.get("/api/learning"))["cine"]


def candidate(site, mark, better=True):
    version = cine_weights(site.state / "models" / mark, mark)
    (site.state / "models" / mark).rename(site.state / "models" / version)
    agreement = Agreement(0.9, 0.01, (-0.1, 0.1))
    row = Round(kind="cine", author="root", effort=1, from_nothing=False, state="finished")
    row.version, row.against = version, progress(site)["active"]
    row.lineage = lineage(site.services.settings, "cine")
    row.outcome = Outcome(6, agreement, agreement, 0.01, better)
    with site.database.write() as session:
        session.add(row)
    return version


def promote(site, version):
    return site.client("root").post("/api/models/cine/promote", json={"version": version})


def roll_back(site):
    return site.client("root").post("/api/models/cine/rollback")


def test_only_a_winner_over_the_active_model_is_promoted(site):
    worse, first, rival = candidate(site, "a", False), candidate(site, "b"), candidate(site, "c")
    assert [each["offered"] for each in progress(site)["rounds"]] == [False, True, True]
    assert "cannot be promoted" in refused(promote(site, worse), 422)
    refused(promote(site, "../models"), 404)

    promoted = ok(promote(site, first))
    assert (promoted["active"], promoted["rollback_to"]) == (first, Models.load().version)
    assert not any(each["offered"] for each in promoted["rounds"])
    assert ok(promote(site, first)) == promoted
    assert "Train again" in refused(promote(site, rival), 409)


def test_rollbacks_retrace_the_promotions_and_workers_follow(site):
    history = [progress(site)["active"]]
    for mark in "ab":
        history.append(ok(promote(site, candidate(site, mark)))["active"])
    for version in reversed(history[1:]):
        assert jobs.model_version(site.services.settings) == version
        ok(roll_back(site))
    assert jobs.model_version(site.services.settings) == history[0]
    assert "none to roll back" in refused(roll_back(site), 422)
    assert "none to roll back" in atrio("model", "rollback", "--state", site.state).output


def test_altered_weights_are_not_promoted(site):
    version = candidate(site, "a")
    shutil.copy(SHIPPED / "finder.onnx", site.state / "models" / version)
    assert "have changed" in refused(promote(site, version), 422)


def test_a_models_folder_that_is_set_later_is_the_one_in_use(site, new_site):
    ok(promote(site, candidate(site, "a")))
    own = cine_weights(site.state / "own", "own")
    (site.state / "atrio.toml").write_text('[analysis]\nmodels_folder = "own"')
    site = new_site(state=site.state)
    assert (progress(site)["active"], progress(site)["rollback_to"]) == (own, None)
    assert "no model at" in ok(site.http.get("/api/learning"))["3d"]["obstacle"]
    assert ok(promote(site, candidate(site, "b")))["rollback_to"] == own


def test_a_backup_holds_labels_versions_and_the_hold_out(site, tmp_path):
    held_out = patient_ids(site.state, True, 5)
    atrio("label", "import", write_pictures(tmp_path / "in", held_out[:1]), "--state", site.state)
    version = ok(promote(site, candidate(site, "a")))["active"]
    atrio("backup", tmp_path / "backup.zip", "--state", site.state)
    atrio("restore", tmp_path / "backup.zip", "--state", restored := tmp_path / "restored")

    for command in ("model", "label"):
        listed = [atrio(command, "list", "--state", each).output for each in (site.state, restored)]
        assert listed[0] == listed[1] != ""
    assert Models.load(restored / "models" / version).version == version
    assert len(list(restored.glob("imports/*"))) == 1
    assert patient_ids(restored, True, 5) == held_out


@pytest.mark.parametrize("body", [{"effort": 0}, {"effort": 21}, {"start": "/tmp"}, {}])
def test_training_is_refused_with_bad_options_or_too_few_labels(site, body):
    reason = refused(site.client("root").post("/api/models/cine/train", json=body), 422)
    assert next(iter(body), "6 hold-out patients") in reason
    assert progress(site)["rounds"] == []
