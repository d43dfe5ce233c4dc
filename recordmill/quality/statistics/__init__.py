"""Statistics of the records: made a batch at a time, folded, and checked."""
