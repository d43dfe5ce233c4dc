"""Every use of another library's private API."""
