"""A converted dataset: loading it, verifying it, and its readers."""
