"""NumPy record types declared as annotated classes, so that compiled code uses field names and mypy checks them."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Protocol,
    Self,
    SupportsIndex,
    cast,
    get_args,
    get_type_hints,
    overload,
)

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# Unsigned types are for indices, where they avoid numba's check for a negative index, and for bit sets.
# Values that are subtracted have signed types.
U8 = Annotated[int, np.uint8]
U16 = Annotated[int, np.uint16]
U32 = Annotated[int, np.uint32]
U64 = Annotated[Any, np.uint64]
I16 = Annotated[int, np.int16]
I32 = Annotated[int, np.int32]
I64 = Annotated[int, np.int64]
F32 = Annotated[float, np.float32]
F64 = Annotated[float, np.float64]
Flag = Annotated[bool, np.bool_]


class Record:
    """The base class of record declarations.

    Each field is a scalar type from this module, another record, or `Annotated[Table[item], *shape]`.
    """

    is_padded = True  # whether the size is rounded up to the alignment; False saves memory in a long table

    if TYPE_CHECKING:  # at run time a record is an `np.record`
        dtype: np.dtype[Any]

        def __getitem__(self, field: str, /) -> Any: ...
        def __setitem__(self, field: str, value: Any, /) -> None: ...


# Casts for compiled code, in which `int(value)` keeps the integer type of `value`.
to_uint8: Callable[[int], int] = np.uint8  # type: ignore[assignment]
to_int64: Callable[[Any], int] = np.int64  # type: ignore[assignment]


class Table[Item](Protocol):
    """An array of records or scalars, as compiled code sees it."""

    def __getitem__(self, index: int | tuple[int, ...], /) -> Item: ...
    def __setitem__(self, index: int | tuple[int, ...], value: Item, /) -> None: ...
    def __iter__(self) -> Iterator[Item]: ...
    def __len__(self) -> int: ...


if TYPE_CHECKING:

    class RecordArray[Item](np.ndarray[Any, np.dtype[Any]]):
        """A NumPy array of `Item` records, as Python code sees it. Kernels accept it as a `Table[Item]`.

        An integer index returns a record, a field name returns that column, and any other index returns a sub-array.
        """

        @overload  # type: ignore[override]
        def __getitem__(self, index: str, /) -> Array: ...
        @overload
        def __getitem__(self, index: Array | slice | list[int], /) -> Self: ...
        @overload
        def __getitem__(self, index: SupportsIndex | tuple[int, ...], /) -> Item: ...
        def __getitem__(self, index: Any, /) -> Any: ...
        def __iter__(self) -> Iterator[Item]: ...  # type: ignore[override]

else:
    type RecordArray[Item] = np.ndarray


@cache
def get_dtype(record_class: type) -> np.dtype[Any]:
    """Return the dtype of `record_class`, a `Record` subclass.

    Its scalars are `np.record`, so fields are attributes in Python too.
    """
    hints = get_type_hints(record_class, include_extras=True)
    field_dtypes = [_get_field_dtype(hint) for hint in hints.values()]
    # NumPy loses the alignment of a nested `np.record`, so the offsets are computed here.
    offsets = []
    size = 0
    for field_dtype in field_dtypes:
        size += -size % _get_alignment(field_dtype)
        offsets.append(size)
        size += field_dtype.itemsize
    if getattr(record_class, "is_padded", True):
        size += -size % max(map(_get_alignment, field_dtypes))
    return np.dtype((np.record, {"names": list(hints), "formats": field_dtypes, "offsets": offsets, "itemsize": size}))


def allocate[Item](record_class: type[Item], count: int = 1) -> RecordArray[Item]:
    """Return an array of `count` zeroed records of `record_class`.

    Pass the array to kernels even if `count` is 1: passing a single record takes ten times as long.
    """
    return cast("RecordArray[Item]", np.zeros(count, get_dtype(cast(type, record_class))))


def _get_alignment(dtype: np.dtype[Any]) -> int:
    element_dtype = dtype.base
    if element_dtype.names:
        return max(_get_alignment(element_dtype[name]) for name in element_dtype.names)
    return element_dtype.alignment


def _get_field_dtype(hint: Any) -> np.dtype[Any]:
    if isinstance(hint, type):
        return get_dtype(hint)
    base_type, *metadata = get_args(hint)
    if item_hints := get_args(base_type):  # a table, whose metadata is its shape
        return cast(np.dtype[Any], np.dtype((_get_field_dtype(item_hints[0]), tuple(metadata))))
    return cast(np.dtype[Any], np.dtype(metadata[0]))
