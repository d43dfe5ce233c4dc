"""Bringing the rows of each group together, through files in the workspace."""
