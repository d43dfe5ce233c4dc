"""The Beam transforms that jobs are made of."""
