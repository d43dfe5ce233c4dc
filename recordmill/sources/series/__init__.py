"""Time series as input: a series a row, and what their points mean."""
