"""Whole-process timings of recordmill beside its peers. Run `python -m benchmarks --help`."""
