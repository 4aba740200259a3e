"""Announcing a study, and storing what its analysis found."""

import secrets
from dataclasses import replace

from sqlalchemy import select
from sqlalchemy.orm import Session

from atrio.results import Delineation, Method, SignedResult, Tracing
from atrio.study import Caution, StudyInfo
from atrio_app.cases.changes import carried_over, provenance
from atrio_app.cases.record import Record, append, load_record
from atrio_app.cases.review import figures, review
from atrio_app.cases.values import (
    IMAGES_CHANGED,
    PATIENT_CHANGED,
    Analysis,
    Figures,
    Headers,
    Kind,
    State,
)
from atrio_app.cases.worklist import search_text
from atrio_app.store import audit
from atrio_app.store.columns import now
from atrio_app.store.tables import Case, Job

_STALE_DRAFT = Caution(
    "study-changed",
    "The images or the patient's details changed after this draft was begun. Check it all again.",
)


def announce(session: Session, study_instance_uid: str, actor: str, by_hand: bool) -> Case:
    """A study asked for by hand gets onto the worklist even if it has no cine."""
    case = session.scalar(select(Case).where(Case.study_instance_uid == study_instance_uid))
    if case is None:
        case = Case(
            id=secrets.token_hex(8), study_instance_uid=study_instance_uid, state=State.ANALYSING
        )
        session.add(case)
        session.flush()
        audit.record(session, actor, "announced", case.id)
    if by_hand and case.state is State.IGNORED:
        case.state = State.FAILED
    enqueue(session, case, forced=by_hand and case.state is State.ANALYSING)
    return case


def enqueue(session: Session, case: Case, *, forced: bool = False) -> None:
    """`forced` runs the model even if the study is as it was."""
    job = session.get(Job, case.number) or Job(case_number=case.number, requests=0, forced=False)
    job.requests += 1
    job.forced |= forced
    job.due_at = now()
    session.add(job)


def store_analysis(
    session: Session, job: Job, analysis: Analysis, images_digest: str, method: Method
) -> None:
    """A signed result is never replaced, and a draft is kept wherever it still fits."""
    case = job.case
    record = load_record(session, case)
    images_changed = case.images_digest != images_digest
    case.images_digest = images_digest
    if analysis.headers:
        _show_study(case, analysis.headers.info)
    if record.signed and case.state is State.SIGNED:
        flags = _flags(record.signed, record.analysis, analysis, images_changed)
        if flags or analysis.headers not in (None, record.analysis.headers):
            case.flags = tuple({flag.code: flag for flag in (*case.flags, *flags)}.values())
            summary = [flag.message for flag in flags] or ["The study's details changed again."]
            news = analysis if analysis.headers else None
            append(session, case, Kind.FLAGGED, *summary, analysis=news)
            audit.record(session, audit.SYSTEM, "flagged", case.id)
    elif analysis != replace(record.analysis, notes=()):
        unlisted = case.state in (State.ANALYSING, State.IGNORED) and not job.forced
        _store_unsigned(session, case, record, analysis, method)
        headers = analysis.headers
        if unlisted and headers and not (headers.cines or headers.cautions):
            case.state = State.IGNORED


def _store_unsigned(
    session: Session, case: Case, before: Record, analysis: Analysis, method: Method
) -> None:
    kind = Kind.PROPOSED if analysis.proposal else Kind.FAILED
    if case.state is not State.WITHDRAWN:
        case.state = State.REVIEW if analysis.proposal else State.FAILED
        case.reason, case.figures = analysis.failure, Figures()
    if analysis.headers is None:
        append(session, case, kind, analysis.failure, analysis=analysis)
        return

    fresh = Delineation({}, analysis.headers.info.body, method)
    delineation = fresh = analysis.proposal.delineation if analysis.proposal else fresh
    if case.draft and before.delineation:
        draft = _on_cines(before.delineation, analysis.headers)
        old = before.proposed and _on_cines(before.proposed, analysis.headers)
        delineation = carried_over(draft, old, fresh)
        case.draft = delineation != fresh
        if case.draft and (before.analysis.notes or analysis.headers != before.analysis.headers):
            analysis = replace(analysis, notes=(_STALE_DRAFT,))
    record = replace(before, analysis=analysis)
    seen = review(record, delineation, None)
    if case.state is not State.WITHDRAWN:
        case.figures = figures(record, seen)
    origin, model_version = provenance(record, delineation)
    append(
        session,
        case,
        kind,
        analysis.failure or f"Measured by model {model_version}",
        *(["The draft was kept"] if case.draft else []),
        analysis=analysis,
        delineation=delineation,
        origin=origin,
        model_version=model_version,
        lav_max_ml=seen.measurement.lav_max_ml,
        lavi_max_ml_m2=seen.measurement.lavi_max_ml_m2,
    )


def _on_cines(delineation: Delineation, headers: Headers) -> Delineation:
    """Each tracing on the cine that now holds its end-systolic frame, if one does."""
    tracings = {}
    for view, old in delineation.tracings.items():
        for cine in headers.cines:
            keys = {frame.key for frame in cine.frames}
            if old.end_systole in keys:
                outlines = {key: each for key, each in old.outlines.items() if key in keys}
                valve = {key: each for key, each in old.valve_open.items() if key in keys}
                tracings[view] = Tracing(cine, old.end_systole, outlines, old.length_end, valve)
    return replace(delineation, tracings=tracings)


def _flags(
    signed: SignedResult, before: Analysis, after: Analysis, images_changed: bool
) -> list[Caution]:
    if after.headers is None:
        message = f"The study can no longer be read as it was signed: {after.failure}"
        return [Caution(IMAGES_CHANGED, message)] if images_changed else []
    flags = []
    if images_changed or (before.headers and before.headers.cines != after.headers.cines):
        message = "The study's images changed after it was signed. Confirm, amend or withdraw."
        flags.append(Caution(IMAGES_CHANGED, message))
    if after.headers.info not in (signed.study, before.headers and before.headers.info):
        message = "The patient's or the study's details changed after signing. Amend or withdraw."
        flags.append(Caution(PATIENT_CHANGED, message))
    return flags


def _show_study(case: Case, info: StudyInfo) -> None:
    case.study, case.patient_id, case.search_text = info, info.patient.id, search_text(info)
