"""The one place where tests reach inside: small units take the large files' path on tiny data."""

from contextlib import nullcontext
from unittest.mock import patch


def units_of(size):
    """Inside it, jobs cut their input into units of `size` bytes. None leaves the usual size."""
    return patch("recordmill.core.source.UNIT_BYTES", size) if size else nullcontext()
