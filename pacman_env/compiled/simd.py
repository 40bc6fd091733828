"""SIMD vectors of four lanes, one per ghost or per direction.

In Python, `Lanes` is a NumPy array of four int32, float32 or bool values, and the body of each public function is its
reference implementation. In compiled code, these functions and the operators are vector instructions. An operator
broadcasts a scalar on either side. No arithmetic is fused or reordered, so results are identical on all processors.

A *block* is a vector of 16 lanes. The operators and the lane-wise functions accept blocks too.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import models, register_model

Lanes = Any
LANE_COUNT = 4
BLOCK_SIZE = LANE_COUNT * LANE_COUNT


def make_lanes(first: int, second: int, third: int, fourth: int) -> Lanes:
    """Return an int32 vector with `first`, `second`, `third` and `fourth` in lanes 0 to 3."""
    return np.array([first, second, third, fourth], np.int32)


def to_floats(values: Lanes) -> Lanes:
    """Convert the integer or boolean `values` to float32."""
    return values.astype(np.float32)


def load(table: Any, row: int) -> Lanes:
    """Return `table[row]`, where `table` is contiguous and has four columns."""
    return table[row].copy()


def load_block(table: Any, row: int, column: int) -> Lanes:
    """Return the 16 entries from `table[row, column]` on as int32. `table` is contiguous, with signed integers."""
    return table[row:].ravel()[int(column) :][:BLOCK_SIZE].astype(np.int32)


def tile_lanes(values: Lanes) -> Lanes:
    """Return the block (a, b, c, d, a, b, c, d, ...) for the `values` (a, b, c, d)."""
    return np.tile(values, LANE_COUNT)


def repeat_lanes(values: Lanes) -> Lanes:
    """Return the block (a, a, a, a, b, b, b, b, ...) for the `values` (a, b, c, d)."""
    return np.repeat(values, LANE_COUNT)


def store(table: Any, row: int, values: Lanes) -> None:
    """Write `values` to `row` of the contiguous `table`, viewed with four columns. A block fills four rows."""
    table.reshape(-1)[LANE_COUNT * int(row) :][: len(values)] = values


def gather(table: Any, indices: Lanes) -> Lanes:
    """Return the entries of the one-dimensional `table` at four `indices`."""
    return table[indices]


def prefetch(table: Any, *indices: int) -> None:
    """Start loading `table[*indices]` into the processor's cache."""


def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    """Return `if_true` in the lanes where `condition` is true, and `if_false` in the others."""
    return np.where(condition, if_true, if_false)


def reduce_min(values: Lanes) -> int:
    """Return the minimum of the integer `values`."""
    return int(values.min())


def to_bits(flags: Lanes) -> int:
    """Return a bit mask in which bit i is lane i of `flags`."""
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


_LLVM_ELEMENT_TYPES = {types.int32: ir.IntType(32), types.float32: ir.FloatType(), types.boolean: ir.IntType(1)}


class _LanesType(types.Type):
    def __init__(self, element_type: Any, lane_count: int = LANE_COUNT) -> None:
        self.element_type = element_type
        self.lane_count = lane_count
        self.llvm_type = ir.VectorType(_LLVM_ELEMENT_TYPES[element_type], lane_count)
        super().__init__(name=f"Lanes({element_type}, {lane_count})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: _LanesType) -> None:
        super().__init__(manager, lanes_type, lanes_type.llvm_type)


_INT_LANES = _LanesType(types.int32)
# Signatures, as the classes of their argument types.
_UNARY = [(_LanesType,)]
_BINARY = [(_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)]
_TABLE_ROW = (types.Array, types.Integer)
_TABLE_ENTRY = (types.Array, types.Integer, types.Integer)


def _register(
    function: Callable[..., Any],
    signatures: list[tuple[Any, ...]],
    infer_result_type: Callable[..., Any],
    emit: Callable[..., Any],
) -> None:
    """Register `function` with numba for `signatures`. `infer_result_type` receives the argument types."""

    class Template(AbstractTemplate):
        def generic(self, argument_types: Any, _keyword_types: Any) -> Any:
            for classes in signatures:
                if len(classes) == len(argument_types) and all(map(isinstance, argument_types, classes, strict=True)):
                    result_type = infer_result_type(*argument_types)
                    return result_type(*argument_types)
            return None

    infer_global(function)(Template)
    for classes in signatures:
        lower_builtin(function, *classes)(emit)


def _find_lanes_type(*operand_types: Any) -> Any:
    return next(operand_type for operand_type in operand_types if isinstance(operand_type, _LanesType))


def _build_vector(builder: Any, lanes_type: _LanesType, elements: list[Any]) -> Any:
    vector = ir.Constant(lanes_type.llvm_type, ir.Undefined)
    for lane, element in enumerate(elements):
        vector = builder.insert_element(vector, element, cgutils.int32_t(lane))
    return vector


def _shuffle(builder: Any, vector: Any, source_lanes: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(source_lanes)), source_lanes)
    return builder.shuffle_vector(vector, vector, mask)


