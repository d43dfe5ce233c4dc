"""Datasets that grow: which partitions to write, under what spec, and how each lands."""
