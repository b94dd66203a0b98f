"""Small helpers for files, SQLite, threads and time."""
