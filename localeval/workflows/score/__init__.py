"""Scores a source of rows into a stored run."""
