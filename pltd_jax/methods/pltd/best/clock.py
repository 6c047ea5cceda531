"""Counts a search's seconds of work, which leave out loading and compiling."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter


class Clock:
    seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        started = perf_counter()
        yield
        self.seconds += perf_counter() - started
