"""The step `vocabulary`."""
