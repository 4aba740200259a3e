"""The pixels and headers of a DICOM cine, fetched when asked for."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from atrio.arrays import Floats
from atrio.errors import AtrioError
from atrio.reading import part10
from atrio.reading.files import DamagedFileError
from atrio.reading.groups import group_by
from atrio.reading.images import Image
from atrio.reading.tags import count, number, text

_COPY_TOLERANCE = 0.03
"""Lossy compression changes a copy by less than this share of its contrast, on average."""


class DicomFrames:
    def __init__(self, phases: Sequence[Sequence[Image]], label: str, damaged: bool) -> None:
        self._phases = phases
        self._label = label
        self._damaged = damaged

    def pixels(self, frames: Sequence[int]) -> Floats:
        """A damaged cine shows some frames, so that its view can be told, but never all."""
        try:
            everything = len(set(frames)) == len(self._phases)
            if everything and self._damaged:
                raise DamagedFileError(part10.TRUNCATED)
            phases = [self._phases[frame][: None if everything else 1] for frame in frames]
            decoded = _decode([image for phase in phases for image in phase])
        except DamagedFileError as error:
            raise DamagedFileError(
                f"Atrio cannot read {self._label}: {error}. Export the study again."
            ) from error
        for first, *copies in phases:
            for copy in copies:
                original = decoded[first].astype(np.float32)
                if np.abs(decoded[copy] - original).mean() > _COPY_TOLERANCE * np.ptp(original):
                    raise AtrioError(
                        f"Different images in {self._label} share one plane and one trigger time, "
                        "and nothing tells them apart. Export each acquisition by itself."
                    )
        tags = self._phases[0][0].tags
        shape = (len(phases), count(tags, "Rows"), count(tags, "Columns"))
        return np.array([decoded[phase[0]] for phase in phases], np.float32).reshape(shape)

    def datasets(self) -> list[Dataset]:
        images = [phase[0] for phase in self._phases]
        instances = {image.location: image for image in images}
        datasets = images[0].store.datasets(list(instances.values()))
        headers = dict(zip(instances, datasets, strict=True))
        return [headers[image.location] for image in images]


def _decode(images: Sequence[Image]) -> dict[Image, NDArray[Any]]:
    instances = group_by(images, lambda image: image.location)
    files = images[0].store.pixels([frames[0] for frames in instances]) if images else []
    decoded: dict[Image, NDArray[Any]] = {}
    for frames, file in zip(instances, files, strict=True):
        stored = part10.decode(file, [(image.frame_number or 1) - 1 for image in frames])
        decoded.update(zip(frames, map(_signal, frames, stored), strict=True))
    return decoded


def _signal(image: Image, stored: NDArray[Any]) -> NDArray[Any]:
    tags = image.tags
    if stored.shape != (count(tags, "Rows"), count(tags, "Columns")):
        raise DamagedFileError("an image's size disagrees with its header")
    slope, intercept = number(tags, "RescaleSlope") or 1.0, number(tags, "RescaleIntercept") or 0.0
    if text(tags, "PhotometricInterpretation") == "MONOCHROME1":
        # One ceiling for every frame, or brightness would flicker through the cine.
        signed = count(tags, "PixelRepresentation")
        stored = (-1 if signed else 2 ** count(tags, "BitsStored") - 1) - stored.astype(np.float32)
    return stored if (slope, intercept) == (1, 0) else stored.astype(np.float32) * slope + intercept
