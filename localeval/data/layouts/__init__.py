"""Turns conversations, traces and other tools' files into rows with the standard columns."""
