"""Input as batches: a module or package for each format."""
