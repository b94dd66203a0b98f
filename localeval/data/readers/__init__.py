"""Turns files, folders, hub datasets and Python objects into records."""
