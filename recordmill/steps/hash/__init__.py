"""The step `hash`."""
