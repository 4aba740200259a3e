import csv
import shutil
import subprocess
import sys

import pytest
from click.testing import CliRunner
from distributed import LocalCluster
from PIL import Image

from atrio.api import measure_study
from atrio.batch import measure_cohort
from atrio.batch.job import Job
from atrio.batch.workers import on_this_machine
from atrio.cli import main
from tests.batch.crashing import die_on_seven
from tests.reading.studies import biobank_pair, load, zipped


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["study"]: row for row in csv.DictReader(file)}


@pytest.fixture(scope="module")
def cohort(subjects, tmp_path_factory):
    root = tmp_path_factory.mktemp("cohort")
    shutil.copytree(subjects[0].folder, root / "=dicom")
    zipped(subjects[1].folder, root / "packed.zip")
    biobank_pair(root / "1000015", *(load(subjects[0].folder / view) for view in ("2ch", "4ch")))
    shutil.copytree(subjects[1].folder / "4ch", root / "elsewhere" / "half")
    (root / "elsewhere" / "broken.zip").write_bytes(b"PK")
    (root / "sizes.csv").write_text("ID;Height (cm);Weight (kg)\n1000015;180;80,0\npacked;;100\n")
    return root


@pytest.fixture(scope="module")
def first_run(cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("out") / "new" / "results.csv"
    arguments = ["batch", str(cohort), "--out", str(out), "--sizes", str(cohort / "sizes.csv")]
    return out, CliRunner().invoke(main, arguments, catch_exceptions=False)


def test_each_study_gets_the_row_that_measuring_it_alone_would(first_run, subjects):
    out, result = first_run
    found = rows(out)
    alone = [measure_study(each.folder).measurement for each in subjects]

    assert result.exit_code == 0
    assert "Measured 3, failed 2.\nsizes.csv has no row for 1 of" in result.stdout
    assert "5/5" in result.stderr
    for name, expected in (("'=dicom", alone[0]), ("1000015", alone[0]), ("packed.zip", alone[1])):
        assert float(found[name]["lav_max_ml"]) == pytest.approx(expected.lav_max_ml, rel=1e-3)
    assert float(found["'=dicom"]["bsa_m2"]) == pytest.approx(alone[0].bsa_m2, abs=1e-3)
    assert found["1000015"]["bsa_m2"] == "2.0"
    packed = found["packed.zip"]
    assert (packed["height_source"], packed["weight_source"]) == ("dicom", "table")
    assert (packed["patient_id"], packed["weight_kg"]) == (subjects[1].patient_id, "100.0")


def test_each_failure_gets_a_row_with_its_reason(first_run):
    failed = {name: row for name, row in rows(first_run[0]).items() if row["status"] == "failed"}

    assert "truncated" in failed["elsewhere/broken.zip"]["error"]
    assert "2ch" in failed["elsewhere/half"]["error"]
    assert [row["lav_max_ml"] for row in failed.values()] == ["", ""]


def test_the_gallery_shows_each_measured_study(first_run):
    folder = first_run[0].with_name("results_gallery")
    pictures = list(folder.glob("*.jpg"))

    assert len(pictures) == 3
    for picture in pictures:
        assert picture.name in (folder / "index.html").read_text()
        with Image.open(picture) as image:
            assert image.width > image.height > 300


def test_a_dask_cluster_gives_the_same_table(cohort, first_run, tmp_path):
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        measure_cohort(
            cohort,
            tmp_path / "results.csv",
            sizes=cohort / "sizes.csv",
            scheduler=cluster.scheduler_address,
        )
        ran = cluster.scheduler.task_prefixes

    assert sum(prefix.state_counts["memory"] for prefix in ran.values()) == 5
    assert (tmp_path / "results.csv").read_bytes() == first_run[0].read_bytes()
    assert len(list(tmp_path.glob("results_gallery/*.jpg"))) == 3


def test_a_killed_batch_resumes(subjects, tmp_path):
    zipped(subjects[0].folder, tmp_path / "0.zip")
    for index in range(1, 6):
        shutil.copy(tmp_path / "0.zip", tmp_path / f"{index}.zip")
    out = tmp_path / "results.csv"
    command = [sys.executable, "-m", "atrio", "batch", tmp_path, "--out", out, "--workers", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as batch:
        next(line for line in batch.stderr if " 2/6" in line or " 3/6" in line)
        batch.kill()
        batch.stderr.read()  # Ends only when the worker, which shares the pipe, has gone too.
    assert not out.exists()

    summary = measure_cohort(tmp_path, out, workers=1)

    assert 2 <= summary.resumed < summary.measured == 6
    assert len({row["lav_max_ml"] for row in rows(out).values()}) == 1
    assert measure_cohort(tmp_path, out).resumed == 6


def test_a_study_that_kills_its_worker_fails_alone():
    jobs = [Job(str(index), "", (), "") for index in range(6, 11)]
    done = [outcomes[0].row for _, outcomes in on_this_machine(die_on_seven, jobs, 1)]

    assert sorted((int(row["study"]), row["status"]) for row in done) == [
        (index, "failed" if index == 7 else "measured") for index in range(6, 11)
    ]


def test_a_script_without_a_main_guard_is_told_so(subjects, tmp_path):
    call = f"measure_cohort({str(subjects[0].folder)!r}, 'results.csv', workers=1)"
    (tmp_path / "run.py").write_text(f"from atrio.batch import measure_cohort\n{call}\n")
    done = subprocess.run([sys.executable, "run.py"], cwd=tmp_path, capture_output=True, text=True)

    assert "__main__" in done.stderr.splitlines()[-1]
    assert not (tmp_path / "results.csv").exists()


def test_a_dicomweb_query(orthanc, subjects, first_run, tmp_path):
    for subject in subjects:
        orthanc.store(subject.folder)
    address = orthanc.dicomweb_url.replace("//", f"//{orthanc.username}:{orthanc.password}@")
    query = f"{address}/studies?PatientID={subjects[1].patient_id}"

    measure_cohort(query, tmp_path / "results.csv", workers=1)

    found = rows(tmp_path / "results.csv")[subjects[1].study_instance_uid]
    assert found["lav_max_ml"] == rows(first_run[0])["packed.zip"]["lav_max_ml"]
    assert subjects[0].study_instance_uid not in rows(tmp_path / "results.csv")
    written = (file.read_bytes() for file in tmp_path.rglob("*.*"))
    assert not any(orthanc.password.encode() in content for content in written)


def test_a_file_of_the_users_is_never_overwritten(cohort):
    table = (cohort / "sizes.csv").read_text()
    result = CliRunner().invoke(main, ["batch", str(cohort), "--out", str(cohort / "sizes.csv")])

    assert result.exit_code == 1
    assert (cohort / "sizes.csv").read_text() == table