def _broadcast_operands(context: Any, builder: Any, operand_types: Any, operands: Any) -> list[Any]:
    """Return `operands` as vectors, with a scalar repeated in every lane."""
    lanes_type = _find_lanes_type(*operand_types)
    vectors = []
    for operand_type, operand in zip(operand_types, operands, strict=True):
        if operand_type == lanes_type:
            vectors.append(operand)
        else:
            element = context.cast(builder, operand, operand_type, lanes_type.element_type)
            vector = _build_vector(builder, lanes_type, [element])
            vectors.append(_shuffle(builder, vector, [0] * lanes_type.lane_count))
    return vectors


def _get_row_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    table_type = signature.args[0]
    table = context.make_array(table_type)(context, builder, args[0])
    rows = builder.bitcast(table.data, _LanesType(table_type.dtype).llvm_type.as_pointer())
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(rows, [row])


def _get_entry_pointer(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    table_type = signature.args[0]
    table = context.make_array(table_type)(context, builder, args[0])
    indices = [context.cast(builder, args[axis], signature.args[axis], types.intp) for axis in range(1, len(args))]
    return cgutils.get_item_pointer(context, builder, table_type, table, indices)


def _emit_make_lanes(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    typed_args = zip(args, signature.args, strict=True)
    elements = [context.cast(builder, value, value_type, types.int32) for value, value_type in typed_args]
    return _build_vector(builder, _INT_LANES, elements)


def _emit_to_floats(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
    convert = builder.uitofp if signature.args[0].element_type == types.boolean else builder.sitofp
    return convert(args[0], signature.return_type.llvm_type)


def _emit_load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.load(_get_row_pointer(context, builder, signature, args), align=4)


def _emit_load_block(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    stored_type = ir.VectorType(ir.IntType(signature.args[0].dtype.bitwidth), BLOCK_SIZE)
    result_type = signature.return_type.llvm_type
    pointer = _get_entry_pointer(context, builder, signature, args)
    values = builder.load(builder.bitcast(pointer, stored_type.as_pointer()), align=1)
    return values if stored_type == result_type else builder.sext(values, result_type)


def _emit_store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values = args[2]
    pointer = _get_row_pointer(context, builder, signature, args)
    builder.store(values, builder.bitcast(pointer, values.type.as_pointer()), align=4)
    return context.get_dummy_value()


def _emit_gather(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    table = context.make_array(signature.args[0])(context, builder, args[0])
    indices = [builder.extract_element(args[1], cgutils.int32_t(lane)) for lane in range(LANE_COUNT)]
    elements = [builder.load(builder.gep(table.data, [index])) for index in indices]
    return _build_vector(builder, signature.return_type, elements)


def _emit_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = builder.bitcast(_get_entry_pointer(context, builder, signature, args), cgutils.voidptr_t)
    function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
    read_access = cgutils.int32_t(0)
    max_locality = cgutils.int32_t(3)
    data_cache = cgutils.int32_t(1)
    builder.call(function, [pointer, read_access, max_locality, data_cache])
    return context.get_dummy_value()


def _emit_where(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if_true, if_false = _broadcast_operands(context, builder, signature.args[1:], args[1:])
    return builder.select(args[0], if_true, if_false)


def _emit_reduce_min(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
    vector_type = args[0].type
    function_type = ir.FunctionType(cgutils.int32_t, [vector_type])
    name = f"llvm.vector.reduce.smin.v{vector_type.count}i32"
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.sext(builder.call(function, args), ir.IntType(64))


def _emit_to_bits(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
    mask = builder.bitcast(args[0], ir.IntType(args[0].type.count))
    return builder.zext(mask, ir.IntType(64))


def _emit_invert(_context: Any, builder: Any, signature: Any, args: Any) -> Any:
    all_ones = ir.Constant(signature.args[0].llvm_type, [-1] * args[0].type.count)
    return builder.xor(args[0], all_ones)


def _register_arithmetic(function: Callable[..., Any], int_instruction: str, float_instruction: str = "") -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_float = signature.return_type.element_type == types.float32
        build_instruction = getattr(builder, float_instruction if is_float else int_instruction)
        return build_instruction(*_broadcast_operands(context, builder, signature.args, args))

    _register(function, _BINARY, _find_lanes_type, emit)


def _register_comparison(function: Callable[..., Any], symbol: str) -> None:
    def infer_result_type(*operand_types: Any) -> _LanesType:
        return _LanesType(types.boolean, _find_lanes_type(*operand_types).lane_count)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        is_float = _find_lanes_type(*signature.args).element_type == types.float32
        compare = builder.fcmp_ordered if is_float else builder.icmp_signed
        return compare(symbol, *_broadcast_operands(context, builder, signature.args, args))

    _register(function, _BINARY, infer_result_type, emit)


def _register_block_shuffle(function: Callable[..., Any]) -> None:
    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        source_lanes = function(np.arange(LANE_COUNT)).tolist()
        return _shuffle(builder, args[0], source_lanes)

    _register(function, _UNARY, lambda values: _LanesType(values.element_type, BLOCK_SIZE), emit)


_register(make_lanes, [(types.Integer,) * LANE_COUNT], lambda *_: _INT_LANES, _emit_make_lanes)
_register(to_floats, _UNARY, lambda values: _LanesType(types.float32, values.lane_count), _emit_to_floats)
_register(load, [_TABLE_ROW], lambda table, _: _LanesType(table.dtype), _emit_load)
_register(load_block, [_TABLE_ENTRY], lambda *_: _LanesType(types.int32, BLOCK_SIZE), _emit_load_block)
_register(store, [(*_TABLE_ROW, _LanesType)], lambda *_: types.none, _emit_store)
_register(gather, [(types.Array, _LanesType)], lambda table, _: _LanesType(table.dtype), _emit_gather)
_register(prefetch, [_TABLE_ENTRY, _TABLE_ROW], lambda *_: types.none, _emit_prefetch)
_register(where, [(_LanesType, *pair) for pair in _BINARY], lambda _, *pair: _find_lanes_type(*pair), _emit_where)
_register(reduce_min, _UNARY, lambda _: types.int64, _emit_reduce_min)
_register(to_bits, _UNARY, lambda _: types.int64, _emit_to_bits)
_register(operator.invert, _UNARY, _find_lanes_type, _emit_invert)
_register_block_shuffle(tile_lanes)
_register_block_shuffle(repeat_lanes)
_register_arithmetic(operator.add, "add", "fadd")
_register_arithmetic(operator.sub, "sub", "fsub")
_register_arithmetic(operator.mul, "mul", "fmul")
_register_arithmetic(operator.truediv, "", "fdiv")
_register_arithmetic(operator.and_, "and_")
_register_arithmetic(operator.or_, "or_")
_register_arithmetic(operator.lshift, "shl")
_register_arithmetic(operator.rshift, "ashr")
_register_comparison(operator.lt, "<")
_register_comparison(operator.le, "<=")
_register_comparison(operator.eq, "==")
_register_comparison(operator.ne, "!=")
_register_comparison(operator.ge, ">=")
_register_comparison(operator.gt, ">")
