"""A numba type for `LANES` float64 values at once, with IEEE arithmetic in every lane.

numba's loop vectoriser gives up on aliasing, branches and reductions. With this type the kernels state
their vectors outright, and LLVM maps them onto whatever registers the processor has. A plain number
may stand wherever lanes are expected. Nothing here checks bounds.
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

Lanes = Any
Row = Any  # the address of a run of float64 values

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(64), LANES)
_FLAGS = ir.VectorType(ir.IntType(1), LANES)


class _LanesType(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name)


_lanes, _flags, _row = _LanesType("lanes"), _LanesType("flags"), types.CPointer(types.float64)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front: Any) -> None:
        super().__init__(manager, front, _FLOATS if front == _lanes else _FLAGS)


def _lowering(build: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def widen(value: Any, kind: Any) -> Any:
            if not isinstance(kind, types.Number):
                return value
            scalar = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))

        return build(builder, *map(widen, args, signature.args))

    return lower


def _overload_binary(symbol: Callable[..., Any], result: Any, build: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda _: lambda a, b: result if _lanes in (a, b) else None)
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
        1: lambda _, a: (result(a), _lowering(build)),
        2: lambda _, a, b: (result(a, b), _lowering(build)),
        3: lambda _, a, b, c: (result(a, b, c), _lowering(build)),
    }
    return intrinsic(typers[arity])


def _llvm(name: str, arity: int) -> Any:
    def build(builder: Any, *args: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * arity)
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
        return builder.call(function, args)

    return _primitive(arity, _lanes, build)


def from_c_library(name: str, arity: int) -> Any:
    """A function of `math.h`, called once for each lane."""

    def build(builder: Any, *args: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * arity)
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        result = _FLOATS(ir.Undefined)
        for lane in map(ir.IntType(32), range(LANES)):
            value = builder.call(function, [builder.extract_element(arg, lane) for arg in args])
            result = builder.insert_element(result, value, lane)
        return result

    return _primitive(arity, _lanes, build)


def _on_bits(build: Callable[..., Any], arity: int = 1) -> Any:
    def on_bits(builder: Any, *values: Any) -> Any:
        bits = [builder.bitcast(value, _INTEGERS) for value in values]
        return builder.bitcast(build(builder, *bits), _FLOATS)

    return _primitive(arity, _lanes, on_bits)


def _sum(builder: Any, value: Any) -> Any:
    width = LANES
    while width > 1:
        width //= 2
        picks = [ir.VectorType(ir.IntType(32), width)(list(range(at, at + width))) for at in (0, width)]
        value = builder.fadd(*(builder.shuffle_vector(value, value, pick) for pick in picks))
    return builder.extract_element(value, ir.IntType(32)(0))


def _all(builder: Any, flags: Any) -> Any:
    return builder.icmp_signed("==", builder.bitcast(flags, ir.IntType(LANES)), ir.IntType(LANES)(-1))


def _each(bits: int) -> Any:
    return _INTEGERS([bits] * LANES)


spread = _primitive(1, _lanes, lambda _, value: value)
where = _primitive(3, _lanes, ir.IRBuilder.select)
total = _primitive(1, types.float64, _sum)
every = _primitive(1, types.boolean, _all)
fma, sqrt, fabs, rint = _llvm("fma", 3), _llvm("sqrt", 1), _llvm("fabs", 1), _llvm("rint", 1)
copysign = _llvm("copysign", 2)

# These three call the C library once per lane.
slow_sin, slow_cos, slow_pow = _llvm("sin", 1), _llvm("cos", 1), _llvm("pow", 2)

low_bits_to_exponent = _on_bits(lambda builder, bits: builder.shl(bits, _each(52)))
negate_if_odd = _on_bits(lambda builder, bits, count: builder.xor(bits, builder.shl(count, _each(63))), 2)
exponent_plus_2_52 = _on_bits(
    lambda builder, bits: builder.or_(builder.lshr(bits, _each(52)), _each(1075 << 52))
)
mantissa = _on_bits(
    lambda builder, bits: builder.or_(builder.and_(bits, _each(2**52 - 1)), _each(1023 << 52))
)


def _address(builder: Any, row: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(row, [index]), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, row: Any, index: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(builder, *args), align=8)

    return _lanes(_row, types.int64), lower


@intrinsic
def store(_: Any, row: Any, index: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(builder, *args[:2]), align=8)
        return context.get_dummy_value()

    return types.none(_row, types.int64, _lanes), lower


@intrinsic
def row_of(_: Any, table: Any, index: Any, start: Any) -> Any:
    """The address of `table[index, start]` in a C-ordered float64 matrix."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array = context.make_array(table)(context, builder, args[0])
        width = builder.extract_value(array.shape, 1)
        return builder.gep(array.data, [builder.add(builder.mul(args[1], width), args[2])])

    return _row(table, types.int64, types.int64), lower
