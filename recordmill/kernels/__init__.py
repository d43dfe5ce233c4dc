"""Compiled building blocks that the kernels of several formats share."""
