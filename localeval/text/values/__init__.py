"""Finds numbers, quantities, dates, times and identifiers in text, and compares them exactly."""
