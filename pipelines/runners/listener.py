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


class WithoutRepeats(Listener):
    """For a job that may start again."""

    def __init__(self, listener: Listener) -> None:
        self.listener, self.said = listener, set[str]()

    def say(self, line: str) -> None:
        if line not in self.said:
            self.said.add(line)
            self.listener.say(line)

    @contextmanager
    def progress(self, doing: str, total_bytes: int) -> Iterator[Callable[[int], None]]:
        with self.listener.progress(doing, total_bytes) as advance:
            yield advance
