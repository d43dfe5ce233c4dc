"""Compiling the template is the slowest part of a small report, so it is kept with the kernels."""

import os
from contextlib import suppress

from jinja2.bccache import Bucket, FileSystemBytecodeCache

from recordmill.kernels.cache import CACHE_FOLDER


class TemplateCache(FileSystemBytecodeCache):
    """A full disk costs only the time to compile."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            os.makedirs(self.directory, exist_ok=True)
            super().dump_bytecode(bucket)


def template_cache() -> TemplateCache | None:
    return TemplateCache(CACHE_FOLDER) if CACHE_FOLDER else None
