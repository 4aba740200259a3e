"""Exchanging a password for a token, and a token for its holder."""

import hashlib
import secrets
import time
from datetime import timedelta
from threading import BoundedSemaphore

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from sqlalchemy import delete, select
from starlette.exceptions import HTTPException

from atrio_app.access.roles import Role, User
from atrio_app.access.users import as_user, canonical, password_matches
from atrio_app.settings import Settings
from atrio_app.store import audit
from atrio_app.store.columns import now
from atrio_app.store.database import Database
from atrio_app.store.tables import Account, Login
from atrio_app.tokens import service_token

# The tight limit is for one name from one address, so that a stranger cannot cheaply lock a
# reviewer out, nor one reviewer's typing a whole ward.
_FOR_NAME_AT_ADDRESS = parse("5 per 5 minutes")
_FOR_NAME_OR_ADDRESS = parse("30 per 5 minutes")


class Logins:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self.lifetime = timedelta(hours=settings.server.login_hours)
        self._failures = MovingWindowRateLimiter(MemoryStorage())
        self._checking = BoundedSemaphore(2)  # each check takes 64 MB
        self._services = {
            _digest(service_token(settings.state, name)): User(f"({name})", name, "", Role(name))
            for name in ("plugin", "monitor")
        }

    def log_in(self, username: str, password: str, address: str) -> tuple[str, User]:
        username = canonical(username)
        with self._database.read() as session:
            account = session.get(Account, username)
        self._check(account, username, password, address)
        assert account is not None
        token = secrets.token_urlsafe(32)
        with self._database.write() as session:
            session.execute(delete(Login).where(Login.expires_at < now()))
            expires_at = now() + self.lifetime
            session.add(
                Login(token_digest=_digest(token), username=username, expires_at=expires_at)
            )
            audit.record(session, username, "logged in", detail=address)
        return token, as_user(account)

    def log_out(self, token: str, user: User) -> None:
        with self._database.write() as session:
            session.execute(delete(Login).where(Login.token_digest == _digest(token)))
            audit.record(session, user.username, "logged out")

    def holder(self, token: str) -> User | None:
        if not token:
            return None
        digest = _digest(token)
        if digest in self._services:
            return self._services[digest]
        current = (Login.token_digest == digest) & (Login.expires_at > now())
        with self._database.read() as session:
            account = session.scalar(select(Account).join(Login).where(current))
            return as_user(account) if account else None

    def _check(self, account: Account | None, username: str, password: str, address: str) -> None:
        counters = (
            (_FOR_NAME_AT_ADDRESS, f"{address} {username}"),
            (_FOR_NAME_OR_ADDRESS, f"name {username}"),
            (_FOR_NAME_OR_ADDRESS, f"address {address}"),
        )
        with self._checking:
            for counter in counters:
                if not self._failures.test(*counter):
                    wait_s = self._failures.get_window_stats(*counter).reset_time - time.time()
                    raise HTTPException(
                        429,
                        "Too many failed logins. Try again in five minutes.",
                        {"Retry-After": str(int(wait_s) + 1)},
                    )
            if password_matches(account, password):
                self._failures.clear(*counters[0])
                return
            for counter in counters:
                self._failures.hit(*counter)
        with self._database.write() as session:
            # An unknown name is not kept: it is often a password typed in the wrong box.
            audit.record(
                session, username if account else "(unknown)", "login failed", None, address
            )
        raise HTTPException(401, "The username or the password is wrong.")


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()
