from datetime import UTC, date, time, timedelta

import pytest

from atrio.errors import AtrioError
from atrio.reading import open_study
from tests.reading.studies import edit, other_series, save


@pytest.mark.parametrize(
    ("charset", "name"),
    [
        ("ISO_IR 100", "Prøve^Hjërte"),
        ("ISO_IR 144", "Образец^Сердце"),
        ("ISO_IR 192", "Sample^Heart=見本^心臓"),
        (["", "ISO 2022 IR 87"], "Sample^Heart=見本^心臓"),
        ("ISO_IR 100", "=SUM(A1)^<b>Heart</b>"),
    ],
)
def test_names_are_read_as_typed(charset, name, four, tmp_path):
    save(tmp_path, edit(four, SpecificCharacterSet=charset, PatientName=name))

    assert open_study(tmp_path).info.patient.name == name


@pytest.mark.parametrize(("size", "height_cm"), [(1.75, 175), (175, 17500), (0, 0), (None, None)])
def test_height_is_passed_on_as_given(size, height_cm, four, tmp_path):
    body = open_study(save(tmp_path, edit(four, PatientSize=size, PatientWeight=7000))).info.body

    assert (body.height_cm, body.weight_kg) == (height_cm, 7000)


def test_a_decimal_comma_is_read(four, tmp_path):
    for file in save(tmp_path, edit(four, PatientSize="1.8125")).iterdir():
        file.write_bytes(file.read_bytes().replace(b"1.8125", b"1,8125"))

    assert open_study(tmp_path).info.body.height_cm == 181.25


def test_time_and_age(four, tmp_path):
    when = {"StudyDate": "20240301", "StudyTime": "0930", "TimezoneOffsetFromUTC": "-0500"}
    save(tmp_path, edit(four, PatientAge=None, PatientBirthDate="19740301", **when))
    info = open_study(tmp_path).info

    assert info.study_date == date(2024, 3, 1)
    assert info.study_time == time(14, 30, tzinfo=UTC)
    assert info.study_time.utcoffset() == timedelta(hours=-5)
    assert 50 <= info.patient.age_years < 50.01


@pytest.mark.parametrize(
    "difference",
    [{"PatientID": "OTHER"}, {"PatientName": "Other^Heart"}, {"PatientBirthDate": "19000101"}],
    ids=str,
)
def test_two_patients_are_refused_without_naming_them(difference, two, four, tmp_path):
    edit(two + four, PatientBirthDate="19700101")
    save(tmp_path, two + edit(four, **difference))

    with pytest.raises(AtrioError, match="more than one patient") as refusal:
        open_study(tmp_path)
    assert two[0].PatientID not in str(refusal.value)
    assert "other" not in str(refusal.value).lower()


def test_one_name_written_two_ways_is_one_patient(two, four, tmp_path):
    save(
        tmp_path, edit(two, PatientName="Sample^Heart") + edit(four, PatientName="SAMPLE^HEART^^^")
    )

    assert len(open_study(tmp_path).cines) == 2


def test_two_studies_of_one_patient_are_refused(two, four, tmp_path):
    with pytest.raises(AtrioError, match="2 studies"):
        open_study(save(tmp_path, two + edit(four, StudyInstanceUID="1.2.3")))


def test_another_study_without_cines_lends_no_body_size(two, four, tmp_path):
    earlier = other_series(four[:3], StudyInstanceUID="1.2.3", PatientWeight=50)
    info = open_study(save(tmp_path, edit(two, PatientWeight=None) + earlier)).info

    assert info.study_instance_uid == two[0].StudyInstanceUID
    assert info.body.weight_kg is None
