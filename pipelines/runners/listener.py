"""What a job tells whoever started it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Listener:
    """Hears nothing. The command line's `Console` shows it all."""

    def say(self, line: str) -> None:
        pass

    @contextmanager
    def progress(self, doing: str, total_bytes: int) -> Iterator[Callable[[int], None]]:
        yield lambda size: None
