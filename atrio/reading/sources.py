"""From what the user typed to what is there."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from atrio.errors import AtrioError
from atrio.reading.cines import sort_into_cines
from atrio.reading.clips import Contents
from atrio.reading.files import File, is_other_archive, list_files
from atrio.reading.groups import group_by
from atrio.reading.local import read_images
from atrio.reading.nifti import biobank_view, is_nifti, read_nifti


def is_url(source: str | Path) -> bool:
    return str(source).lower().startswith(("http://", "https://"))


def read_source(source: str | Path) -> Contents:
    if is_url(source):
        from atrio.reading import dicomweb  # Its HTTP libraries are slow to import.

        return dicomweb.read_study(*dicomweb.study_at(str(source)))
    return read_listed(list_files(Path(source).expanduser()))


def read_listed(files: Sequence[File]) -> Contents:
    """The DICOM cines or, where there are none, a lone NIfTI file or the UK Biobank pair."""
    return _or_nifti(sort_into_cines(*read_images(files)), files)


def read_each_study(files: Sequence[File]) -> dict[str, Callable[[], Contents]]:
    """A reader for each study among the files, by its UID or the folder of its NIfTI pair."""
    images, damaged_folders = read_images(files)
    sizes = Counter(image.study_uid for image in images)
    # An image that is a study by itself has been through an anonymiser; those stay together.
    studies = group_by(images, lambda image: sizes[image.study_uid] > 1 and image.study_uid)
    if len(studies) > 1:
        return {
            study[0].study_uid: partial(sort_into_cines, study, damaged_folders)
            for study in studies
        }
    pairs = group_by((file for file in files if biobank_view(file.name)), lambda file: file.folder)
    if len(pairs) > 1:
        return {pair[0].folder: partial(read_listed, pair) for pair in pairs}
    return {"": lambda: _or_nifti(sort_into_cines(images, damaged_folders), files)}


def _or_nifti(contents: Contents, files: Sequence[File]) -> Contents:
    if contents.clips:
        return contents
    volumes = [file for file in files if is_nifti(file.name)]
    pair = [file for file in volumes if biobank_view(file.name)]
    if len({file.folder for file in pair}) > 1:
        raise AtrioError("There are NIfTI cines of several studies here. Use `atrio batch`.")
    if pair or (len(volumes) == 1 and not contents.series):
        return Contents([clip for file in pair or volumes for clip in read_nifti(file)], [], [])
    if contents.series and len(files) == 1 and not any(item.code for item in contents.left_out):
        raise AtrioError("That file holds no cine. Give the folder of the whole study.")
    if contents.series:
        return contents
    if volumes:
        raise AtrioError("There are several NIfTI files here. Name the views with --2ch and --4ch.")
    raise no_images(files, damaged=bool(contents.damaged_files))


def no_images(files: Sequence[File], *, damaged: bool) -> AtrioError:
    if damaged:
        return AtrioError("The DICOM files are truncated or damaged. Export the study again.")
    if any(is_other_archive(file.name) for file in files):
        return AtrioError(
            "No MR images were found. Unpack the archive first: Atrio reads only ZIP."
        )
    return AtrioError(
        "No MR images were found. Give a NIfTI file (.nii or .nii.gz), or a folder, ZIP or "
        "DICOMDIR of a cardiac MR study."
    )
