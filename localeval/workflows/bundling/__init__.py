"""Gathers all that a machine with no network needs."""
