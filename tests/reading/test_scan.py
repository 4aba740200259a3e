import io
from pathlib import Path

import pydicom
import pydicom.data
import pytest

from atrio.reading.files import File
from atrio.reading.part10 import read_header
from atrio.reading.tags import from_dataset, from_json, numbers

SAMPLES = Path(pydicom.data.__file__).parent
NAMES = [
    *(f"test_files/MR_small{kind}" for kind in ("", "_implicit", "_bigendian", "_RLE", "_padded")),
    *("test_files/examples_overlay", "test_files/CT_small", "test_files/nested_priv_SQ"),
    *("test_files/SC_rgb_jpeg", "test_files/UN_sequence", "test_files/liver_1frame"),
    *(f"charset_files/chr{script}" for script in ("Arab", "Germ", "Greek", "H31", "X1", "X2")),
]


def scanned(content):
    return read_header(File("a", len(content), lambda: io.BytesIO(content)))[0]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_the_scan_agrees_with_pydicom_on_its_own_samples(name):
    content = (SAMPLES / f"{name}.dcm").read_bytes()
    header, dataset = scanned(content), pydicom.dcmread(io.BytesIO(content))

    assert header.syntax == dataset.file_meta.TransferSyntaxUID
    if dataset.get("Modality") == "MR":
        assert content[header.pixels_at :].startswith(dataset.PixelData)
    expected = from_dataset(pydicom.dcmread(io.BytesIO(content)))
    assert header.tags == expected
    assert header.tags.get("PatientName", ("",))[0].rstrip("=") == dataset.get("PatientName", "")


def test_json_gives_the_values_that_the_file_does(small):
    file = next((small.folder / "4ch").iterdir())
    tags, from_web = (
        scanned(file.read_bytes()).tags,
        from_json(pydicom.dcmread(file).to_json_dict()),
    )

    assert tags.keys() == from_web.keys()
    for keyword in tags:
        assert (numbers(tags, keyword) or tags[keyword]) == (
            numbers(from_web, keyword) or from_web[keyword]
        )
