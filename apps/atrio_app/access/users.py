"""The people who may log in."""

import re
import unicodedata

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from atrio.errors import AtrioError
from atrio_app.access.roles import Role, User
from atrio_app.store import audit
from atrio_app.store.database import Database
from atrio_app.store.tables import Account, Login

MIN_PASSWORD, MAX_PASSWORD = 10, 256
_MAX_NAME = 64  # a DICOM person name
_hasher = PasswordHasher()


def canonical(username: str) -> str:
    return unicodedata.normalize("NFKC", username).strip().casefold()


def add_user(
    database: Database,
    username: str,
    password: str,
    *,
    name: str,
    practitioner_id: str,
    role: Role = Role.REVIEWER,
) -> None:
    username, name, practitioner_id = canonical(username), name.strip(), practitioner_id.strip()
    if not re.fullmatch(r"[\w.@-]{1,64}", username):
        raise AtrioError("A username is 1 to 64 letters, digits, or . _ @ -")
    if not name or not all(_fits_dicom(text) for text in (name, practitioner_id)):
        raise AtrioError(
            f"A name or Practitioner identifier is 1 to {_MAX_NAME} printable characters, "
            "without a backslash."
        )
    if role == Role.REVIEWER and not practitioner_id:
        raise AtrioError("A reviewer needs a Practitioner identifier: give --practitioner-id.")
    account = Account(
        username=username,
        name=name,
        practitioner_id=practitioner_id,
        role=role,
        password_hash=_hashed(password),
    )
    with database.write() as session:
        if session.get(Account, username):
            raise AtrioError(f"There is already a user {username}.")
        session.add(account)
        audit.record(session, audit.SYSTEM, "user added", detail=f"{username} ({role})")


def list_users(database: Database) -> list[User]:
    with database.read() as session:
        return [as_user(row) for row in session.scalars(select(Account).order_by(Account.username))]


def remove_user(database: Database, username: str) -> None:
    """Their logins end with them; what they signed stays."""
    with database.write() as session:
        account = _account(session, username)
        session.delete(account)
        audit.record(session, audit.SYSTEM, "user removed", detail=account.username)


def set_password(database: Database, username: str, password: str) -> None:
    password_hash = _hashed(password)
    with database.write() as session:
        account = _account(session, username)
        account.password_hash = password_hash
        session.execute(delete(Login).where(Login.username == account.username))
        audit.record(session, audit.SYSTEM, "password changed", detail=account.username)


def password_matches(account: Account | None, password: str) -> bool:
    password = unicodedata.normalize("NFKC", password)
    if account is None:
        _hasher.hash(password)  # so that the time taken does not tell which usernames exist
        return False
    try:
        return _hasher.verify(account.password_hash, password)
    except VerificationError:
        return False


def as_user(account: Account) -> User:
    return User(account.username, account.name, account.practitioner_id, account.role)


def _account(session: Session, username: str) -> Account:
    account = session.get(Account, canonical(username))
    if account is None:
        raise AtrioError(f"There is no user {username}; `atrio user list` shows them all.")
    return account


def _hashed(password: str) -> str:
    if not MIN_PASSWORD <= len(password) <= MAX_PASSWORD:
        raise AtrioError(f"A password has {MIN_PASSWORD} to {MAX_PASSWORD} characters.")
    return _hasher.hash(unicodedata.normalize("NFKC", password))


def _fits_dicom(text: str) -> bool:
    return len(text) <= _MAX_NAME and text.isprintable() and "\\" not in text
