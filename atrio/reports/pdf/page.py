"""The report's sections, from the top of the page to its foot."""

import io
import math
from typing import Any

from PIL.Image import Image as Picture
from reportlab.lib.pagesizes import A4
from reportlab.lib.units import mm
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Flowable, Image, Spacer

from atrio.reports import figures, wording
from atrio.reports.overlay import caption, draw_views
from atrio.reports.pdf import charts, style
from atrio.reports.pdf.style import every_cell, grid, panel, text
from atrio.results import SignedResult, Status
from atrio.study import Study, View

_TITLE = "Left atrial volume"
_MARGIN = 15 * mm
_WIDTH = A4[0] - 2 * _MARGIN
_FOOT = 12 * mm
_PICTURE = 62 * mm
_PICTURE_PIXELS = 640
_GAP = 3 * mm
_ABSENT = "Not recorded"
_SEXES = {"F": "Female", "M": "Male", "O": "Other"}


def pdf_report(signed: SignedResult, study: Study) -> bytes:
    """One A4 page, shrunk if it has much to say. A withdrawal's has no picture and no figure."""
    sections = [_title(signed), _patient(signed), _notice(signed)]
    if signed.status is not Status.WITHDRAWN:
        sections += [_result(signed, study), _comparison(signed), _warnings(signed)]
        sections += [_function(signed), _method(signed)]
    story = [part for section in sections if section for part in (*section, Spacer(0, 4 * mm))]

    file = io.BytesIO()
    canvas = Canvas(file, A4, invariant=True, initialFontName=style.REGULAR, lang="en")
    canvas.setTitle(_TITLE)
    canvas.setAuthor("Atrio")
    _fill(canvas, story, 2 * _FOOT, A4[1] - 3 * _FOOT)
    _fill(canvas, _signature(signed), 0, 2 * _FOOT)
    canvas.save()
    return file.getvalue()


def _fill(canvas: Canvas, story: list[Flowable], bottom: float, height: float) -> None:
    # Not KeepInFrame: as it shrinks, it measures tables at one width and draws them at another.
    content = grid([[story]], [1])
    _, needed = content.wrapOn(canvas, _WIDTH, math.inf)
    scale = min(1, height / needed)
    canvas.saveState()
    canvas.translate(A4[0] / 2, bottom + height)
    canvas.scale(scale, scale)
    content.drawOn(canvas, -_WIDTH / 2, -needed)
    canvas.restoreState()


def _title(signed: SignedResult) -> list[Flowable]:
    emphasis = style.STATUS if signed.status is Status.FINAL else style.ALERT_STATUS
    left = [text(_TITLE, style.TITLE), text(f"Cardiac MR · {figures.RESEARCH_USE}", style.SMALL)]
    right = [
        text(wording.STATUS_NAMES[signed.status], emphasis),
        text(f"Version {signed.version}", style.SMALL_RIGHT),
    ]
    return [grid([[left, right]], [3, 1], every_cell("VALIGN", "BOTTOM"))]


def _patient(signed: SignedResult) -> list[Flowable]:
    study, patient = signed.study, signed.study.patient
    age = "" if patient.age_years is None else f"{int(patient.age_years)} years"
    issuer = f" ({patient.id_issuer})" if patient.id and patient.id_issuer else ""
    rows: list[dict[str, Any]] = [
        {
            "Patient": _readable_name(patient.name),
            "Date of birth": patient.birth_date,
            "Study date": study.study_date,
        },
        {
            "Patient ID": patient.id + issuer,
            "Sex and age": ", ".join(filter(None, (_SEXES.get(patient.sex or ""), age))),
            "Accession number": study.accession_number,
        },
    ]
    cells = [[_field(label, str(value or _ABSENT)) for label, value in row.items()] for row in rows]
    gaps = ("BOTTOMPADDING", (0, 0), (-1, 0), 4), every_cell("RIGHTPADDING", 8)
    return [panel(grid(cells, [2, 1, 1], *gaps))]


def _readable_name(name: str) -> str:
    """`Family, Given Middle`, in each of the name's scripts that the font has."""
    groups = (group.partition("^") for group in name.split("="))
    parts = ((family, rest.replace("^", " ").strip()) for family, _, rest in groups)
    spellings = [", ".join(filter(None, pair)) for pair in parts if any(pair)]
    return " · ".join([each for each in spellings if style.can_show(each)] or spellings)


def _field(label: str, value: str, emphasis: Any = style.STRONG) -> list[Flowable]:
    return [text(label, style.SMALL), text(value, emphasis)]


def _notice(signed: SignedResult) -> list[Flowable]:
    notice = wording.revision_notice(signed)
    return [panel(text(notice, style.NOTICE), style.PALE_ALERT)] if notice else []


