"""The runner, which answers the requests of many rows at once, and its cache."""
