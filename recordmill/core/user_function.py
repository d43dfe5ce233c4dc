"""A function in a user's file, which travels to the workers as its source."""

import linecache
import re
import sys
import traceback
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from types import ModuleType
from typing import Any

from recordmill.schemas.errors import DataError, RecordmillError, UsageError, show, suggest


class UserFunction:
    def __init__(self, path: str, name: str, source: bytes) -> None:
        self.path, self.name, self.source = path, name, source

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.name, self.source)

    @cached_property
    def function(self) -> Any:
        module = ModuleType(f"recordmill_user_{uuid.uuid4().hex}")
        module.__file__ = self.path
        # AutoGraph reads the source of a `tf.function`, and a worker has no such file.
        lines = self.source.decode("utf-8-sig", "replace").splitlines(keepends=True)
        linecache.cache[self.path] = (len(self.source), None, lines, self.path)
        sys.modules[module.__name__] = module  # where a dataclass looks for its annotations
        try:
            exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
        finally:
            del sys.modules[module.__name__]
        functions = {name: each for name, each in vars(module).items() if callable(each)}
        if self.name not in functions:
            hint = suggest(self.name, functions) or " Define it, or name another."
            raise UsageError(f"{self.path} has no function {show(self.name)}.{hint}")
        return functions[self.name]

    @contextmanager
    def blamed(self, features: Sequence[str]) -> Iterator[None]:
        """Around loading and calling: name the line of the user's file at which either failed."""
        try:
            yield
        except (Exception, SystemExit) as error:
            frames = traceback.walk_tb(error.__traceback__)
            lines = [line for frame, line in frames if frame.f_code.co_filename == self.path]
            if isinstance(error, SyntaxError) and error.lineno:
                lines.append(error.lineno)
            if isinstance(error, RecordmillError | OSError) and not lines:
                raise
            place = f"{self.path}, line {lines[-1]}" if lines else self.path
            kind = DataError if isinstance(error, DataError | OSError) else UsageError
            raise kind(f"{place}: {self.explain(error, features)}") from None

    def explain(self, error: BaseException, features: Sequence[str]) -> str:
        if isinstance(error, RecordmillError):
            return error.message
        text = error.msg if isinstance(error, SyntaxError) else str(error)
        cause = f"{type(error).__name__}: {text.strip():.600}"
        if isinstance(error, KeyError) and error.args and features:
            # Arrow puts the name in a sentence.
            key = re.sub(r'^Field "(.*)" does not exist.*', r"\1", str(error.args[0]))
            known = f" The inputs are: {', '.join(features):.600}."
            return cause if key in features else f"{cause}.{suggest(key, features) or known}"
        if isinstance(error, ModuleNotFoundError):
            return f"{cause}. The file travels alone, so it can import only installed packages."
        return cause
