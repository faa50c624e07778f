"""A SIMD value for kernels: 64 bytes of numbers that are computed on at once.

Numba vectorises simple loops only. With this type a kernel keeps vectors in registers across
branches, as a tree search must. LLVM lowers it to what the processor has: one AVX-512 register,
two AVX2 ones or four NEON ones.

Lanes support `+ += - * /`, with each other and with a scalar on the right; those of integers
only add. Loads and stores take an offset into the flat memory of a C-contiguous array, and check
no bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from desnow.compute.jit import inline

Lanes: TypeAlias = Any
Four: TypeAlias = tuple[Lanes, Lanes, Lanes, Lanes]

_BITS = 512  # The widest register that processors have.
DOUBLES = _BITS // 64  # Lanes of float64.
SINGLES = _BITS // 32  # Lanes of float32.


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.count = _BITS // dtype.bitwidth
        super().__init__(f"Lanes({dtype})")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, lanes.count))


def _repeat(builder: Any, scalar: Any, count: int) -> Any:
    blank = ir.VectorType(scalar.type, count)(ir.Undefined)
    first = builder.insert_element(blank, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(ir.IntType(32), count)(None))


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, lanes: _LanesType) -> Any:
    if given == lanes:
        return value
    return _repeat(builder, context.cast(builder, value, given, lanes.dtype), lanes.count)


def _generator(emit: Callable[..., Any]) -> Callable[..., Any]:
    """For an operation on lanes and a second operand, which is repeated if it is a scalar."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        return emit(builder, args[0], _as_lanes(context, builder, args[1], right, left))

    return generate


def _lanewise(emit: Callable[..., Any], result: Any = None) -> Callable[..., Any]:
    def typer(_: Any, left: Any, right: Any) -> Any:
        return (result or left)(left, right), _generator(emit)

    return intrinsic(typer)  # type: ignore[no-any-return]


def _define_operator(symbol: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Numba's `overload` would compile a function of its own for each pair of operands."""
    type_callable(symbol)(lambda _: lambda left, right: left if type(left) is _LanesType else None)
    lower_builtin(symbol, _LanesType, types.Any)(_generator(emit))


def _add(builder: Any, left: Any, right: Any) -> Any:
    return (builder.add if isinstance(left.type.element, ir.IntType) else builder.fadd)(left, right)


_define_operator(operator.add, _add)
_define_operator(operator.iadd, _add)
_define_operator(operator.sub, ir.IRBuilder.fsub)
_define_operator(operator.mul, ir.IRBuilder.fmul)
_define_operator(operator.truediv, ir.IRBuilder.fdiv)


def _count_less(builder: Any, left: Any, right: Any) -> Any:
    mask = builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(left.type.count))
    return builder.ctpop(builder.zext(mask, ir.IntType(64)))


