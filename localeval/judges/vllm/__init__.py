"""Runs a vLLM server."""
