"""Runs, kept in SQLite."""
