"""A clock that stops while numba compiles a function or loads one from its cache."""

import threading
from time import perf_counter

from numba.core import event


class _CompilerTimer(event.Listener):
    """Sums the wall time during which any thread holds or waits for the compiler's lock."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._depth = 0
        self._start_time = 0.0
        self._total_seconds = 0.0

    def on_start(self, _event: event.Event) -> None:
        with self._lock:
            if not self._depth:
                self._start_time = perf_counter()
            self._depth += 1

    def on_end(self, _event: event.Event) -> None:
        with self._lock:
            if self._depth == 1:
                self._total_seconds += perf_counter() - self._start_time
            self._depth = max(0, self._depth - 1)  # the lock may have been acquired before this module was imported

    def get_time(self) -> float:
        with self._lock:
            return (self._start_time if self._depth else perf_counter()) - self._total_seconds


_TIMER = _CompilerTimer()
event.register("numba:compiler_lock", _TIMER)


def get_training_time() -> float:
    """Return a time in seconds. The difference of two is the wall time between them, without compilation."""
    return _TIMER.get_time()
