"""The embedded judge: small models that score labels in one pass."""
