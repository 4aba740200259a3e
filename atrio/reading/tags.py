"""The few DICOM attributes that reading needs, alike from a file and from DICOMweb's JSON.

They are plain dictionaries: converting a pydicom Dataset's values would take longer than all the
rest of a measurement.
"""

import math
from functools import lru_cache
from typing import Any

from pydicom import Dataset
from pydicom.charset import convert_encodings, decode_bytes
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from pydicom.valuerep import TEXT_VR_DELIMS
from pydicom.values import convert_numbers

Tags = dict[str, tuple[Any, ...]]
"""Values by keyword. An empty attribute is absent, and a sequence's values are `Tags`."""

_KEYWORDS = """
    SpecificCharacterSet ImageType SOPClassUID SOPInstanceUID StudyDate StudyTime AcquisitionTime
    AccessionNumber Modality Manufacturer TimezoneOffsetFromUTC StudyDescription SeriesDescription
    PatientName PatientID IssuerOfPatientID PatientBirthDate PatientSex PatientAge PatientSize
    PatientWeight ScanningSequence SequenceVariant ScanOptions SequenceName InversionTime EchoTime
    EchoNumbers ProtocolName TriggerTime NominalInterval FrameTime CardiacNumberOfImages
    StudyInstanceUID SeriesInstanceUID SeriesNumber AcquisitionNumber InstanceNumber
    ImagePositionPatient ImageOrientationPatient TemporalPositionIdentifier SliceLocation
    NumberOfSeriesRelatedInstances SamplesPerPixel PhotometricInterpretation NumberOfFrames Rows
    Columns PixelSpacing BitsAllocated BitsStored PixelRepresentation RescaleIntercept RescaleSlope

    SharedFunctionalGroupsSequence PerFrameFunctionalGroupsSequence PixelMeasuresSequence
    PlanePositionSequence PlaneOrientationSequence PixelValueTransformationSequence
    FrameContentSequence TemporalPositionIndex FrameAcquisitionDateTime
    CardiacSynchronizationSequence NominalCardiacTriggerDelayTime RRIntervalTimeNominal
    MRImageFrameTypeSequence FrameType ComplexImageComponent AcquisitionContrast PhaseContrast
    MREchoSequence EffectiveEchoTime MRModifierSequence InversionRecovery
    MRImagingModifierSequence Tagging
    UnassignedSharedConvertedAttributesSequence UnassignedPerFrameConvertedAttributesSequence
"""
WANTED = {int(Tag(keyword)): (keyword, dictionary_VR(keyword)) for keyword in _KEYWORDS.split()}
_JSON_KEYS = {f"{tag:08X}": attribute for tag, attribute in WANTED.items()}
_BINARY_FORMATS = {"US": "H", "UL": "L", "FD": "d"}


def from_dataset(dataset: Dataset) -> Tags:
    """The wanted attributes of a dataset that has just been read."""
    tags: Tags = {}
    for tag, element in dataset.items():
        keyword, vr = WANTED.get(int(tag), ("", ""))
        if vr == "SQ":
            values = tuple(map(from_dataset, dataset[tag].value))
        elif vr and isinstance(element, RawDataElement) and element.value:
            charsets = tags.get("SpecificCharacterSet", ())
            values = _values(vr, element.value, element.is_little_endian, charsets)
        elif vr and element.value:
            values = tuple(element.value) if dataset[tag].VM > 1 else (element.value,)
        else:
            continue
        if values and values != ("",):
            tags[keyword] = values
    return tags


@lru_cache(maxsize=4096)
def _values(vr: str, raw: bytes, little_endian: bool, charsets: tuple[str, ...]) -> tuple[Any, ...]:
    if vr in _BINARY_FORMATS:
        return (convert_numbers(raw, little_endian, _BINARY_FORMATS[vr]),)
    if vr in ("LO", "SH", "PN"):
        decoded = decode_bytes(raw, convert_encodings(list(charsets)), TEXT_VR_DELIMS)
    else:
        decoded = raw.decode("latin-1")
    return tuple(value.strip(" \0") for value in decoded.split("\\"))


def from_json(dataset: dict[str, Any]) -> Tags:
    """The wanted attributes of a dataset in the DICOM JSON model."""
    tags: Tags = {}
    for key in dataset.keys() & _JSON_KEYS.keys():
        keyword, vr = _JSON_KEYS[key]
        values = dataset[key].get("Value") or ()
        if vr == "SQ":
            values = [from_json(item or {}) for item in values]
        elif vr == "PN":
            values = [_person_name(name) for name in values]
        if any(value not in (None, "") for value in values):
            tags[keyword] = tuple("" if value is None else value for value in values)
    return tags


def _person_name(name: dict[str, str] | str | None) -> str | None:
    if not isinstance(name, dict):
        return name
    groups = (name.get(group, "") for group in ("Alphabetic", "Ideographic", "Phonetic"))
    return "=".join(groups).rstrip("=")


def text(tags: Tags, keyword: str) -> str:
    return "\\".join(map(str, tags.get(keyword, ())))


def numbers(tags: Tags, keyword: str) -> tuple[float, ...]:
    """All of an attribute's values, or none unless each is a finite number."""
    try:
        # Some writers follow their locale and put a comma for the decimal point.
        values = tuple(float(str(value).replace(",", ".")) for value in tags.get(keyword, ()))
    except ValueError:
        return ()
    return values if all(map(math.isfinite, values)) else ()


def number(tags: Tags, *keywords: str) -> float | None:
    """The value of the first of these attributes that holds a number."""
    for keyword in keywords:
        if keyword in tags and (values := numbers(tags, keyword)):
            return values[0]
    return None


def count(tags: Tags, keyword: str) -> int:
    return int(number(tags, keyword) or 0)
