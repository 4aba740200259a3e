"""Running the model on a series that a reviewer chose in place of the proposed one."""

from fastapi import APIRouter

from atrio.errors import AtrioError
from atrio.study import Caution
from atrio.volumes import Segmentation
from atrio_app.access.roles import User
from atrio_app.analysis import jobs
from atrio_app.analysis.archive import ArchiveDownError
from atrio_app.analysis.process import BusyError, CrashError
from atrio_app.api import bodies
from atrio_app.api.context import Caller, Server
from atrio_app.cases.masks import scan_named
from atrio_app.cases.outlines.editing import cine_named
from atrio_app.cases.record import find_case, load_record
from atrio_app.cases.values import Headers, Resegmented, Retraced
from atrio_app.services import Services
from atrio_app.store import audit
from atrio_app.store.tables import Case, Retracing

router = APIRouter(prefix="/api/cases/{case_id}", tags=["Cases"])


@router.post("/trace")
def trace(case_id: str, body: bodies.Swap, server: Server, user: Caller) -> Retraced:
    case, headers = _load(server, case_id)
    cine = cine_named(headers, body.cine_key)
    try:
        retraced = server.interactive.run(jobs.retrace, case.study_instance_uid, body.view, cine)
    except CrashError as error:
        retraced = jobs.untraced(body.view, cine, error)
    _keep(server, user, case, Retracing(view=body.view, series_key=cine.key, retraced=retraced))
    return retraced


@router.post("/segment")
def segment(case_id: str, body: bodies.ScanSwap, server: Server, user: Caller) -> Resegmented:
    case, headers = _load(server, case_id)
    scan = scan_named(headers, body.scan_key)
    try:
        _, found = server.interactive.run(
            jobs.segment, case.study_instance_uid, case.task, scan.key
        )
        result = Resegmented(found.delineation, found.warnings, found.model_version)
    except (ArchiveDownError, BusyError):
        raise
    except AtrioError as error:
        blank = Segmentation(
            scan, headers.info.body, bsa_formula=server.settings.method.bsa_formula
        )
        caution = Caution("not-segmented", f"The model could not segment this scan: {error}")
        result = Resegmented(blank, (caution,), None)
    _keep(server, user, case, Retracing(view="", series_key=scan.key, retraced=result))
    return result


def _load(server: Services, case_id: str) -> tuple[Case, Headers]:
    with server.database.read() as session:
        case = find_case(session, case_id)
        return case, load_record(session, case).headers


def _keep(server: Services, user: User, case: Case, row: Retracing) -> None:
    """Its warnings are shown, and its model named, for as long as the series is in use."""
    row.case_number = case.number
    with server.database.write() as session:
        session.merge(row)
        audit.record(session, user.username, "traced", case.id, row.view)
