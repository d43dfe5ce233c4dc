"""Time series, and the windows that are cut from them."""
