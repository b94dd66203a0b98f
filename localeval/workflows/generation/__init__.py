"""Writes a test set from documents, and checks each of its rows."""
