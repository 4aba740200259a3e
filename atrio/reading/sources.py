"""From what the user typed to what is there."""

from collections.abc import Sequence
from pathlib import Path

from atrio.errors import AtrioError
from atrio.reading.clips import Contents
from atrio.reading.files import File, list_files
from atrio.reading.local import read_files
from atrio.reading.nifti import biobank_view, is_nifti, read_nifti


def is_url(source: str | Path) -> bool:
    return str(source).lower().startswith(("http://", "https://"))


def read_source(source: str | Path) -> Contents:
    if is_url(source):
        from atrio.reading import dicomweb  # Its HTTP libraries are slow to import.

        return dicomweb.read_url(str(source))
    return read_listed(list_files(Path(source).expanduser()))


def read_listed(files: Sequence[File]) -> Contents:
    """The DICOM cines or, where there are none, a lone NIfTI file or the UK Biobank pair."""
    contents = read_files([file for file in files if not is_nifti(file.name)])
    if contents.clips:
        return contents
    volumes = [file for file in files if is_nifti(file.name)]
    pair = [file for file in volumes if biobank_view(file.name)]
    if len({file.folder for file in pair}) > 1:
        raise AtrioError("There are NIfTI cines of several studies here. Use `atrio batch`.")
    if pair or (len(volumes) == 1 and not contents.series):
        return Contents([clip for file in pair or volumes for clip in read_nifti(file)], [], [])
    if contents.series:
        return contents
    if volumes:
        raise AtrioError("There are several NIfTI files here. Name the views with --2ch and --4ch.")
    if contents.damaged_files:
        raise AtrioError("The DICOM files are truncated or damaged. Export the study again.")
    raise AtrioError(
        "No MR images were found. Give a folder, ZIP or DICOMDIR of a cardiac MR study."
    )
