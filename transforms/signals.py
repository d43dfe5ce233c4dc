"""How local workers tell the launcher of progress and failure while a job runs.

Beam's metrics appear only when a local job has ended, so threads share these objects instead.
"""

import threading
import uuid
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from recordmill.schemas.errors import RecordmillError, file_error

ORIGINALS: "weakref.WeakValueDictionary[str, LauncherState]" = weakref.WeakValueDictionary()


class LauncherState:
    """Pickled as a token, which finds the original in the launcher's process.

    Anywhere else it gives a new object, made from `settings`, that nobody hears.
    """

    def __init__(self, *settings: Any) -> None:
        self.settings, self.token = settings, uuid.uuid4().hex
        self.is_heard = True
        self.lock = threading.Lock()
        ORIGINALS[self.token] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return find_state, (type(self), self.token, self.settings)


def find_state(kind: type[LauncherState], token: str, settings: tuple[Any, ...]) -> LauncherState:
    if (state := ORIGINALS.get(token)) is None:
        state = kind(*settings)
        state.is_heard = False
    return state


class Progress(LauncherState):
    """Passes the number of input bytes that were read on to `listener`."""

    listener: Callable[[int], None] | None = None

    def advance(self, size: int) -> None:
        with self.lock:
            if self.listener:
                self.listener(size)


class Stopped(Exception):
    """Ends a worker's bundle because another has failed, or the user has interrupted."""


class Alarm(LauncherState):
    """Keeps a job's first failure, and stops the other workers."""

    failure: BaseException | None = None

    def stop(self, failure: BaseException) -> None:
        with self.lock:
            if self.is_heard:
                self.failure = self.failure or failure

    def check(self) -> None:
        if self.failure:
            raise Stopped

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Stop the other workers too, if the body fails."""
        try:
            yield
        except OSError as error:
            self.stop(failure := file_error(error))
            raise failure from None
        except RecordmillError as error:
            self.stop(error)
            raise
