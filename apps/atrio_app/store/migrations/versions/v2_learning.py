"""Labels, imported images, scores, claims, rounds of training and the hold-out's key."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

_NAME = sa.String(32)


def _columns(*, nullable: bool, **kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=nullable) for name, kind in kinds.items()]


def _key(name: str, kind: Any, *links: sa.ForeignKey) -> sa.Column[Any]:
    return sa.Column(name, kind, *links, nullable=False, primary_key=True)


def _case() -> sa.Column[Any]:
    return _key("case_number", sa.Integer, sa.ForeignKey("cases.number", ondelete="CASCADE"))


def upgrade() -> None:
    hold_out = op.create_table("hold_out", _key("key", sa.LargeBinary))
    op.bulk_insert(hold_out, [{"key": secrets.token_bytes(32)}])
    op.create_table(
        "labels",
        _key("number", sa.Integer),
        *_columns(nullable=False, image=sa.String, kind=_NAME, origin=_NAME, at=sa.DateTime),
        *_columns(nullable=False, username=sa.String, author=sa.String, every_frame=sa.Boolean),
        *_columns(nullable=True, model_version=sa.String, duration_s=sa.Double),
        *_columns(nullable=False, drawing=sa.LargeBinary),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_labels_image", "labels", ["image"])
    op.create_table(
        "imports",
        _key("id", sa.String),
        *_columns(nullable=False, kind=_NAME, patient=sa.String),
    )
    op.create_table(
        "scores",
        _case(),
        *_columns(nullable=False, model_version=sa.String, images_digest=sa.String),
        *_columns(nullable=True, uncertainty=sa.Double, features=sa.LargeBinary),
    )
    op.create_index("ix_scores_rank", "scores", ["model_version", "uncertainty"])
    op.create_table(
        "reproposals",
        _case(),
        *_columns(nullable=False, model_version=sa.String, images_digest=sa.String),
        *_columns(nullable=True, proposal=sa.LargeBinary),
    )
    op.create_table(
        "claims",
        _case(),
        _key("username", sa.String),
        *_columns(nullable=False, expires_at=sa.DateTime, skipped=sa.Boolean),
        *_columns(nullable=True, draft=sa.LargeBinary),
    )
    op.create_table(
        "rounds",
        _key("number", sa.Integer),
        *_columns(nullable=False, kind=_NAME, lineage=sa.String, author=sa.String),
        *_columns(nullable=False, effort=sa.Double, from_nothing=sa.Boolean),
        *_columns(nullable=False, state=_NAME, progress=sa.Double, reason=sa.String),
        *_columns(nullable=False, started_at=sa.DateTime, cases=sa.Integer),
        *_columns(nullable=False, unlabelled=sa.Integer, unreadable=sa.Integer),
        *_columns(nullable=True, finished_at=sa.DateTime, version=sa.String, against=sa.String),
        *_columns(nullable=True, correction_s=sa.Double, outcome=sa.LargeBinary),
        *_columns(nullable=True, promoted_at=sa.DateTime, rolled_back_at=sa.DateTime),
    )
