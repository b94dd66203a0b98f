"""Runs models in this process."""
