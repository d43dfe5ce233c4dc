"""Files, on disk and on object stores: access, listing and compression."""
