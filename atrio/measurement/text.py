"""A measured study as the few lines that `atrio measure` prints."""

import textwrap
from collections.abc import Iterator

from atrio.results import AtrialFunction, Measurement, Proposal, Reference

_Lines = Iterator[tuple[str, str]]
_LABEL_WIDTH = 12


def describe(proposal: Proposal, measurement: Measurement, reference: Reference | None) -> str:
    lines = [
        *_size(proposal, measurement, reference),
        *(_function(measurement.function) if measurement.function else ()),
        *_views(proposal, measurement),
        ("Confidence", f"{proposal.confidence:.2f} (model {proposal.model_version})"),
        *(("Warning", each.message) for each in (*proposal.warnings, *measurement.warnings)),
    ]
    wrapped = (
        textwrap.fill(
            text,
            width=100,
            initial_indent=label.ljust(_LABEL_WIDTH),
            subsequent_indent=" " * _LABEL_WIDTH,
        )
        for label, text in lines
    )
    return "\n".join([*wrapped, "", "Proposed by a model and not reviewed. For research use."])


def _size(proposal: Proposal, measurement: Measurement, reference: Reference | None) -> _Lines:
    body, method = proposal.delineation.body, proposal.delineation.method
    how = f"biplane area-length; {method.length_rule} {method.length_construction} length"
    yield "LAVmax", f"{measurement.lav_max_ml:.1f} mL ({how})"
    if measurement.lavi_max_ml_m2 is None:
        yield "LAVImax", "not available"
        return
    grade = f", {reference.grade} enlargement" if reference and reference.grade else ""
    yield "LAVImax", f"{measurement.lavi_max_ml_m2:.1f} mL/m²{grade}"
    if reference:
        limits = f"{reference.low_ml_m2:g} to {reference.high_ml_m2:g} mL/m² for this sex and age"
        yield "Reference", f"{limits}. {reference.population}; {reference.source}."
    formula = method.bsa_formula.replace("-", " ").title()
    given = f"{body.height_cm:g} cm, {body.weight_kg:g} kg"
    yield "BSA", f"{measurement.bsa_m2:.2f} m² ({formula}; {given})"


def _function(function: AtrialFunction) -> _Lines:
    yield "LAVmin", f"{function.lav_min_ml:.1f} mL"
    pre_a_ml = function.lav_pre_a_ml
    yield "LAVpreA", "no separate atrial kick seen" if pre_a_ml is None else f"{pre_a_ml:.1f} mL"
    emptying = _percentages(
        total=function.total_emptying_percent,
        passive=function.passive_emptying_percent,
        active=function.active_emptying_percent,
    )
    strain = _percentages(
        reservoir=function.reservoir_strain_percent,
        conduit=function.conduit_strain_percent,
        booster=function.booster_strain_percent,
    )
    yield from [("Emptying", emptying), ("Strain", strain)]


def _percentages(**figures: float | None) -> str:
    return ", ".join(f"{name} {value:.0f}%" for name, value in figures.items() if value is not None)


def _views(proposal: Proposal, measurement: Measurement) -> _Lines:
    for view, measured in measurement.views.items():
        tracing = proposal.delineation.tracings[view]
        cine = tracing.cine
        where = f"frame {tracing.es_frame + 1} of {len(cine.frames)}"
        if cine.series_number is not None:
            where += f", series {cine.series_number}"
        if cine.description:
            where += f" {cine.description!r}"  # Quoted, so that no control code reaches a terminal.
        yield view, f"{measured.area_cm2:.1f} cm², {measured.length_cm:.1f} cm at {where}"
        if others := proposal.alternatives.get(view):
            yield "", f"Also shown by {', '.join(others)}; choose one with --{view}."
