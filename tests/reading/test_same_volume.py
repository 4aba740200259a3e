"""The real 2ch and 4ch, stored in other ways, give the same volume through the whole chain."""

import copy
import zipfile

import cv2
import numpy as np
import pytest

from atrio.api import measure_study
from atrio.errors import AtrioError
from tests.reading import studies
from tests.reading.studies import edit, mirrored, repaint, save, transposed
from tests.reading.variants import SAME_PIXELS


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    with zipfile.ZipFile(data / "dicom" / "bivme.zip") as archive:
        archive.extractall(folder)
    return {name: studies.load(folder / name) for name in ("Se6", "Se7", "Se8", "Se9")}


@pytest.fixture(scope="module")
def volume_ml(data):
    return measure_study(data / "dicom" / "bivme.zip").measurement.lav_max_ml


@pytest.fixture
def views(real):
    return copy.deepcopy(real["Se8"]), copy.deepcopy(real["Se6"])


def resampled(columns, rows):
    def resample(datasets):
        for dataset in datasets:
            origin, across, down = studies.geometry(dataset)
            wider, taller = dataset.Columns / columns, dataset.Rows / rows
            origin += (across * (wider - 1) + down * (taller - 1)) / 2
            studies.place(dataset, origin, across * wider, down * taller)
        how = cv2.INTER_AREA if columns < 256 else cv2.INTER_CUBIC
        return repaint(
            datasets, lambda pixels: cv2.resize(pixels, (columns, rows), interpolation=how)
        )

    return resample


def thirty_uneven_frames(datasets):
    if datasets[0].SeriesNumber != 17001:
        return datasets[:-1]
    frames = [studies.copies([datasets[round(index * 25 / 30)]])[0] for index in range(30)]
    return edit(frames, TriggerTime=lambda i: 32.5 * i + 3 * (i % 3), CardiacNumberOfImages=30)


@pytest.mark.parametrize(
    "variant",
    ["no description", "no trigger times", "both views in one series", "NIfTI (x, y, 1, t)"],
)
def test_other_headers(variant, views, volume_ml, tmp_path):
    result = measure_study(SAME_PIXELS[variant](tmp_path, *views))

    assert result.measurement.lav_max_ml == pytest.approx(volume_ml, rel=0.01)


@pytest.mark.parametrize(
    ("change", "tolerance"),
    [
        pytest.param(mirrored, 0.01, id="mirrored"),
        pytest.param(transposed, 0.01, id="transposed"),
        pytest.param(lambda cine: mirrored(transposed(cine)), 0.01, id="rotated"),
        pytest.param(lambda cine: repaint(cine, lambda p: 2 * p + 100), 0.01, id="brighter"),
        pytest.param(resampled(164, 133), 0.03, id="2.2 mm"),
        pytest.param(resampled(600, 488), 0.03, id="0.6 mm"),
        pytest.param(resampled(512, 512), 0.03, id="512 by 512, not square"),
        pytest.param(thirty_uneven_frames, 0.03, id="30 uneven frames and 24"),
    ],
)
def test_other_pixels(change, tolerance, views, volume_ml, tmp_path):
    result = measure_study(save(tmp_path, change(views[0]) + change(views[1])))

    assert result.measurement.lav_max_ml == pytest.approx(volume_ml, rel=tolerance)


def test_of_a_view_acquired_twice_the_better_is_measured(views, volume_ml, tmp_path):
    two, four = views
    noise = np.random.default_rng(0)
    spoilt = repaint(
        studies.other_series(four, SeriesNumber=15001),
        lambda pixels: (cv2.blur(pixels, (5, 5)) + noise.normal(0, 90, pixels.shape)).clip(0),
    )
    result = measure_study(save(tmp_path, two + four + spoilt))

    assert result.measurement.lav_max_ml == pytest.approx(volume_ml, rel=0.01)
    assert [key.split("-")[0] for key in result.proposal.alternatives["4ch"]] == ["15001"]


@pytest.mark.parametrize("series", ["Se8", "Se9"])
@pytest.mark.parametrize("cause", ["truncated", "no pixel spacing"])
def test_damage_stops_only_a_study_whose_view_it_hits(cause, series, real, volume_ml, tmp_path):
    for name, datasets in real.items():
        spoil = {"PixelSpacing": None} if (name, cause) == (series, "no pixel spacing") else {}
        save(tmp_path / name, edit(copy.deepcopy(datasets), **spoil))
    if cause == "truncated":
        file = tmp_path / series / "0007.dcm"
        file.write_bytes(file.read_bytes()[:50_000])

    if series == "Se9":
        assert measure_study(tmp_path).measurement.lav_max_ml == pytest.approx(volume_ml, rel=0.01)
    else:
        with pytest.raises(AtrioError, match=cause):
            measure_study(tmp_path)
