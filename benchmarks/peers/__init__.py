"""Other ways to write the same records. None imports recordmill, and none validates."""
