"""What a reviewer does to a case. Each action is one revision, within the caller's transaction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlalchemy.orm import Session

from atrio import __version__
from atrio.errors import AtrioError
from atrio.evaluation.reviews import Verdict, compare
from atrio.measurement.reference import ReferenceTable
from atrio.results import Delineation, Method, Reviewer, SignedResult, Status
from atrio_app.access.roles import User
from atrio_app.cases.changes import describe, provenance
from atrio_app.cases.prior import prior_study
from atrio_app.cases.record import ConflictError, Record, append
from atrio_app.cases.review import Review, figures, review
from atrio_app.cases.values import Destination, Figures, Kind, State
from atrio_app.delivery.outbox import enqueue_deliveries
from atrio_app.store import audit
from atrio_app.store.columns import now
from atrio_app.store.tables import Case


@dataclass(frozen=True)
class Desk:
    """One reviewer with one case, which is known to be at the revision that they saw."""

    session: Session
    case: Case
    record: Record
    user: User
    request_digest: str
    table: ReferenceTable | None
    destinations: Sequence[Destination]

    def save_draft(self, delineation: Delineation) -> None:
        case, record = self.case, self.record
        if delineation == record.delineation:
            return
        seen = review(record, delineation, self.table)
        case.draft = delineation != self._undrafted()
        if case.state in (State.REVIEW, State.FAILED):
            case.figures = figures(record, seen)
        self._append(Kind.EDITED, *describe(record.delineation, delineation), seen=seen)

    def discard_draft(self) -> None:
        self.save_draft(self._undrafted())

    def sign(
        self,
        delineation: Delineation,
        *,
        digest: str,
        warnings_acknowledged: bool,
        function_confirmed: bool,
        reason: str,
        duration_s: float | None,
    ) -> None:
        case, record, earlier = self.case, self.record, self.record.signed
        seen = review(record, delineation, self.table)
        _check_signable(seen, digest, warnings_acknowledged, function_confirmed)
        if earlier and not reason:
            raise AtrioError("This case has been signed before. Give a reason for the amendment.")
        signed = SignedResult(
            study=record.headers.info,
            delineation=delineation,
            measurement=seen.measurement,
            warnings=seen.warnings,
            reviewer=self._reviewer(),
            signed_at=now(),
            version=earlier.version + 1 if earlier else 1,
            status=Status.AMENDED if earlier else Status.FINAL,
            software_version=__version__,
            model_version=provenance(record, delineation)[1]
            or (earlier.model_version if earlier else None),
            function_confirmed=function_confirmed,
            reason=reason,
            reference=seen.reference,
            prior=prior_study(self.session, record.headers.info),
        )
        case.state, case.reason, case.figures = State.SIGNED, reason, figures(record, seen)
        self._send(
            Kind.AMENDED if earlier else Kind.SIGNED,
            signed,
            *describe(record.delineation, delineation),
            *_verdicts(record.proposed, delineation),
            seen=seen,
            proposed=record.proposed,
            duration_s=duration_s,
        )

    def reject(self, reason: str, duration_s: float | None) -> None:
        if self.record.signed:
            raise AtrioError("A case that has been signed cannot be rejected; withdraw it.")
        if self.case.state is State.ANALYSING:
            raise AtrioError("The study has not been read yet.")
        self.case.state, self.case.reason, self.case.figures = State.REJECTED, reason, Figures()
        self._append(Kind.REJECTED, reason, duration_s=duration_s)

    def withdraw(self, reason: str) -> None:
        if self.case.state is not State.SIGNED or self.record.signed is None:
            raise AtrioError("Only a signed case can be withdrawn.")
        # The patient stays as signed, since that is the record in which the result stands.
        withdrawn = replace(
            self.record.signed,
            reviewer=self._reviewer(),
            signed_at=now(),
            version=self.record.signed.version + 1,
            status=Status.WITHDRAWN,
            reason=reason,
        )
        self.case.state, self.case.reason, self.case.figures = State.WITHDRAWN, reason, Figures()
        self._send(Kind.WITHDRAWN, withdrawn, delineation=withdrawn.delineation)

    def confirm(self, reason: str) -> None:
        if not self.case.flags:
            raise AtrioError("Nothing has changed since this case was signed.")
        if self.record.signed and self.record.signed.study != self.record.headers.info:
            raise AtrioError("The signed result has the old details; amend or withdraw it.")
        self.case.flags = ()
        self._append(Kind.CONFIRMED, reason or "The signed result stands")

    def _undrafted(self) -> Delineation:
        record = self.record
        if record.signed:
            return record.signed.delineation
        method = record.delineation.method if record.delineation else Method()
        return record.proposed or Delineation({}, record.headers.info.body, method)

    def _reviewer(self) -> Reviewer:
        if not self.user.practitioner_id:
            raise AtrioError("Signing needs an account with a Practitioner identifier.")
        return Reviewer(self.user.name, self.user.practitioner_id)

    def _send(
        self,
        kind: Kind,
        signed: SignedResult,
        *summary: str,
        seen: Review | None = None,
        **columns: object,
    ) -> None:
        case = self.case
        case.draft, case.flags = False, ()
        enqueue_deliveries(self.session, case, case.revision + 1, signed.version, self.destinations)
        phrases = filter(None, (signed.reason, *summary))
        self._append(kind, *phrases, seen=seen, signed=signed, **columns)

    def _append(
        self, kind: Kind, *summary: str, seen: Review | None = None, **columns: object
    ) -> None:
        if seen:
            origin, model_version = provenance(self.record, seen.delineation)
            columns |= {
                "delineation": seen.delineation,
                "origin": origin,
                "model_version": model_version,
                "lav_max_ml": seen.measurement.lav_max_ml,
                "lavi_max_ml_m2": seen.measurement.lavi_max_ml_m2,
            }
        columns |= {"author": self.user.name, "request_digest": self.request_digest}
        append(self.session, self.case, kind, *summary, **columns)
        detail = f"revision {self.case.revision}"
        audit.record(self.session, self.user.username, kind, self.case.id, detail)


def _check_signable(seen: Review, digest: str, acknowledged: bool, with_function: bool) -> None:
    if seen.measurement.lav_max_ml is None:
        raise AtrioError("Both views need an outline at end-systole before signing.")
    if len({tracing.cine.key for tracing in seen.delineation.tracings.values()}) == 1:
        raise AtrioError("One cine cannot be both the 2ch and the 4ch; choose another series.")
    if digest != seen.digest:
        raise ConflictError("These are not the figures that were shown. Load the case again.")
    if seen.warnings and not acknowledged:
        raise AtrioError("Acknowledge the warnings before signing.")
    if with_function and seen.measurement.function is None:
        raise AtrioError("Function cannot be confirmed until every frame has an outline.")


def _verdicts(proposed: Delineation | None, signed: Delineation) -> list[str]:
    changed = [
        f"{view} {step} {verdict}"
        for view, steps in compare(proposed, signed).items()
        for step, verdict in steps.items()
        if verdict is not Verdict.ACCEPTED
    ]
    if proposed is None:
        return ["There was no proposal"]
    return [f"Against the proposal: {', '.join(changed) or 'every step accepted'}"]
