"""TFRecord files, and datasets of them, as input."""
