"""Bit set operations: single instructions in compiled code, with equivalent Python implementations."""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from pacman_env.compiled.jit import inlined

WORD_SHIFT = 6
WORD_BITS = 1 << WORD_SHIFT


def count_bits(word: Any) -> int:
    """Return the number of set bits in `word`."""
    return int(word).bit_count()


def find_lowest_bit(word: Any) -> int:
    """Return the index of the lowest set bit of `word`, which must not be 0."""
    return (int(word) & -int(word)).bit_length() - 1


@inlined
def has_bit(word: Any, index: int) -> bool:
    """Return whether bit `index` of `word` is set."""
    return bool(np.uint64(word) >> np.uint64(index) & np.uint64(1))


def _infer_result_type(word: Any) -> Any:
    return types.int64 if isinstance(word, types.Integer) else None


@lower_builtin(count_bits, types.Integer)
def _emit_count_bits(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    word = context.cast(builder, args[0], signature.args[0], types.uint64)
    return builder.ctpop(word)


@lower_builtin(find_lowest_bit, types.Integer)
def _emit_find_lowest_bit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    word = context.cast(builder, args[0], signature.args[0], types.uint64)
    return builder.cttz(word, cgutils.false_bit)


type_callable(count_bits)(lambda _context: _infer_result_type)
type_callable(find_lowest_bit)(lambda _context: _infer_result_type)
