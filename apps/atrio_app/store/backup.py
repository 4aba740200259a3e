"""A state folder's database, settings, tokens, models and imports as one ZIP file, and back."""

import re
import shutil
import sqlite3
import zlib
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from sqlalchemy import delete, text
from sqlalchemy.exc import DatabaseError

from atrio.errors import AtrioError
from atrio_app.store import audit
from atrio_app.store.database import DATABASE_NAME, existing_database, open_database
from atrio_app.store.lock import sole_use
from atrio_app.store.tables import Login
from atrio_app.tokens import Service

_BESIDE_THE_DATABASE = ("atrio.toml", *(f"secrets/{name}-token" for name in get_args(Service)))
_LEARNT = re.compile(r"models/\w+/\w+\.onnx|imports/import-\w+\.(npz|nii\.gz)")


def back_up(state: Path, out: Path) -> None:
    """Safe while the server runs. `out` appears whole or not at all."""
    if out.exists():
        raise AtrioError(f"{out} exists; choose another name.")
    database = existing_database(state)
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent) as scratch:
        snapshot, packed = Path(scratch, DATABASE_NAME), Path(scratch, "backup.zip")
        try:
            with closing(sqlite3.connect(database.file)) as connection:
                connection.execute("VACUUM INTO ?", [str(snapshot)])
        except sqlite3.Error as error:
            raise AtrioError(f"The database could not be copied: {error}.") from error
        with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
            archive.write(snapshot, DATABASE_NAME)
            # After the snapshot, since a file is written before the row that names it.
            files = chain(state.glob("models/*/*"), state.glob("imports/*"))
            learnt = filter(_LEARNT.fullmatch, (str(each.relative_to(state)) for each in files))
            for name in (*_BESIDE_THE_DATABASE, *learnt):
                with suppress(FileNotFoundError):
                    archive.write(state / name, name)
        packed.chmod(0o600)
        packed.rename(out)


def restore(backup: Path, state: Path) -> None:
    """Fill a state folder that has no database. Settings and tokens already there are kept."""
    with sole_use(state), TemporaryDirectory(dir=state) as scratch:
        if any(state.glob(f"{DATABASE_NAME}*")):
            raise AtrioError(
                f"{state} has a database; move its {DATABASE_NAME}* files away, "
                "or restore into a new folder."
            )
        try:
            names = _unpack(backup, Path(scratch))
        except (BadZipFile, zlib.error, KeyError, DatabaseError) as error:
            raise AtrioError(f"{backup} is damaged, or is not from `atrio backup`.") from error
        for name in names:
            if not (state / name).exists():
                (state / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                Path(scratch, name).chmod(0o600)
                shutil.move(Path(scratch, name), state / name)


def _unpack(backup: Path, folder: Path) -> list[str]:
    with ZipFile(backup) as archive:
        ours = (x for x in archive.namelist() if x in _BESIDE_THE_DATABASE or _LEARNT.fullmatch(x))
        names = [*ours, DATABASE_NAME]
        archive.extractall(folder, names)
    database = open_database(folder)
    with database.write() as session:
        if session.scalar(text("PRAGMA integrity_check")) != "ok":
            raise BadZipFile
        session.execute(delete(Login))  # some were ended after the backup was made
        audit.record(session, audit.SYSTEM, "restored")
    database.engine.dispose()
    return names
