"""Whole jobs: convert, infer and validate, their runner options, and the publish step."""
