"""Which model is in use: the last promoted round that is not rolled back, or else the first."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from atrio.errors import AtrioError
from atrio.inference import Models
from atrio.inference.networks import SHIPPED, Networks
from atrio_app.cases.intake import enqueue
from atrio_app.cases.record import ConflictError, NotFoundError
from atrio_app.cases.values import Kind, State
from atrio_app.learning.values import ModelKind
from atrio_app.settings import Settings
from atrio_app.store import audit
from atrio_app.store.columns import now
from atrio_app.store.tables import Case, Revision, Round

_STANDING = Round.promoted_at.is_not(None), Round.rolled_back_at.is_(None)


def networks_of(kind: ModelKind) -> type[Networks]:
    if kind is ModelKind.CINE:
        return Models
    from atrio.inference.volume import VolumeModels  # SciPy, which cines do without

    return VolumeModels


@cache
def version_in(folder: Path, kind: ModelKind) -> str:
    return networks_of(kind).load(folder, threads=1).version


def first_folder(settings: Settings) -> Path:
    return settings.analysis.models_folder or SHIPPED


def lineage(settings: Settings, kind: ModelKind) -> str:
    """Promotions outlive an upgrade of Atrio, but yield to new weights in `models_folder`."""
    folder = settings.analysis.models_folder
    return version_in(folder, kind) if folder else ""


def promoted(session: Session, settings: Settings, kind: ModelKind) -> Sequence[Round]:
    """The active one first, then those to which rollbacks would return."""
    standing = select(Round).where(
        Round.kind == kind, Round.lineage == lineage(settings, kind), *_STANDING
    )
    return session.scalars(standing.order_by(Round.promoted_at.desc())).all()


def versions(session: Session, settings: Settings, kind: ModelKind) -> list[str]:
    """From the active one back to the first."""
    trained = [str(each.version) for each in promoted(session, settings, kind)]
    return [*trained, version_in(first_folder(settings), kind)]


def active_version(session: Session, settings: Settings, kind: ModelKind) -> str:
    return versions(session, settings, kind)[0]


def active_folder(session: Session, settings: Settings, kind: ModelKind) -> Path:
    rounds = promoted(session, settings, kind)
    return settings.models_kept / str(rounds[0].version) if rounds else first_folder(settings)


def promote(
    session: Session, settings: Settings, kind: ModelKind, version: str, actor: str
) -> None:
    # The same labels and effort give the same version, so several rounds may have made it.
    made = select(Round).where(Round.kind == kind, Round.version == version)
    rounds = session.scalars(made.order_by(Round.number.desc())).all()
    if not rounds:
        raise NotFoundError(f"No round of training made that version of the {kind} model.")
    candidate = next((each for each in rounds if is_offered(session, settings, each)), rounds[0])
    active = active_version(session, settings, kind)
    if version == active:
        return
    if not (candidate.outcome and candidate.outcome.better):
        raise AtrioError(f"Version {version} cannot be promoted. {candidate.reason}")
    if not is_offered(session, settings, candidate):
        raise ConflictError(
            f"Version {version} was compared with {candidate.against}, and the active model is "
            f"now {active}. Train again."
        )
    if networks_of(kind).load(settings.models_kept / version).version != version:
        raise AtrioError(f"The files of version {version} have changed. Train again.")
    candidate.promoted_at, candidate.rolled_back_at = now(), None
    audit.record(session, actor, "promoted", detail=f"{kind} {active} to {version}")


def is_offered(session: Session, settings: Settings, candidate: Round) -> bool:
    """Whether it beat the model that is active now."""
    return (
        bool(candidate.outcome and candidate.outcome.better)
        and candidate.lineage == lineage(settings, candidate.kind)
        and candidate.against == active_version(session, settings, candidate.kind)
    )


def last_promoted_kind(session: Session) -> ModelKind:
    kind = session.scalar(select(Round.kind).where(*_STANDING).order_by(Round.promoted_at.desc()))
    if kind is None:
        raise AtrioError("No model has been promoted, so there is none to roll back.")
    return kind


def roll_back(session: Session, settings: Settings, kind: ModelKind, actor: str) -> None:
    """The model is no longer trusted, so its undecided cases are analysed again."""
    rounds = promoted(session, settings, kind)
    if not rounds:
        raise AtrioError(f"No {kind} model has been promoted, so there is none to roll back.")
    undone, restored, *_ = versions(session, settings, kind)
    rounds[0].rolled_back_at = now()
    audit.record(session, actor, "rolled back", detail=f"{kind} {undone} to {restored}")
    by_it = exists().where(
        Revision.case_number == Case.number,
        Revision.kind.in_([Kind.PROPOSED, Kind.FAILED]),
        Revision.at >= rounds[0].promoted_at,
    )
    waiting = Case.state.in_([State.REVIEW, State.FAILED]), Case.task.in_(kind.tasks)
    for case in session.scalars(select(Case).where(*waiting, by_it)).all():
        enqueue(session, case, forced=True)


def rolled_back_since(session: Session, version: str, moment: datetime) -> bool:
    undone = exists().where(Round.version == version, Round.rolled_back_at >= moment)
    return bool(session.scalar(select(undone)))
