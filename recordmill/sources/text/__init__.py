"""What the text formats share: encodings, row boundaries, and cells to columns."""
