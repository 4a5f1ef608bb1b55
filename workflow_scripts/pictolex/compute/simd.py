"""Vector registers for Numba kernels.

Numba vectorises simple loops by itself, but cannot keep a tile of sums in registers. Here a
`Vector` is a value of several lanes with `+`, `-`, `*` and `/`, which LLVM maps to whatever
registers the processor has. Offsets count elements from the start of a C-contiguous array and are
not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from pictolex.compute.jit import PROCESSOR

_FEATURES = PROCESSOR[2].split(",")
REGISTER_LANES = 16 if "+avx512f" in _FEATURES else 8
HAS_BYTE_PRODUCTS = ("+avx512vnni" if REGISTER_LANES == 16 else "+avxvnni") in _FEATURES
_I32 = ir.IntType(32)


class Vector(types.Type):
    """The Numba type of `lanes` numbers that are computed on at once."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(prefer_literal=True)(define)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(
        array.data, [context.cast(builder, values[1], signature.args[1], types.intp)]
    )


def _pick(builder: Any, first: Any, lanes: Any, second: Any = None) -> Any:
    mask = ir.Constant(ir.VectorType(_I32, len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second or first, mask)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, wanted.dtype)
    blank = ir.Constant(context.get_value_type(wanted), None)
    return _pick(builder, builder.insert_element(blank, scalar, _I32(0)), [0] * wanted.lanes)


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    shape = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), values)


def _suffix(vector: Vector) -> str:
    return f"v{vector.lanes}{'f' if vector.dtype in types.real_domain else 'i'}32"


@_operation
def splat(typing: Any, value: Any, lanes: Any) -> Any:
    """A vector with `value` in each lane."""
    result = Vector(types.unliteral(value), lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _as_vector(context, builder, values[0], value, result)

    return result(value, lanes), generate


@_operation
def load(typing: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """The `lanes` elements from `offset` on. Bytes are widened to float32."""
    widen = array.dtype == types.uint8
    result = Vector(types.float32 if widen else array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        stored = context.get_value_type(Vector(array.dtype, result.lanes))
        address = _address(context, builder, signature, values)
        vector = builder.load(builder.bitcast(address, stored.as_pointer()), align=1)
        return builder.uitofp(vector, context.get_value_type(result)) if widen else vector

    return result(array, offset, lanes), generate


@_operation
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write the lanes from `offset` on. Floats that go into an integer array are truncated."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = context.get_value_type(Vector(array.dtype, vector.lanes))
        lanes = values[2]
        if array.dtype != vector.dtype:
            lanes = builder.trunc(builder.fptosi(lanes, ir.VectorType(_I32, vector.lanes)), stored)
        address = _address(context, builder, signature, values)
        builder.store(lanes, builder.bitcast(address, stored.as_pointer()), align=1)

    return types.none(array, offset, vector), generate


@_operation
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to fetch an element of a 1-D array into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        view = context.make_array(array)(context, builder, values[0])
        stride = builder.extract_value(view.strides, 0)
        offset = builder.mul(context.cast(builder, values[1], index, types.intp), stride)
        address = cgutils.pointer_add(builder, view.data, offset, cgutils.voidptr_t)
        read, keep, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        shape = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, read, keep, data])

    return types.none(array, index), generate


def _lanewise(on_floats: Callable[..., Any], on_integers: Callable[..., Any]) -> Any:
    @_operation
    def apply(typing: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, Vector) else right
        emit = on_floats if result.dtype in types.real_domain else on_integers

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = _as_vector(context, builder, values[0], left, result)
            return emit(builder, first, _as_vector(context, builder, values[1], right, result))

        return result(left, right), generate

    return apply


def _define_operator(symbols: tuple[Any, Any], name: str) -> None:
    apply = _lanewise(
        lambda builder, a, b: getattr(builder, f"f{name}")(a, b, flags=["contract"]),
        lambda builder, a, b: getattr(builder, name)(a, b),
    )

    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        # Numba wants the very same signature here and on the lambda, which can have no annotations.
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: apply(left, right)

    for symbol in symbols:
        overload(symbol)(choose)


_define_operator((operator.add, operator.iadd), "add")
_define_operator((operator.sub, operator.isub), "sub")
_define_operator((operator.mul, operator.imul), "mul")
_define_operator((operator.truediv, operator.itruediv), "div")


def _extreme(comparison: str) -> Any:
    return _lanewise(
        lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b),
        lambda builder, a, b: builder.select(builder.icmp_signed(comparison, a, b), a, b),
    )


