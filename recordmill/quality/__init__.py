"""Statistics, drift from a baseline, and the report."""
