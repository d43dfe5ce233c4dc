"""LibSVM and SVMlight text."""
