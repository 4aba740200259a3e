"""Cases, their revisions and deliveries, users and the audit trail."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None

_NAME = sa.String(32)


def _required(name: str, kind: Any, *links: sa.ForeignKey, key: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, *links, nullable=False, primary_key=key)


def _case(*, key: bool) -> sa.Column[Any]:
    return _required("case_number", sa.Integer, sa.ForeignKey("cases.number"), key=key)


def upgrade() -> None:
    op.create_table(
        "cases",
        _required("number", sa.Integer, key=True),
        _required("id", sa.String),
        _required("study_instance_uid", sa.String),
        _required("task", _NAME),
        _required("state", _NAME),
        _required("revision", sa.Integer),
        _required("received_at", sa.DateTime),
        _required("draft", sa.Boolean),
        _required("attention", sa.Boolean),
        sa.Column("delivery", _NAME),
        _required("patient_id", sa.String),
        _required("search_text", sa.String),
        _required("reason", sa.String),
        _required("images_digest", sa.String),
        sa.Column("study", sa.LargeBinary),
        _required("figures", sa.LargeBinary),
        _required("flags", sa.LargeBinary),
        sa.UniqueConstraint("id"),
        sa.UniqueConstraint("study_instance_uid", "task"),
    )
    op.create_index("ix_cases_state", "cases", ["state"])
    op.create_index("ix_cases_patient_id", "cases", ["patient_id"])
    op.create_table(
        "revisions",
        _case(key=True),
        _required("number", sa.Integer, key=True),
        _required("kind", _NAME),
        sa.Column("author", sa.String),
        _required("at", sa.DateTime),
        _required("summary", sa.LargeBinary),
        sa.Column("lav_max_ml", sa.Double),
        sa.Column("lavi_max_ml_m2", sa.Double),
        sa.Column("volume_ml", sa.Double),
        sa.Column("volume_index_ml_m2", sa.Double),
        sa.Column("origin", _NAME),
        sa.Column("model_version", sa.String),
        sa.Column("duration_s", sa.Double),
        sa.Column("request_digest", sa.String),
        sa.Column("analysis", sa.LargeBinary),
        sa.Column("delineation", sa.LargeBinary),
        sa.Column("proposed", sa.LargeBinary),
        sa.Column("signed", sa.LargeBinary),
    )
    op.create_table(
        "retracings",
        _case(key=True),
        _required("view", sa.String, key=True),
        _required("series_key", sa.String, key=True),
        _required("retraced", sa.LargeBinary),
    )
    op.create_table(
        "jobs",
        _case(key=True),
        _required("requests", sa.Integer),
        _required("forced", sa.Boolean),
        _required("due_at", sa.DateTime),
        _required("outages", sa.Integer),
        _required("crashes", sa.Integer),
    )
    op.create_table(
        "deliveries",
        _required("id", sa.Integer, key=True),
        _case(key=False),
        _required("revision", sa.Integer),
        _required("version", sa.Integer),
        _required("destination", _NAME),
        _required("state", _NAME),
        _required("reason", sa.String),
        _required("attempts", sa.Integer),
        _required("due_at", sa.DateTime),
        _required("updated_at", sa.DateTime),
        sa.UniqueConstraint("case_number", "destination", "version"),
    )
    op.create_index("ix_deliveries_due", "deliveries", ["state", "destination", "due_at"])
    op.create_table(
        "accounts",
        _required("username", sa.String, key=True),
        _required("name", sa.String),
        _required("practitioner_id", sa.String),
        _required("role", _NAME),
        _required("password_hash", sa.String),
    )
    op.create_table(
        "logins",
        _required("token_digest", sa.String, key=True),
        _required("username", sa.String, sa.ForeignKey("accounts.username", ondelete="CASCADE")),
        _required("expires_at", sa.DateTime),
    )
    op.create_table(
        "audit",
        _required("number", sa.Integer, key=True),
        _required("at", sa.DateTime),
        _required("actor", sa.String),
        _required("action", sa.String),
        sa.Column("case_id", sa.String),
        _required("detail", sa.String),
    )
    op.create_index("ix_audit_case_id", "audit", ["case_id"])
    for table in ("revisions", "audit"):
        for verb in ("update", "delete"):
            op.execute(
                f"CREATE TRIGGER {table}_never_{verb} BEFORE {verb} ON {table} "
                f"BEGIN SELECT RAISE(ABORT, '{table} is append-only'); END"
            )