def _result(signed: SignedResult, study: Study) -> list[Flowable]:
    delineation, measurement = signed.delineation, signed.measurement
    pictures = draw_views(study, delineation, measurement, _PICTURE_PIXELS)
    views = [
        [
            _image(pictures[view]),
            Spacer(0, 3),
            text(caption(view, delineation.tracings[view]), style.SMALL),
            text(figures.in_a_line(figures.view_figures(measurement.views[view]), " · ")),
        ]
        for view in View
    ]
    headline = [
        part
        for figure, value in figures.size_figures(measurement).items()
        for part in (*_field(figure.label, figure.text(value), style.HEADLINE), Spacer(0, _GAP))
    ]
    body = delineation.body
    sources = {figures.HEIGHT: body.height_source, figures.WEIGHT: body.weight_source}
    for figure, value in figures.body_figures(body, measurement).items():
        where = "entered" if sources[figure] == "entered" else "from the images"
        headline.append(text(f"{figure.label} {figure.text(value)}, {where}", style.SMALL))
    if measurement.lavi_max_ml_m2 is None:
        headline.append(text("No index: there is no usable height and weight.", style.NOTICE))
    step = _PICTURE + _GAP
    return [
        text("At end-systole", style.HEADING),
        grid([[headline, *views]], [_WIDTH - step - _PICTURE, step, _PICTURE]),
    ]


def _image(picture: Picture) -> Image:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=92, subsampling=0)
    return Image(file, _PICTURE, _PICTURE, hAlign="LEFT")


def _comparison(signed: SignedResult) -> list[Flowable]:
    index, reference = signed.measurement.lavi_max_ml_m2, signed.reference
    parts = []
    if index is not None and reference:
        usual = wording.place_in_range(index, reference) == "within"
        limits = f"{reference.low_ml_m2:g}–{reference.high_ml_m2:g} {figures.LAVI_MAX.unit}"
        words = [
            text(wording.verdict(index, reference), style.STRONG if usual else style.NOTICE),
            text(f"{limits} for this sex and age. {reference.population}.", style.SMALL),
            text(reference.source, style.SMALL),
        ]
        bar = charts.range_bar(index, reference, _PICTURE)
        gap = ("RIGHTPADDING", (0, 0), (0, 0), _GAP)
        parts += [grid([[words, bar]], [_WIDTH - _PICTURE, _PICTURE], gap)]
    elif index is not None:
        parts.append(text("No reference range applies to this patient's recorded sex and age."))
    if signed.prior:
        parts += [Spacer(0, 4), text(wording.change_since(signed.prior, signed.measurement))]
    return [text("Comparison", style.HEADING), *parts] if parts else []


def _warnings(signed: SignedResult) -> list[Flowable]:
    if not signed.warnings:
        return []
    lines = [text(f"• {warning.message}") for warning in signed.warnings]
    heading = text("Warnings acknowledged by the signer", style.NOTICE)
    return [panel([heading, Spacer(0, 2), *lines], style.PALE_ALERT)]


def _function(signed: SignedResult) -> list[Flowable]:
    function = signed.measurement.function
    if function is None:
        return []
    if signed.function_confirmed:
        standing = text("The signer checked the outline on every frame.", style.SMALL)
    else:
        standing = text("Not reviewed: the signature covers end-systole only.", style.NOTICE)
    rows = [
        [text(figure.label), text(figure.text(value), style.NUMBER)]
        for figure, value in figures.function_figures(function).items()
    ]
    ruled = [every_cell(f"{side}PADDING", 2.2) for side in ("TOP", "BOTTOM")]
    table = [grid(rows, [5, 2], *ruled, every_cell("LINEBELOW", 0.4, style.RULE))]
    if function.lav_pre_a_ml is None:
        table += [Spacer(0, 3), text("The curve shows no atrial contraction.", style.SMALL)]
    curve = charts.volume_curve(function, _WIDTH - _PICTURE - 2 * _GAP, 46 * mm)
    return [
        text("Function" if signed.function_confirmed else "Function (not reviewed)", style.HEADING),
        standing,
        Spacer(0, 4),
        grid([[curve, table]], [_WIDTH - _PICTURE, _PICTURE]),
    ]


def _method(signed: SignedResult) -> list[Flowable]:
    tracings = signed.delineation.tracings
    sentences = [
        figures.method_text(signed.delineation.method),
        *(f"The signer placed the {view} length." for view in View if tracings[view].length_end),
        "Pulmonary veins and the appendage are left out.",
        *(
            f"The {view} is series {number}."
            for view in View
            if (number := tracings[view].cine.series_number) is not None
        ),
        wording.origin(signed),
    ]
    return [text("Method", style.HEADING), text(" ".join(sentences), style.SMALL)]


def _signature(signed: SignedResult) -> list[Flowable]:
    moment = wording.signing_time(signed).isoformat(" ", "minutes")
    act = "Withdrawn" if signed.status is Status.WITHDRAWN else "Signed"
    cells = [
        _field(f"{act} by", f"{signed.reviewer.name} ({signed.reviewer.practitioner_id})"),
        _field(f"{act} at", f"{moment[:16]} (UTC{moment[16:]})"),
        _field(figures.RESEARCH_USE, f"Atrio {signed.software_version}"),
    ]
    rule = every_cell("LINEABOVE", 0.8, style.INK), every_cell("TOPPADDING", 6)
    return [grid([cells], [1.25, 1.1, 0.9], *rule, every_cell("RIGHTPADDING", 6))]
