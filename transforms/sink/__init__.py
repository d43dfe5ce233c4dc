"""From batches to shards: stage, lay out, write."""
