"""Finds what would keep a run from working."""
