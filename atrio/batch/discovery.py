"""Divide a tree into jobs, from a few headers in each folder.

A job is usually one study. Its worker reads every header, and tells apart any others in it.
"""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from atrio.batch.job import Job
from atrio.errors import AtrioError
from atrio.reading.elements import Stretches
from atrio.reading.files import File, is_litter, is_other_archive, is_zip, list_files
from atrio.reading.groups import group_by
from atrio.reading.limits import MAX_FOLDER_DEPTH
from atrio.reading.local import read_images
from atrio.reading.nifti import biobank_view
from atrio.reading.part10 import read_header
from atrio.reading.tags import Tags, text

_SAMPLES = 3


@dataclass(frozen=True)
class _Found:
    job: Job
    study: tuple[str, str] | None = None
    """The Study Instance UID and Patient ID that its sampled files share."""
    series: frozenset[str] = frozenset()


def jobs_in_tree(root: Path, skip: Collection[Path] = ()) -> list[Job]:
    if not (root.is_dir() or (root.is_file() and is_zip(root.name))):
        raise AtrioError(f"There is no folder or ZIP at {root}.")
    root = root.resolve()
    tree = _Tree(root, {path.resolve() for path in skip})
    jobs = [found.job for found in (tree.walk(root) if root.is_dir() else tree.sample(root))]
    if all(job.name != root.name for job in jobs):
        jobs = [replace(job, name=root.name) if job.name == "." else job for job in jobs]
    paths = [PurePosixPath(job.name) for job in jobs]
    branches = {branch for path in paths for branch in (path, *path.parents[:-1])}
    uses = Counter(_stem(branch.name) for branch in branches)
    return [
        replace(job, aliases=tuple(name for name in map(_stem, path.parts) if uses[name] == 1))
        for job, path in zip(jobs, paths, strict=True)
    ]


def _stem(name: str) -> str:
    return name[:-4] if is_zip(name) else name


class _Tree:
    def __init__(self, root: Path, skip: set[Path]) -> None:
        self._root = root
        self._skip = skip

    def walk(self, folder: Path, above: tuple[Path, ...] = ()) -> list[_Found]:
        real = folder.resolve()
        if real in self._skip or real in above:
            return []
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            return [self._found(folder, "")]  # Its worker will report why.
        if len(above) > MAX_FOLDER_DEPTH:
            raise AtrioError(f"Folders are nested deeper than the limit of {MAX_FOLDER_DEPTH}.")
        found = self.sample(folder)
        empty, packed = [], []
        for entry in entries:
            if entry.name.startswith(".") or is_litter(entry.name):
                continue
            if entry.is_dir():
                found += (below := self.walk(Path(entry), (*above, real)))
                if not (below or Path(entry).resolve() in self._skip):
                    empty.append(Path(entry))
            elif is_zip(entry.name):
                found += self.sample(Path(entry))
            elif is_other_archive(entry.name):
                packed.append(self._found(Path(entry), ""))
        found = self._joined(found, self._name(folder))
        if all(each.job.name != self._name(folder) for each in found):
            found += packed  # Beside a study's own images, it is no further study.
        if above or all(each.job.name == "." for each in found):
            return found
        # A top folder without images is a subject who would otherwise go missing unremarked.
        return found + [self._found(path, "") for path in empty]

    def sample(self, path: Path) -> list[_Found]:
        """The job that a ZIP, or a folder's own files, make: one or none."""
        try:
            files = [f for f in list_files(path, descend=False) if f.name.upper() != "DICOMDIR"]
            headers = _sampled_headers(files)
            pair = [file for file in files if biobank_view(file.name)]
            if not (headers or pair or path.is_file() or read_images(files)[1]):
                return []
            stats = [path.stat()] if path.is_file() else [(path / f.name).stat() for f in files]
        except (AtrioError, OSError):
            return [self._found(path, "")]
        # Another cohort's files may have the same names, sizes and times.
        whose = [text(tags, "SOPInstanceUID") for tags in headers] or str(path)
        version = _digest([whose, *((stat.st_size, stat.st_mtime_ns) for stat in stats)])
        studies = {(text(tags, "StudyInstanceUID"), text(tags, "PatientID")) for tags in headers}
        series = frozenset(text(tags, "SeriesInstanceUID") for tags in headers)
        study = studies.pop() if len(studies) == 1 and "StudyInstanceUID" in headers[0] else None
        return [replace(self._found(path, version), study=study, series=series)]

    def _found(self, path: Path, version: str) -> _Found:
        return _Found(Job(self._name(path), str(self._root), (self._name(path),), version))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._root).as_posix()

    def _joined(self, found: Sequence[_Found], folder: str) -> list[_Found]:
        """Join the series of one study, which lie in separate folders; but not copies of it."""
        groups = []
        for group in group_by(found, lambda each: each.study or each.job.name):
            groups += [[each] for each in group] if _has_copies(group) else [group]
        return [
            _merged(group, folder if len(groups) == 1 else group[0].job.name)
            if len(group) > 1
            else group[0]
            for group in groups
        ]


def _has_copies(group: Sequence[_Found]) -> bool:
    series = [each.series for each in group]
    if len(group) == 1 or len(frozenset().union(*series)) == sum(map(len, series)) == len(group):
        return False  # A folder for each series, which is usual, needs no more reading.
    seen: set[str] = set()
    for each in group:
        instances = {text(tags, "SOPInstanceUID") for tags in _headers(each.job.files())}
        if 2 * len(instances & seen) > min(len(instances), len(seen)):
            return True
        seen |= instances
    return False


def _merged(group: Sequence[_Found], name: str) -> _Found:
    job = replace(
        group[0].job,
        name=name,
        parts=tuple(part for each in group for part in each.job.parts),
        version=_digest([each.job.version for each in group]),
    )
    return _Found(job, group[0].study, frozenset().union(*(each.series for each in group)))


def _sampled_headers(files: Sequence[File]) -> list[Tags]:
    """The first DICOM header in each of a few stretches of the files."""
    stretch = -(-len(files) // _SAMPLES) or 1
    stretches = (files[start : start + stretch] for start in range(0, len(files), stretch))
    return [tags for some in stretches if (tags := next(_headers(some), None))]


def _headers(files: Sequence[File]) -> Iterator[Tags]:
    seen: Stretches = {}
    for file in files:
        try:
            reading = read_header(file, seen)
        except AtrioError:
            continue
        if reading and "Modality" in reading[0].tags:
            yield reading[0].tags


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode(errors="replace")).hexdigest()[:16]
