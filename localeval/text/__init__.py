"""Rules about text that need no model."""
