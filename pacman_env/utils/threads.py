"""Limit BLAS, OpenMP and torch to one thread, because the rounding of their sums depends on the thread count."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any


@contextmanager
def limit_threads(*, blas_only: bool = False) -> Iterator[None]:
    """Set the thread count of the loaded BLAS, OpenMP and torch libraries to 1, and restore it on exit.

    OpenMP's count is thread-local, so enter the block on the thread that computes.

    Args:
        blas_only: Whether to leave OpenMP and torch unchanged.
    """
    with ExitStack() as stack:
        for library in list_threaded_libraries():
            if blas_only and getattr(library, "user_api", None) != "blas":
                continue
            thread_count = library.get_num_threads()
            if thread_count > 1:
                library.set_num_threads(1)
                stack.callback(library.set_num_threads, thread_count)
        yield


def list_threaded_libraries() -> list[Any]:
    """Return the loaded libraries that have a thread pool. Each has `get_num_threads` and `set_num_threads`."""
    return _find_threaded_libraries(len(sys.modules))


@lru_cache(maxsize=1)
def _find_threaded_libraries(_module_count: int) -> list[Any]:
    """The search takes milliseconds, so it is cached until an import changes `_module_count`."""
    from threadpoolctl import ThreadpoolController

    if not sys.modules.get("torch"):
        return list(ThreadpoolController().lib_controllers)
    import torch  # blocks if another thread is still importing it

    return [torch, *ThreadpoolController().lib_controllers]  # torch is first, because it reads its count from OpenMP
