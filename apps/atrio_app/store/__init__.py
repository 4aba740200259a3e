"""The SQLite database: its tables, migrations, audit trail and backups."""
