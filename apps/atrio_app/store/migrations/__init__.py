"""Alembic revisions, applied in order whenever the database is opened."""
