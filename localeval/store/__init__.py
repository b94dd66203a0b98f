"""Runs and datasets, kept in SQLite."""
