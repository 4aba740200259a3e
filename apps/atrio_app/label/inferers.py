"""The four steps of the measurement, each able to start from a correction to an earlier one."""

from collections.abc import Callable
from dataclasses import replace
from tempfile import NamedTemporaryFile
from typing import Any

from monailabel.interfaces.tasks.infer_v2 import InferTask, InferType
from pydantic import Field, ValidationError
from pydantic_core import to_json, to_jsonable_python

from atrio.errors import AtrioError
from atrio.geometry.outline import Outline, Point
from atrio.measurement import measure
from atrio.results import Delineation, Measurement, Proposal
from atrio.study import View
from atrio_app.analysis import jobs
from atrio_app.analysis.process import Worker
from atrio_app.api.bodies import Body
from atrio_app.cases.review import edited, paired_from
from atrio_app.wording import explain

Json = dict[str, Any]
Report = Callable[[Delineation, Measurement], Json]


class Corrections(Body):
    cines: dict[View, str] = Field(default_factory=dict)
    end_systole: dict[View, str] = Field(default_factory=dict)
    outlines: dict[View, dict[str, Outline]] = Field(default_factory=dict)
    length_end: dict[View, Point] = Field(default_factory=dict)
    height_cm: float | None = None
    weight_kg: float | None = None


class Inferer(InferTask):  # type: ignore[misc]
    def __init__(self, worker: Worker, kind: InferType, description: str, report: Report) -> None:
        super().__init__(kind, ["left atrium"], 2, description)
        self._worker, self._report = worker, report

    def is_valid(self) -> bool:
        return True

    def __call__(self, request: Json) -> tuple[str, Json]:
        study_instance_uid = request["image"].rpartition("/")[2]
        params = {key: value for key, value in request.items() if key not in _MONAI_KEYS}
        try:
            corrections = Corrections.model_validate(params)
        except ValidationError as error:
            raise AtrioError(f"params: {explain(error.errors())}") from error
        headers, proposal = self._worker.run(jobs.propose, study_instance_uid, corrections.cines)
        delineation = edited(_corrected(proposal, corrections), headers)
        measurement = measure(delineation)
        result = self._report(delineation, measurement) | {
            "warnings": [*proposal.warnings, *measurement.warnings],
            "confidence": proposal.confidence,
            "model_version": proposal.model_version,
        }
        # MONAI Label deletes the label file once it has sent it.
        with NamedTemporaryFile(prefix="delineation-", suffix=".json", delete=False) as label:
            label.write(to_json(delineation))
        return label.name, to_jsonable_python(result)


_MONAI_KEYS = ("model", "image", "description", "client_id", "device")


def inferers(worker: Worker) -> dict[str, Inferer]:
    steps = {
        "es_frame": (InferType.CLASSIFICATION, "The 2ch and 4ch, and their end-systole", _es_frame),
        "segmentation": (InferType.SEGMENTATION, "The atrium's outline on every frame", _outlines),
        "landmarks": (InferType.DETECTION, "The mitral hinges and the atrial length", _landmarks),
        "lavi": (InferType.OTHERS, "The whole chain, to the indexed volume", _lavi),
    }
    return {name: Inferer(worker, *step) for name, step in steps.items()}


def _corrected(proposal: Proposal, corrections: Corrections) -> Delineation:
    tracings = {
        view: replace(
            tracing,
            end_systole=corrections.end_systole.get(view, tracing.end_systole),
            outlines=tracing.outlines | corrections.outlines.get(view, {}),
        )
        for view, tracing in proposal.delineation.tracings.items()
    }
    if corrections.end_systole.keys() == {View.FOUR_CHAMBER}:
        tracings = paired_from(tracings, View.FOUR_CHAMBER)
    for view, point in corrections.length_end.items():
        tracings[view] = replace(tracings[view], length_end=point)
    entered = corrections.model_dump(include={"height_cm", "weight_kg"}, exclude_none=True)
    body = replace(proposal.delineation.body, **entered)
    return replace(proposal.delineation, tracings=tracings, body=body)


def _es_frame(delineation: Delineation, _: Measurement) -> Json:
    views = {
        view: {
            "cine_key": tracing.cine.key,
            "end_systole": tracing.end_systole,
            "es_frame": tracing.es_frame,
            "valve_open": tracing.valve_open,
        }
        for view, tracing in delineation.tracings.items()
    }
    return {"views": views}


def _outlines(delineation: Delineation, measurement: Measurement) -> Json:
    result = _es_frame(delineation, measurement)
    for view, tracing in delineation.tracings.items():
        result["views"][view]["outlines"] = tracing.outlines
    return result


def _landmarks(delineation: Delineation, measurement: Measurement) -> Json:
    result = _outlines(delineation, measurement)
    for view, tracing in delineation.tracings.items():
        outline, measured = tracing.es_outline, measurement.views.get(view)
        result["views"][view] |= {
            "hinges": outline and outline.hinges,
            "length_line": measured and measured.length_line,
        }
    return result


def _lavi(delineation: Delineation, measurement: Measurement) -> Json:
    return _landmarks(delineation, measurement) | {
        "lav_max_ml": measurement.lav_max_ml,
        "bsa_m2": measurement.bsa_m2,
        "lavi_max_ml_m2": measurement.lavi_max_ml_m2,
        "measurement": measurement,
        "delineation": delineation,
    }
