"""numba types for `LANES` float64 values at once, or twice as many float32, with IEEE arithmetic.

numba's loop vectoriser gives up on aliasing, branches and reductions. With these types the kernels state
their vectors outright, and LLVM maps them onto whatever registers the processor has. A plain number
may stand wherever lanes are expected, and takes the precision of the other operands, or else float64.
Nothing here checks bounds.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 16
LANES_32 = 2 * LANES

Lanes = Any
Row = Any  # the address of a run of values

_INDEX = ir.IntType(32)
VECTORS = {64: ir.VectorType(ir.DoubleType(), LANES), 32: ir.VectorType(ir.FloatType(), LANES_32)}


class _LanesType(types.Type):
    """Values of this `dtype`, or the `flags` that comparing them gives."""

    def __init__(self, dtype: Any, flags: bool = False) -> None:
        super().__init__(f"{'flags' if flags else 'lanes'} of {dtype}")
        self.dtype, self.flags = dtype, flags


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front: Any) -> None:
        vector = VECTORS[front.dtype.bitwidth]
        super().__init__(
            manager, front, ir.VectorType(ir.IntType(1), vector.count) if front.flags else vector
        )


def _dtype(*kinds: Any) -> Any:
    return next((kind.dtype for kind in kinds if not isinstance(kind, types.Number)), types.float64)


def _lanes(*kinds: Any) -> Any:
    return _LanesType(_dtype(*kinds))


def _flags(*kinds: Any) -> Any:
    return _LanesType(_dtype(*kinds), flags=True)


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dtype = _dtype(*signature.args)
        vector = VECTORS[dtype.bitwidth]

        def widen(value: Any, kind: Any) -> Any:
            if not isinstance(kind, types.Number):
                return value
            scalar = context.cast(builder, value, kind, dtype)
            first = builder.insert_element(vector(ir.Undefined), scalar, _INDEX(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, vector.count)(None))

        return build(builder, *map(widen, args, signature.args))

    return lower


def _overload_binary(symbol: Callable[..., Any], result: Any, build: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: result(a, b) if _LanesType in (type(a), type(b)) else None)
    for pair in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(symbol, *pair)(_lowering(build))


_overload_binary(operator.add, _lanes, ir.IRBuilder.fadd)
_overload_binary(operator.sub, _lanes, ir.IRBuilder.fsub)
_overload_binary(operator.mul, _lanes, ir.IRBuilder.fmul)
_overload_binary(operator.truediv, _lanes, ir.IRBuilder.fdiv)
_overload_binary(operator.lt, _flags, lambda builder, a, b: builder.fcmp_ordered("<", a, b))
_overload_binary(operator.gt, _flags, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_overload_binary(operator.eq, _flags, lambda builder, a, b: builder.fcmp_ordered("==", a, b))


def _primitive(arity: int, result: Any, build: Callable[..., Any]) -> Any:
    typers: dict[int, Callable[..., Any]] = {
        1: lambda _, a: (result(a)(a), _lowering(build)),
        2: lambda _, a, b: (result(a, b)(a, b), _lowering(build)),
        3: lambda _, a, b, c: (result(a, b, c)(a, b, c), _lowering(build)),
    }
    return intrinsic(typers[arity])


def _llvm(name: str, arity: int) -> Any:
    def build(builder: Any, *args: Any) -> Any:
        vector = args[0].type
        whole = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
        kind = ir.FunctionType(vector, [vector] * arity)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, whole), args)

    return _primitive(arity, _lanes, build)


def from_c_library(name: str, arity: int) -> Any:
    """A function of `math.h`, called once for each float64 lane."""

    def build(builder: Any, *args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * arity)
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        result = VECTORS[64](ir.Undefined)
        for lane in map(_INDEX, range(LANES)):
            value = builder.call(function, [builder.extract_element(arg, lane) for arg in args])
            result = builder.insert_element(result, value, lane)
        return result

    return _primitive(arity, _lanes, build)


def on_bits(build: Callable[..., Any], arity: int = 1) -> Any:
    """`build` gets the lanes as integers, and what it gives is read as floats."""

    def cast(builder: Any, *values: Any) -> Any:
        vector = values[0].type
        integers = ir.VectorType(ir.IntType(64 * LANES // vector.count), vector.count)
        return builder.bitcast(build(builder, *(builder.bitcast(x, integers) for x in values)), vector)

    return _primitive(arity, _lanes, cast)


def _sum(builder: Any, value: Any) -> Any:
    width = value.type.count
    while width > 1:
        width //= 2
        picks = [ir.VectorType(_INDEX, width)(list(range(at, at + width))) for at in (0, width)]
        value = builder.fadd(*(builder.shuffle_vector(value, value, pick) for pick in picks))
    return builder.fpext(builder.extract_element(value, _INDEX(0)), ir.DoubleType())


def _all(builder: Any, flags: Any) -> Any:
    bits = ir.IntType(flags.type.count)
    return builder.icmp_signed("==", builder.bitcast(flags, bits), bits(-1))


spread = _primitive(1, _lanes, lambda _, value: value)
spread_like = _primitive(2, _lanes, lambda _, row, value: value)  # in the precision of a row
where = _primitive(3, _lanes, ir.IRBuilder.select)
total = _primitive(1, lambda _: types.float64, _sum)
every = _primitive(1, lambda _: types.boolean, _all)
fma, sqrt, fabs, rint = _llvm("fma", 3), _llvm("sqrt", 1), _llvm("fabs", 1), _llvm("rint", 1)
copysign = _llvm("copysign", 2)

# These three call the C library once per lane.
slow_sin, slow_cos, slow_pow = _llvm("sin", 1), _llvm("cos", 1), _llvm("pow", 2)

negate_if_odd = on_bits(
    lambda builder, bits, count: builder.xor(
        bits, builder.shl(count, bits.type(bits.type.element.width - 1))
    ),
    2,
)
# These three are for float64.
low_bits_to_exponent = on_bits(lambda builder, bits: builder.shl(bits, bits.type(52)))
exponent_plus_2_52 = on_bits(
    lambda builder, bits: builder.or_(builder.lshr(bits, bits.type(52)), bits.type(1075 << 52))
)
mantissa = on_bits(
    lambda builder, bits: builder.or_(builder.and_(bits, bits.type(2**52 - 1)), bits.type(1023 << 52))
)


def _address(builder: Any, kind: Any, row: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(row, [index]), VECTORS[kind.dtype.bitwidth].as_pointer())


@intrinsic
def lanes_of(_: Any, row: Any) -> Any:
    """How many values of this row one `load` takes."""
    return types.int64(row), lambda *_: ir.IntType(64)(VECTORS[row.dtype.bitwidth].count)


@intrinsic
def load(_: Any, row: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(builder, row, *args), align=row.dtype.bitwidth // 8)

    return _lanes(row)(row, types.int64), lower


@intrinsic
def store(_: Any, row: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(builder, row, *args[:2]), align=row.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.none(row, types.int64, _lanes(row)), lower


@intrinsic
def row_of(_: Any, table: Any, index: Any, start: Any) -> Any:
    """The address of `table[index, start]` in a C-ordered array, whose leading axes count as one."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(table)(context, builder, args[0])
        width = builder.extract_value(array.shape, table.ndim - 1)
        return builder.gep(array.data, [builder.add(builder.mul(args[1], width), args[2])])

    return types.CPointer(table.dtype)(table, types.int64, types.int64), lower
