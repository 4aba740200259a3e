"""Pick the wanted attributes out of an encoded data set, and step over the rest.

pydicom builds an object for every element and item that it passes, even with `specific_tags`. On a
study's headers that takes longer than the whole measurement, so it reads only what leaves Atrio.
"""

from struct import Struct

from pydicom.valuerep import EXPLICIT_VR_LENGTH_16, EXPLICIT_VR_LENGTH_32

from atrio.reading.limits import MAX_SEQUENCE_DEPTH
from atrio.reading.tags import WANTED, Tags, decoded

PIXEL_DATA = 0x7FE00010
UNDEFINED_LENGTH = 0xFFFFFFFF

_SHORT_VRS = {vr.value.encode() for vr in EXPLICIT_VR_LENGTH_16}
_LONG_VRS = {vr.value.encode() for vr in EXPLICIT_VR_LENGTH_32}
_VRS = _SHORT_VRS | _LONG_VRS
_DELIMITERS = 0xFFFE
_ITEM = 0xE000
_AFTER_PIXELS = 0x7FE10000
_CUTS = (
    *(0x00080034, 0x00081100, 0x00100000, 0x00181060, 0x00181061, 0x00190000),
    *(0x00200000, 0x00200012, 0x00280000, 0x00280106, 0x00290000, PIXEL_DATA),
)
"""Tags that part what a series' images share from their own UIDs, times, places and windows."""
_LONGEST_STRETCH = 1 << 16
_FORMATS = {True: (Struct("<HH2sH"), Struct("<L")), False: (Struct(">HH2sH"), Struct(">L"))}

Stretches = dict[tuple[object, ...], tuple[bytes, Tags]]
"""By its end and its encoding, the bytes that a stretch of header last had, and what they held."""


class ElementReader:
    """Reads as far as the bytes make sense, so that a truncated file still shows its series."""

    def __init__(self, data: bytes, at: int, *, little_endian: bool = True) -> None:
        self.at = at
        self.pixels: tuple[int, int] | None = None
        """Where the value of Pixel Data starts, and its length, once that is reached."""
        self._data = data
        self._stopped_at_a_cut = False
        self._little_endian = little_endian
        self._head, self._length = (form.unpack_from for form in _FORMATS[little_endian])

    def is_implicit(self) -> bool:
        """Judged from the next element, since files that were edited often declare it wrongly."""
        return self._data[self.at + 4 : self.at + 6] not in _VRS

    def header(self, implicit: bool, seen: Stretches) -> Tags:
        """The data set up to its pixels. Stretches that repeat those `seen` are not read again."""
        tags: Tags = {}
        for before in _CUTS:
            start, charsets = self.at, tags.get("SpecificCharacterSet", ())
            key = before, implicit, self._little_endian, charsets
            if (known := seen.get(key)) and self._data.startswith(known[0], start):
                self.at += len(known[0])
                tags |= known[1]
                continue
            found = self.data_set(implicit, before=before, charsets=charsets)
            tags |= found
            if not self._stopped_at_a_cut:
                return tags
            if self.at - start <= _LONGEST_STRETCH:
                seen[key] = self._data[start : self.at], found
        charsets = tags.get("SpecificCharacterSet", ())
        return tags | self.data_set(implicit, before=_AFTER_PIXELS, charsets=charsets)

    def data_set(
        self,
        implicit: bool,
        *,
        before: int,
        charsets: tuple[str, ...] = (),
        end: int = UNDEFINED_LENGTH,
        depth: int = 0,
    ) -> Tags:
        """The attributes from here to the first tag that is not below `before`."""
        data, head, at, end = self._data, self._head, self.at, min(end, len(self._data))
        tags: Tags = {}
        tag = 0
        while at + 8 <= end:
            group, element, vr, length = head(data, at)
            tag = group << 16 | element
            if tag >= before or (tag == 0 and vr == b"\0\0"):
                at += 8 if group == _DELIMITERS else 0
                break
            if not implicit and vr in _SHORT_VRS:
                at += 8
            else:
                at += 12 if not implicit and vr in _LONG_VRS else 8
                if at > end:
                    break
                (length,) = self._length(data, at - 4)
            if tag == PIXEL_DATA and not depth:
                self.pixels = at, length
                break
            wanted = WANTED.get(tag)
            if length == UNDEFINED_LENGTH or (wanted and wanted[1] == "SQ"):
                self.at = at
                items = self._items(implicit or vr == b"UN", length, depth + 1)
                if wanted and wanted[1] == "SQ" and items:
                    tags[wanted[0]] = items
                at = self.at
                continue
            if wanted and length and at + length <= end:
                charsets = tags.get("SpecificCharacterSet", charsets)
                if values := decoded(
                    wanted[1], data[at : at + length], self._little_endian, charsets
                ):
                    tags[wanted[0]] = values
            at += length
        self.at, self._stopped_at_a_cut = at, before <= tag < _AFTER_PIXELS
        return tags

    def _items(self, implicit: bool, length: int, depth: int) -> tuple[Tags, ...]:
        if depth > MAX_SEQUENCE_DEPTH:
            self.at = len(self._data)
        end = min(self.at + length, len(self._data))
        items = []
        while self.at + 8 <= end:
            group, element, _, _ = self._head(self._data, self.at)
            (item_length,) = self._length(self._data, self.at + 4)
            self.at += 8
            if (group, element) != (_DELIMITERS, _ITEM):
                break
            item_end = min(self.at + item_length, end)
            items.append(
                self.data_set(implicit, before=_DELIMITERS << 16, end=item_end, depth=depth)
            )
            if item_length != UNDEFINED_LENGTH:
                self.at = item_end
        if length != UNDEFINED_LENGTH:
            self.at = end
        return tuple(items)
