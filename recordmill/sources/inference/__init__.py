"""From what the input's values look like to the types of its features."""
