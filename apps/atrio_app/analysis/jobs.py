"""What runs in a worker process. Each job takes the settings first, and returns plain values."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

from atrio import inference
from atrio.errors import AtrioError
from atrio.reading import open_dicomweb
from atrio.reading.scans import open_dicomweb_scans
from atrio.reading.tags import from_dataset, number, text
from atrio.results import Proposal, Tracing
from atrio.study import Caution, Cine, Study, View
from atrio.volumes import Scan, ScanKind, ScanStudy, VolumeProposal
from atrio_app.analysis.archive import (
    CachedStudy,
    PixelCache,
    archive_client,
    images_digest,
    patient_ids,
)
from atrio_app.cases.masks import scan_named
from atrio_app.cases.outlines.editing import cine_named
from atrio_app.cases.values import TWO_PATIENTS, Headers, Retraced, Task
from atrio_app.settings import AnalysisSettings, Settings

if TYPE_CHECKING:
    from atrio.inference.volume import VolumeModels

NO_SCAN = "The study has no scan of this kind."
_CACHE_S = 600
_CHEST = {"HEART", "CARDIAC", "CHEST", "THORAX"}
_GATING = ("TriggerTime", "NominalInterval")


def model_version(settings: Settings) -> str:
    return _models(settings.analysis).version


def volume_model_version(settings: Settings) -> str:
    return _volume_models(settings.analysis).version


def read_headers(settings: Settings, study_instance_uid: str, task: Task) -> tuple[Headers, str]:
    """With the digest of the study's images, taken first so that a late image changes the next."""
    with archive_client(settings.dicomweb) as client:
        if len(patient_ids(client, study_instance_uid)) > 1:
            raise AtrioError(TWO_PATIENTS)
        digest = images_digest(client, study_instance_uid)
        if task is Task.BIPLANE:
            return _headers(open_dicomweb(client, study_instance_uid)), digest
        return _scan_headers(open_dicomweb_scans(client, study_instance_uid), task), digest


def segment(
    settings: Settings, study_instance_uid: str, task: Task, scan_key: str | None = None
) -> tuple[Headers, VolumeProposal]:
    from atrio.inference.volume.proposal import propose_volume  # SciPy, which cines do without

    with opened_scans(settings, study_instance_uid) as study:
        headers = _scan_headers(study, task)
        return headers, propose_volume(
            study,
            _volume_models(settings.analysis),
            kind=ScanKind(task),
            scan=scan_named(headers, scan_key) if scan_key else None,
            bsa_formula=settings.method.bsa_formula,
        )


def propose(
    settings: Settings, study_instance_uid: str, chosen: dict[View, str] | None = None
) -> tuple[Headers, Proposal]:
    """With the headers that the proposal belongs to. `chosen` names cines by their keys."""
    with opened(settings, study_instance_uid) as study:
        headers = _headers(study)
        cines = {view: cine_named(headers, key) for view, key in (chosen or {}).items()}
        models = _models(settings.analysis)
        return headers, inference.propose(study, models, chosen=cines, method=settings.method)


def retrace(settings: Settings, study_instance_uid: str, view: View, cine: Cine) -> Retraced:
    with opened(settings, study_instance_uid) as study:
        pixels = study.pixels(cine)
    try:
        models = _models(settings.analysis)
        traced = inference.trace(cine, pixels, view, models)
    except AtrioError as error:
        return untraced(view, cine, error)
    return Retraced(traced.tracing, tuple(traced.warnings), models.version)


def untraced(view: View, cine: Cine, why: AtrioError) -> Retraced:
    """A tracing for the reviewer to draw on."""
    caution = Caution("not-traced", f"The model could not outline the {view}: {why}", view)
    return Retraced(Tracing(cine, cine.frames[0].key), (caution,), None)


@contextmanager
def opened(settings: Settings, study_instance_uid: str) -> Iterator[Study]:
    with archive_client(settings.dicomweb) as client:
        study = open_dicomweb(client, study_instance_uid)
        yield CachedStudy(study, _pixel_cache(settings.analysis.cache_mb))


@contextmanager
def opened_scans(settings: Settings, study_instance_uid: str) -> Iterator[ScanStudy]:
    with archive_client(settings.dicomweb) as client:
        yield open_dicomweb_scans(client, study_instance_uid)


def _scan_headers(study: ScanStudy, task: Task) -> Headers:
    scans = tuple(scan for scan in study.scans if scan.kind == task.value)
    if not scans:
        raise AtrioError(" ".join([NO_SCAN, *(caution.message for caution in study.cautions)]))
    heart = task is Task.VOLUME and any(_is_of_the_heart(study, scan) for scan in scans)
    return Headers(study.info, (), tuple(study.cautions), scans, heart)


def _is_of_the_heart(study: ScanStudy, scan: Scan) -> bool:
    try:
        header = study.header(scan)
    except AtrioError:  # It is damaged, and may have been.
        return True
    tags = from_dataset(header)
    return (
        text(tags, "BodyPartExamined").upper() in _CHEST
        or any(number(tags, keyword) for keyword in _GATING)
        or header.get("CardiacSynchronizationTechnique") not in (None, "", "NONE")
    )


def _headers(study: Study) -> Headers:
    return Headers(study.info, tuple(study.cines), tuple(study.cautions))


@cache
def _models(settings: AnalysisSettings) -> inference.Models:
    return inference.Models.load(settings.models_folder, threads=settings.threads)


@cache
def _volume_models(settings: AnalysisSettings) -> "VolumeModels":
    from atrio.inference.volume import VolumeModels

    return VolumeModels.load(settings.models_folder, threads=settings.threads)


@cache
def _pixel_cache(size_mb: int) -> PixelCache:
    return PixelCache(size_mb * 2**20, _CACHE_S, getsizeof=lambda pixels: pixels.nbytes)
