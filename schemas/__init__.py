"""The spec, the manifest and the errors: data only."""