def _smaller(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _larger(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


minimum = _lanewise(_smaller)
"""Where either operand is NaN, the second is the result. The same holds for `maximum`."""
maximum = _lanewise(_larger)
count_less = _lanewise(_count_less, types.int64)
"""In how many lanes the first operand is less than the second."""
less = _lanewise(lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<", a, b), a.type))
"""1 in the lanes where the first operand is less than the second, and 0 in the others."""
above = _lanewise(
    lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, a.type(math.inf))
)
"""The first operand in the lanes where it exceeds the second, and infinity in the others."""


def _llvm_call(builder: Any, name: str, *operands: Any) -> Any:
    vector = operands[0].type
    full_name = f"llvm.{name}.v{vector.count}f{_BITS // vector.count}"
    signature = ir.FunctionType(vector, [vector] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, signature, full_name)
    return builder.call(function, operands)


def _unary(name: str) -> Callable[[Lanes], Lanes]:
    def typer(_: Any, lanes: Any) -> Any:
        return lanes(lanes), lambda context, builder, _, args: _llvm_call(builder, name, *args)

    return intrinsic(typer)  # type: ignore[no-any-return]


absolute = _unary("fabs")
sqrt = _unary("sqrt")


def _reduction(emit: Callable[..., Any]) -> Callable[[Lanes], float]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (vector,) = args
        while half := vector.type.count // 2:
            indices = ir.VectorType(ir.IntType(32), half)
            lower = builder.shuffle_vector(vector, vector, indices(list(range(half))))
            upper = builder.shuffle_vector(vector, vector, indices(list(range(half, 2 * half))))
            vector = emit(builder, lower, upper)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return intrinsic(lambda _, lanes: (lanes.dtype(lanes), generate))  # type: ignore[no-any-return]


lowest = _reduction(_smaller)
highest = _reduction(_larger)
total = _reduction(ir.IRBuilder.fadd)


def _address(context: Any, builder: Any, array: Any, args: Any, count: int) -> Any:
    data = context.make_array(array)(context, builder, args[0]).data
    vector = ir.VectorType(context.get_value_type(array.dtype), count)
    return builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load(_: Any, array: Any, offset: Any) -> Any:
    """Lanes of the array's own type, from `offset` on."""
    lanes = _LanesType(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args, lanes.count), align=1)

    return lanes(array, types.intp), generate


@intrinsic  # type: ignore[untyped-decorator]
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """Write lanes into an array of their type, from `offset` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, args, lanes.count), align=1)

    return types.none(array, types.intp, _LanesType(array.dtype)), generate


@intrinsic  # type: ignore[untyped-decorator]
def repeat(_: Any, scalar: Any) -> Any:
    """Lanes that all hold one number."""
    lanes = _LanesType(scalar)
    return lanes(scalar), lambda context, builder, _, args: _repeat(builder, args[0], lanes.count)


@intrinsic  # type: ignore[untyped-decorator]
def eight_fit(_: Any) -> Any:
    """Whether the registers hold eight lanes and their operands, as those of AVX-512 do.

    It is a constant of the processor that the kernel is compiled for. The others hold four.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, name, features = context.codegen().magic_tuple()
        return context.get_constant(types.boolean, name == "x86-64-v4" or "+avx512f" in features)

    return types.boolean(), generate


@intrinsic  # type: ignore[untyped-decorator]
def with_low_bits(_: Any, lanes: Any, mask: Any, bits: Any) -> Any:
    """Lanes of float64 whose mantissa bits under `mask` are replaced by `bits`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = builder.bitcast(args[0], ir.VectorType(ir.IntType(64), DOUBLES))
        kept = builder.and_(words, _repeat(builder, builder.not_(args[1]), DOUBLES))
        return builder.bitcast(builder.or_(kept, _repeat(builder, args[2], DOUBLES)), args[0].type)

    return lanes(lanes, types.int64, types.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def numbered(_: Any, lanes: Any, mask: Any, first: Any) -> Any:
    """Lanes of float32 whose mantissa bits under `mask` count up from `first`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), SINGLES)
        under, start = (_repeat(builder, each, SINGLES) for each in args[1:])
        kept = builder.and_(builder.bitcast(args[0], words), builder.not_(under))
        numbers = builder.add(start, words(list(range(SINGLES))))
        return builder.bitcast(builder.or_(kept, numbers), args[0].type)

    return lanes(lanes, types.int32, types.int32), generate


@intrinsic  # type: ignore[untyped-decorator]
def multiply_add(_: Any, lanes: Any, factor: Any, addend: Any) -> Any:
    """`lanes * factor + addend`, in one rounding where the processor can."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        factors = _as_lanes(context, builder, args[1], factor, lanes)
        return _llvm_call(builder, "fmuladd", args[0], factors, args[2])

    return lanes(lanes, factor, lanes), generate


@intrinsic  # type: ignore[untyped-decorator]
def exponent_and_mantissa(_: Any, lanes: Any) -> Any:
    """Positive float32 lanes as `2 ** exponent * mantissa`, with the mantissa from 1 up to 2."""
    pair = types.UniTuple(_LanesType(types.float32), 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        words = ir.VectorType(ir.IntType(32), SINGLES)
        bits, floats = builder.bitcast(args[0], words), args[0].type
        exponent = builder.sub(builder.lshr(bits, words(23)), words(127))
        mantissa = builder.or_(builder.and_(bits, words(0x7FFFFF)), words(0x3F800000))
        parts = builder.sitofp(exponent, floats), builder.bitcast(mantissa, floats)
        return context.make_tuple(builder, pair, parts)

    return pair(pair.dtype), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start loading a row of any array into the cache."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        view = context.make_array(array)(context, builder, args[0])
        offset = builder.mul(args[1], builder.extract_value(view.strides, 0))
        address = cgutils.pointer_add(builder, view.data, offset, cgutils.voidptr_t)
        word = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # Read, keep, data.

    return types.none(array, types.intp), generate


@inline
def add_products(sums: Four, lanes: Lanes, factors: tuple[Any, Any, Any, Any]) -> Four:
    """Each sum, plus the lanes times its own factor."""
    return (
        multiply_add(lanes, factors[0], sums[0]),
        multiply_add(lanes, factors[1], sums[1]),
        multiply_add(lanes, factors[2], sums[2]),
        multiply_add(lanes, factors[3], sums[3]),
    )
