import numpy as np

from pacman_env.mazes.reserved_memory import ReservedMemory


def test_repr_reads_no_uncommitted_page():
    assert "array" in repr(ReservedMemory(10**6).view_as(np.dtype(np.uint8)))
