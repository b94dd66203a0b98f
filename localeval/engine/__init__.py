"""Binds metrics to models and runs them: the runner, its cache and the Ray cluster."""
