"""Address space that counts against the system's memory limits only where it has been committed.

Windows charges a writable mapping to its commit limit at once, as Linux does under `ulimit -d` or strict overcommit.
"""

import ctypes
import mmap
import sys
import weakref
from typing import Any

import numpy as np

from pacman_env.compiled.records import Array

if sys.platform == "win32":
    IS_READABLE_BEFORE_COMMIT = False
    _MEM_COMMIT = 0x1000
    _MEM_RESERVE = 0x2000
    _MEM_RELEASE = 0x8000
    _PAGE_READWRITE = 0x04
    _kernel32 = ctypes.WinDLL("kernel32")
    _kernel32.VirtualAlloc.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint32, ctypes.c_uint32)
    _kernel32.VirtualAlloc.restype = ctypes.c_void_p
    _kernel32.VirtualFree.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_uint32)

    def _reserve_pages(owner: object, byte_count: int) -> int:
        address = _kernel32.VirtualAlloc(None, byte_count, _MEM_RESERVE, _PAGE_READWRITE)
        if not address:
            raise MemoryError(f"cannot reserve {byte_count:,} bytes of address space")
        weakref.finalize(owner, _kernel32.VirtualFree, address, 0, _MEM_RELEASE).atexit = False
        return int(address)

    def _commit_pages(address: int, byte_count: int) -> bool:
        return bool(_kernel32.VirtualAlloc(address, byte_count, _MEM_COMMIT, _PAGE_READWRITE))

else:
    IS_READABLE_BEFORE_COMMIT = True
    _libc = ctypes.CDLL(None)
    _libc.mprotect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)

    def _reserve_pages(owner: object, byte_count: int) -> int:
        mapping = mmap.mmap(-1, byte_count, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ)
        weakref.finalize(owner, mapping.close).atexit = False  # daemon threads may still be playing at exit
        return np.frombuffer(mapping, np.uint8).ctypes.data

    def _commit_pages(address: int, byte_count: int) -> bool:
        return bool(_libc.mprotect(address, byte_count, mmap.PROT_READ | mmap.PROT_WRITE) == 0)


class ReservedMemory:
    """A range of zeroed address space. Commit a part before writing it, and on Windows before reading it."""

    def __init__(self, byte_count: int) -> None:
        self._address = _reserve_pages(self, byte_count)
        self.__array_interface__ = {
            "version": 3,
            "shape": (byte_count,),
            "typestr": "|u1",
            "data": (self._address, False),
        }

    def commit(self, offset: int, byte_count: int) -> None:
        """Make the pages that contain the `byte_count` bytes from `offset` writable.

        Pages that are committed already keep their content.

        Raises:
            MemoryError: If the operating system cannot commit the pages.
        """
        page_offset = offset % mmap.PAGESIZE
        if not _commit_pages(self._address + offset - page_offset, page_offset + byte_count):
            raise MemoryError(f"cannot commit {byte_count:,} bytes of memory")

    def view_as(self, dtype: np.dtype[Any]) -> Array:
        """Return an array of `dtype` over the whole range. The array keeps this object alive."""
        array = np.asarray(self).view(dtype)
        return array if IS_READABLE_BEFORE_COMMIT else array.view(_UnprintableArray)


class _UnprintableArray(np.ndarray[Any, np.dtype[Any]]):
    """An array whose `repr` reads no element, as a debugger or a traceback would otherwise read uncommitted pages."""

    def __repr__(self) -> str:
        return f"<array of shape {self.shape} in reserved memory>"

    __str__ = __repr__
