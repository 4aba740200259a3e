"""Finished studies, kept on disk so that a batch resumes and its memory stays flat."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from atrio.batch.job import Job
from atrio.batch.rows import Row
from atrio.errors import AtrioError

_SCHEMA = """
    PRAGMA locking_mode = EXCLUSIVE;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS studies (
        job BLOB, version TEXT, study BLOB, confidence REAL, size_line INTEGER, row TEXT
    );
    CREATE INDEX IF NOT EXISTS by_job ON studies (job);
    CREATE TEMP TABLE cohort (job BLOB PRIMARY KEY);
    COMMIT;
"""
_IN_COHORT = "FROM studies JOIN cohort USING (job)"


def _bytes(name: object) -> bytes:
    return str(name).encode(errors="surrogateescape")  # A file's name need not be UTF-8.


class Journal:
    """Studies that have left the cohort stay in it, in case their disk is only unmounted."""

    def __init__(self, connection: sqlite3.Connection, settings_version: str) -> None:
        self._db = connection
        self._settings = settings_version

    def to_do(self, jobs: Sequence[Job]) -> list[Job]:
        """Make `jobs` the cohort, and list those that are new, have changed, or failed."""
        with self._db:
            self._db.executemany("INSERT INTO cohort VALUES (?)", ([_bytes(j.name)] for j in jobs))
        query = "SELECT min(version = ? AND confidence IS NOT NULL) FROM studies WHERE job = ?"
        return [
            job
            for job in jobs
            if not self._db.execute(query, (self._version(job), _bytes(job.name))).fetchone()[0]
        ]

    def record(self, job: Job, rows: Sequence[tuple[Row, int | None]]) -> None:
        """A job's rows, each with its line in the table of heights and weights."""
        name, version = _bytes(job.name), self._version(job)
        with self._db:
            self._db.execute("DELETE FROM studies WHERE job = ?", (name,))
            self._db.executemany(
                "INSERT INTO studies VALUES (?, ?, ?, ?, ?, ?)",
                [
                    (
                        name,
                        version,
                        _bytes(row["study"]),
                        row.get("confidence"),
                        line,
                        json.dumps(row),
                    )
                    for row, line in rows
                ],
            )

    def by_name(self) -> Iterator[Row]:
        return self._rows("ORDER BY study")

    def least_confident_first(self) -> Iterator[Row]:
        return self._rows("WHERE confidence IS NOT NULL ORDER BY confidence, study")

    def counts(self) -> tuple[int, int, int]:
        """How many studies were measured, how many failed, and how many measured had no size."""
        query = f"""
            SELECT count(confidence), count(*) - count(confidence),
                count(CASE WHEN size_line IS NULL THEN confidence END) {_IN_COHORT}
        """
        measured, failed, unmatched = self._db.execute(query).fetchone()
        return measured, failed, unmatched

    def _rows(self, clauses: str) -> Iterator[Row]:
        return (
            json.loads(row) for (row,) in self._db.execute(f"SELECT row {_IN_COHORT} {clauses}")
        )

    def _version(self, job: Job) -> str:
        return f"{self._settings} {job.version}"


@contextmanager
def open_journal(path: Path, settings_version: str) -> Iterator[Journal]:
    try:
        with closing(sqlite3.connect(path, timeout=1)) as connection:
            connection.executescript(_SCHEMA)
            yield Journal(connection, settings_version)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_BUSY":
            raise AtrioError("Another batch is writing the same results.") from error
        raise AtrioError(f"The batch cannot keep its progress in {path}: {error}.") from error
