"""Expressions in DuckDB's SQL, evaluated on whole batches."""
