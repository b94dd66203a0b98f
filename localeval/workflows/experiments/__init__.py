"""Runs an app on a dataset, and scores what it gives."""
