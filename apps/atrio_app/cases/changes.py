"""What differs between two delineations, and whose work the outlines are."""

from dataclasses import replace

from atrio.geometry.overlap import hausdorff
from atrio.results import Delineation, Tracing
from atrio.study import BodySize, View
from atrio_app.cases.record import Record
from atrio_app.cases.values import Origin


def describe(before: Delineation | None, after: Delineation) -> list[str]:
    """Phrases for the history. Frames are counted from 1, as on screen."""
    before = before or Delineation({}, BodySize())
    phrases = [
        f"{view}: {phrase}"
        for view in View
        for phrase in _tracing_changes(before.tracings.get(view), after.tracings.get(view))
    ]
    for name, unit, old, new in (
        ("Height", "cm", before.body.height_cm, after.body.height_cm),
        ("Weight", "kg", before.body.weight_kg, after.body.weight_kg),
    ):
        if old != new:
            phrases.append(f"{name} cleared" if new is None else f"{name} set to {new:g} {unit}")
    if before.method != after.method:
        phrases.append("Method changed")
    return phrases


def provenance(record: Record, delineation: Delineation) -> tuple[Origin, str | None]:
    """The outlines' origin, and the version of the model that they started from."""
    offered = {key: (each.tracing, each.model_version) for key, each in record.retracings.items()}
    if record.proposal:
        for view, tracing in record.proposal.delineation.tracings.items():
            offered[view, tracing.cine.key] = tracing, record.proposal.model_version
    starts = [
        offered.get((view, tracing.cine.key), (None, None))
        for view, tracing in delineation.tracings.items()
    ]
    version = next((version for _, version in starts if version), None)
    if version is None:
        return Origin.DRAWN, None
    untouched = [start for start, _ in starts] == list(delineation.tracings.values())
    return Origin.MODEL if untouched else Origin.CORRECTED, version


def carried_over(draft: Delineation, old: Delineation | None, new: Delineation) -> Delineation:
    """The new proposal, with what the reviewer had changed in the old one laid over it."""
    tracings = dict(new.tracings)
    for view, tracing in draft.tracings.items():
        if old is None or tracing != old.tracings.get(view):
            tracings[view] = tracing
    body = new.body
    if draft.body.height_source == "entered":
        body = replace(body, height_cm=draft.body.height_cm, height_source="entered")
    if draft.body.weight_source == "entered":
        body = replace(body, weight_kg=draft.body.weight_kg, weight_source="entered")
    return Delineation(tracings, body, draft.method)


def _tracing_changes(before: Tracing | None, after: Tracing | None) -> list[str]:
    if before == after:
        return []
    if after is None:
        return ["series removed"]
    if before is None or before.cine.key != after.cine.key:
        return [f"series {after.cine.series_number or ''} chosen".replace("  ", " ")]
    phrases = []
    if before.end_systole != after.end_systole:
        phrases.append(
            f"end-systole moved from frame {before.es_frame + 1} to {after.es_frame + 1}"
        )
    old, new = before.outlines.get(after.end_systole), after.es_outline
    if old and new and old != new:
        phrases.append(
            f"outline moved by up to {hausdorff(old, new, after.cine.spacing_mm):.1f} mm"
        )
        phrases += ["hinges moved"] if old.hinges != new.hinges else []
    elif old != new:
        phrases.append("outline drawn" if new else "outline removed")
    others = [
        str(number)
        for number, frame in enumerate(after.cine.frames, 1)
        if frame.key != after.end_systole
        and before.outlines.get(frame.key) != after.outlines.get(frame.key)
    ]
    if others:
        phrases.append(f"outline changed on frame{'s' * (len(others) > 1)} {', '.join(others)}")
    if before.length_end != after.length_end:
        phrases.append("length moved" if after.length_end else "length reset")
    return phrases
