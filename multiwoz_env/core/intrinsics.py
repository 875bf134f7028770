"""What numba has no fast spelling for. Each has a plain Python body, which runs under NUMBA_DISABLE_JIT."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import default_manager
from numba.extending import lower_builtin, type_callable

Function = TypeVar("Function", bound=Callable[..., Any])

CACHE_LINE = 64
GATHER_WIDTH = 32
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


def _lowered(result: Any, arity: int, emit: Callable[..., Any]) -> Callable[[Function], Function]:
    """In compiled code, replace the function by what `emit(builder, types, *values)` builds."""
    typers: dict[int, Any] = {1: lambda a: result, 2: lambda a, b: result, 4: lambda a, b, c, d: result}

    def register(function: Function) -> Function:
        type_callable(function)(lambda context: typers[arity])

        @lower_builtin(function, *[types.Any] * arity)
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = emit(builder, signature.args, *values)
            return context.get_dummy_value() if result is types.void else value

        return function

    return register


@_lowered(types.int64, 1, lambda builder, _, mask: builder.ctpop(mask))
def size(mask: int) -> int:
    """How many bits of an int64 are set."""
    return (int(mask) % (1 << 64)).bit_count()


@_lowered(types.int64, 1, lambda builder, _, mask: builder.cttz(mask, cgutils.false_bit))
def lowest(mask: int) -> int:
    """The position of an int64's lowest set bit."""
    return (int(mask) & -int(mask)).bit_length() - 1


def _wrapped(number: int) -> Any:
    return np.int64((number + (1 << 63)) % (1 << 64) - (1 << 63))


@_lowered(types.int64, 2, lambda builder, _, left, right: builder.add(left, right))
def wrapping_add(left: int, right: int) -> int:
    """For int64s whose sum may overflow, which `+` leaves undefined in compiled code."""
    return _wrapped(int(left) + int(right))


@_lowered(types.int64, 2, lambda builder, _, left, right: builder.mul(left, right))
def wrapping_multiply(left: int, right: int) -> int:
    return _wrapped(int(left) * int(right))


@_lowered(
    types.void,
    2,
    lambda builder, kinds, to, source: cgutils.raw_memcpy(builder, to, source, _INT64(1), kinds[0].size),
)
def copy_record(target: Any, source: Any) -> None:
    """numba's own assignment copies a byte at a time."""
    for name in target.dtype.names:
        target[name] = source[name]


def _vector(builder: Any, numbers: list[Any]) -> Any:
    vector = ir.Constant(ir.VectorType(_INT64, len(numbers)), None)
    for place, number in enumerate(numbers):
        vector = builder.insert_element(vector, number, _INT32(place))
    return vector


def _emit_spread(builder: Any, kinds: Any, out: Any, at: Any, mask: Any, tuple_of_bits: Any) -> Any:
    bits = cgutils.unpack_tuple(builder, tuple_of_bits)
    # LLVM is dependable only on widths that are powers of two, so the last vector overlaps the one before.
    width = min(8, 1 << len(bits).bit_length() - 1)
    masks, floats = _vector(builder, [mask] * width), ir.VectorType(ir.FloatType(), width)
    data = builder.gep(builder.extract_value(out, default_manager[kinds[0]].get_field_position("data")), [at])
    for start in (*range(0, len(bits) - width, width), len(bits) - width):
        chosen = builder.and_(masks, _vector(builder, bits[start : start + width]))
        flags = builder.uitofp(builder.icmp_unsigned("!=", chosen, chosen.type(None)), floats)
        builder.store(
            flags, builder.bitcast(builder.gep(data, [_INT64(start)]), floats.as_pointer()), align=4
        )
    return builder.add(at, _INT64(len(bits)))


@_lowered(types.int64, 4, _emit_spread)
def spread(out: np.ndarray, at: int, mask: int, bits: tuple[int, ...]) -> int:
    """Write whether `mask` has each of `bits` to a contiguous float32 array. Returns where that ended."""
    out[at : at + len(bits)] = mask & np.array(bits) != 0
    return at + len(bits)


def _emit_gather(builder: Any, kinds: Any, values: Any, at: Any) -> Any:
    data = builder.extract_value(values, default_manager[kinds[0]].get_field_position("data"))
    vector = ir.VectorType(data.type.pointee, GATHER_WIDTH)
    numbers = builder.load(builder.bitcast(builder.gep(data, [at]), vector.as_pointer()), align=1)
    if isinstance(kinds[0].dtype, types.Float):
        flags = builder.fcmp_ordered(">", numbers, vector([0.5] * GATHER_WIDTH))
    else:
        compare = builder.icmp_unsigned if kinds[0].dtype == types.uint8 else builder.icmp_signed
        flags = compare(">", numbers, vector(None))
    return builder.zext(builder.bitcast(flags, _INT32), _INT64)


@_lowered(types.int64, 2, _emit_gather)
def gather(values: np.ndarray, at: int) -> int:
    """Which of `GATHER_WIDTH` numbers of a contiguous array, from flat position `at`, are above a half."""
    return sum(1 << int(place) for place in np.flatnonzero(values.ravel()[at : at + GATHER_WIDTH] > 0.5))


def _emit_prefetch(builder: Any, _: Any, record: Any, offset: Any) -> None:
    signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
    fetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    address = builder.gep(builder.bitcast(record, cgutils.voidptr_t), [offset])
    builder.call(fetch, [address, _INT32(0), _INT32(0), _INT32(1)])  # to read, once, as data


@_lowered(types.void, 2, _emit_prefetch)
def prefetch(record: Any, offset: int) -> None:
    """Ask the processor to fetch the cache line at a byte of a record. It changes no result."""
