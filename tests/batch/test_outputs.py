import csv
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from atrio.batch import gallery
from atrio.batch.job import Job
from atrio.batch.journal import open_journal
from atrio.batch.rows import require_replaceable, write_csv
from atrio.errors import AtrioError


@given(name=st.text("=+-@;,\"' \t\r\nAé1"), delimiter=st.sampled_from(",;"))
def test_no_cell_starts_a_formula(name, delimiter, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "safe.csv"
    write_csv([{"study": name, "error": name}], path)

    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_text_and_negative_numbers_are_left_alone(tmp_path):
    write_csv([{"study": "Zoë, 2-a", "booster_strain_percent": -1.5}], tmp_path / "a.csv")

    (row,) = csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines())
    assert (row["study"], row["booster_strain_percent"]) == ("Zoë, 2-a", "-1.5")


@pytest.mark.parametrize("delimiter", ",;")
def test_results_may_be_replaced_until_the_user_adds_a_column(delimiter, tmp_path):
    write_csv([], path := tmp_path / "a.csv")
    header = path.read_text("utf-8-sig").strip().replace(",", delimiter)
    path.write_text(header)
    require_replaceable(path)

    path.write_text(f"{header}{delimiter}Checked by")
    with pytest.raises(AtrioError, match="holds more than results"):
        require_replaceable(path)


def test_the_gallery_is_paged_with_the_least_confident_first_and_text_as_text(tmp_path):
    jobs = [Job(f"<b>{index}", "", (), "") for index in range(250)]
    with open_journal(tmp_path / "journal", "") as journal:
        for index, job in enumerate(journal.to_do(jobs)):
            row = {"study": job.name, "confidence": 1 - index / 250, "warnings": "<script>"}
            journal.record(job, [(row, None)])
        gallery.write_pages(tmp_path, journal.least_confident_first(), 250)

    html = "".join(
        (tmp_path / f"{page}.html").read_text() for page in ("index", "page-2", "page-3")
    )
    assert re.findall(r"<strong>&lt;b&gt;(\d+)", html) == [str(n) for n in reversed(range(250))]
    assert "<script>" not in html


def test_only_new_changed_and_failed_jobs_are_done_again(tmp_path):
    done, changed, failed, gone = (Job(name, "", (), "1") for name in "abcd")
    with open_journal(tmp_path / "journal", "settings") as journal:
        for job in journal.to_do([done, changed, failed, gone]):
            journal.record(
                job, [({"study": job.name, "confidence": None if job is failed else 0}, 2)]
            )
    again = [done, Job("b", "", (), "2"), failed, Job("e", "", (), "1")]

    with open_journal(tmp_path / "journal", "settings") as journal:
        assert journal.to_do(again) == again[1:]
        assert [row["study"] for row in journal.by_name()] == ["a", "b", "c"]
    with open_journal(tmp_path / "journal", "other settings") as journal:
        assert journal.to_do(again) == again


def test_two_batches_cannot_share_results(tmp_path):
    with (
        open_journal(tmp_path / "journal", ""),
        pytest.raises(AtrioError, match="Another batch"),
        open_journal(tmp_path / "journal", ""),
    ):
        pass
