"""The metrics: pure logic about one row, with no HTTP, batching or cache."""
