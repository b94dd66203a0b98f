"""Writes a run's rows in each output format."""
