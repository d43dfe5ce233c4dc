"""Text as words, and words as ids."""