minimum, maximum = _extreme("<"), _extreme(">")


def _float_function(name: str) -> Any:
    @_operation
    def apply(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _call(builder, f"llvm.{name}.{_suffix(vector)}", values[0].type, values[0])

        return vector(vector), generate

    return apply


sqrt, absolute, floor = _float_function("sqrt"), _float_function("fabs"), _float_function("floor")


@_operation
def where_less(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Lane by lane, `then if left < right else otherwise`. `right` and `then` may be scalars."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        compare = builder.fcmp_ordered if left.dtype in types.real_domain else builder.icmp_signed
        less = compare("<", values[0], _as_vector(context, builder, values[1], right, left))
        chosen = _as_vector(context, builder, values[2], then, otherwise)
        return builder.select(less, chosen, values[3])

    return otherwise(left, right, then, otherwise), generate


@_operation
def lanes_at_most(typing: Any, vector: Any, limit: Any) -> Any:
    """An integer whose bit k says whether float lane k is at most `limit`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        limits = _as_vector(context, builder, values[1], limit, vector)
        bits = builder.bitcast(
            builder.fcmp_ordered("<=", values[0], limits), ir.IntType(vector.lanes)
        )
        return builder.zext(bits, ir.IntType(64))

    return types.int64(vector, limit), generate


@_operation
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""
    return bits(bits), lambda context, builder, _, values: builder.cttz(values[0], cgutils.true_bit)


def _reduction(combine: Callable[..., Any]) -> Any:
    @_operation
    def apply(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            rest, lanes = values[0], vector.lanes
            while lanes := lanes // 2:
                low = _pick(builder, rest, range(lanes))
                high = _pick(builder, rest, range(lanes, 2 * lanes))
                rest = combine(builder, vector.dtype in types.real_domain, low, high)
            return builder.extract_element(rest, _I32(0))

        return vector.dtype(vector), generate

    return apply


def _smaller(builder: Any, floats: bool, a: Any, b: Any) -> Any:
    return builder.select(
        (builder.fcmp_ordered if floats else builder.icmp_signed)("<", a, b), a, b
    )


total = _reduction(lambda builder, floats, a, b: (builder.fadd if floats else builder.add)(a, b))
least = _reduction(_smaller)


@_operation
def multiply_add(typing: Any, sums: Any, factor: Any, vector: Any) -> Any:
    """`sums + factor * vector` for floats. For int32, each number is read as several.

    With `HAS_BYTE_PRODUCTS`, the four unsigned bytes of `factor` multiply the four signed bytes in
    each lane of `vector`, and the products are added to that lane. Other processors do the same
    with two int16. Both are exact.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        factors = _as_vector(context, builder, values[1], factor, vector)
        if sums.dtype in types.real_domain:
            name = f"llvm.fmuladd.{_suffix(sums)}"
            return _call(builder, name, factors.type, factors, values[2], values[0])
        emit = _byte_products if HAS_BYTE_PRODUCTS else _short_products
        return emit(builder, values[0], factors, values[2])

    return sums(sums, factor, vector), generate


def _byte_products(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """One instruction for each of the two registers that the vectors span."""
    name = f"llvm.x86.avx512.vpdpbusd.{32 * REGISTER_LANES}"
    halves = []
    for start in (0, REGISTER_LANES):
        lanes = range(start, start + REGISTER_LANES)
        parts = [_pick(builder, vector, lanes) for vector in (sums, unsigned, signed)]
        halves.append(_call(builder, name, parts[0].type, *parts))
    return _pick(builder, halves[0], range(2 * REGISTER_LANES), halves[1])


def _short_products(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """In the pattern that LLVM knows as a paired product."""
    count = 2 * sums.type.count
    shorts, wide = ir.VectorType(ir.IntType(16), count), ir.VectorType(_I32, count)
    products = builder.mul(*(builder.sext(builder.bitcast(v, shorts), wide) for v in (left, right)))
    pairs = (_pick(builder, products, range(start, count, 2)) for start in (0, 1))
    return builder.add(sums, builder.add(*pairs))
