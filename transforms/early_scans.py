"""Scanning the input on an idle core, while a local job imports Beam and builds its graph."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from itertools import islice
from typing import Any

from recordmill.core.source import Scanned, Source, Span, needs_scan
from recordmill.storage.listing import InputFile
from recordmill.storage.with_archives import is_near
from recordmill.transforms.signals import LauncherState


class EarlyScans(LauncherState):
    """What a thread has found by the time that the graph begins its own scans."""

    def __init__(self) -> None:
        super().__init__()
        self.found: dict[Span, Any] = {}
        self.is_over = False

    def scan(self, source: Scanned, span: Span) -> Any:
        self.is_over = True
        is_known = span.detail is None and span in self.found
        return self.found[span] if is_known else source.scan(span)

    def find(self, source: Scanned, spans: Iterable[Span]) -> None:
        with suppress(Exception):  # the graph meets it again, and says what is wrong
            for span in spans:
                if self.is_over:
                    return
                self.found[span] = source.scan(span)

    @contextmanager
    def begun(self, source: Source | None, files: Sequence[InputFile]) -> Iterator[None]:
        if not isinstance(source, Scanned) or not needs_scan(source, files):
            yield
            return
        spans = cut_spans(own := copy(source), files)  # the original is pickled meanwhile
        # The first scan loads kernels, whose imports must not overlap with Beam's.
        self.find(own, islice(spans, 1))
        (thread := threading.Thread(target=self.find, args=(own, spans), daemon=True)).start()
        try:
            yield
        finally:
            self.is_over = True
            thread.join()


def cut_spans(source: Scanned, files: Sequence[InputFile]) -> Iterator[Span]:
    large = [file for file in files if source.is_cut(file) and is_near(source.storage, file.path)]
    for span, *_ in source.plan(large):
        if span.detail is None and not span.is_whole:
            yield span
