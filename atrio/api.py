"""Atrio from Python: what `atrio measure` does, as one function."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from atrio.errors import AtrioError
from atrio.inference import Models, choose_views, propose
from atrio.measurement import measure, reference_for
from atrio.measurement.reference import ReferenceTable
from atrio.reading import open_views
from atrio.results import Measurement, Method, Proposal, Reference
from atrio.study import BodySize, Caution, Cine, Study, View


@dataclass(frozen=True)
class MeasuredStudy:
    """The model's reading of a study, which no clinician has checked."""

    study: Study
    proposal: Proposal
    measurement: Measurement
    reference: Reference | None

    @property
    def warnings(self) -> tuple[Caution, ...]:
        return self.proposal.warnings + self.measurement.warnings


def measure_study(
    source: str | Path | None = None,
    *,
    two_chamber: str | Path | None = None,
    four_chamber: str | Path | None = None,
    height_cm: float | None = None,
    weight_kg: float | None = None,
    method: Method | None = None,
    reference_table: ReferenceTable | None = None,
    models: Models | None = None,
) -> MeasuredStudy:
    """Measure a folder, ZIP, DICOMDIR or DICOMweb study URL, or raise `AtrioError`.

    A view is named as on the command line. Height and weight each replace the images' own.
    """
    models = models or _shipped_models()
    names = {View.TWO_CHAMBER: two_chamber, View.FOUR_CHAMBER: four_chamber}
    named = {view: str(name) for view, name in names.items() if name is not None}
    study, chosen = open_views(source, named, pick=partial(best_cine, models))
    body = with_entered(study.info.body, height_cm, weight_kg)
    return measure_opened(study, chosen, body, method or Method(), reference_table, models)


def measure_opened(
    study: Study,
    chosen: Mapping[View, Cine],
    body: BodySize,
    method: Method,
    reference_table: ReferenceTable | None,
    models: Models,
) -> MeasuredStudy:
    proposal = propose(study, models, chosen=chosen, body=body, method=method)
    measurement = measure(proposal.delineation)
    if measurement.lav_max_ml is None:
        raise AtrioError(" ".join(each.message for each in measurement.warnings if each.view))
    reference = reference_for(study.info.patient, measurement.lavi_max_ml_m2, reference_table)
    return MeasuredStudy(study, proposal, measurement, reference)


def best_cine(models: Models, study: Study, view: View) -> Cine:
    """Choose among the cines that one name fits."""
    if cines := choose_views(study, models).get(view):
        return cines[0]
    keys = ", ".join(cine.key for cine in study.cines)
    raise AtrioError(
        f"Several cines are named as the {view}, and none looks like that view. To measure one "
        f"anyway, give its key to --{view}: {keys}."
    )


def with_entered(body: BodySize, height_cm: float | None, weight_kg: float | None) -> BodySize:
    if height_cm is not None:
        body = replace(body, height_cm=height_cm, height_source="entered")
    if weight_kg is not None:
        body = replace(body, weight_kg=weight_kg, weight_source="entered")
    return body


@cache
def _shipped_models() -> Models:
    return Models.load()
