"""Who viewed, changed, signed or sent what. Entries name a case by its id, never the patient."""

from threading import Lock

from cachetools import TTLCache
from sqlalchemy.orm import Session

from atrio_app.store.database import Database
from atrio_app.store.tables import AuditEntry

SYSTEM = "(atrio)"
COMMAND = "(command)"
VIEWED_IMAGES = "viewed images"
_SAME_VIEWING_S = 300


def record(
    session: Session, actor: str, action: str, case_id: str | None = None, detail: str = ""
) -> None:
    """Add an entry to the transaction that does the deed."""
    session.add(AuditEntry(actor=actor, action=action, case_id=case_id, detail=detail))


class Viewings:
    """Records looking, once in five minutes: opening one case takes hundreds of requests."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._recent: TTLCache[tuple[str, str, str | None], bool] = TTLCache(
            10_000, _SAME_VIEWING_S
        )
        self._lock = Lock()

    def record(self, actor: str, action: str, case_id: str | None = None) -> None:
        with self._lock:
            if (actor, action, case_id) not in self._recent:
                with self._database.write() as session:
                    record(session, actor, action, case_id)
                self._recent[actor, action, case_id] = True
