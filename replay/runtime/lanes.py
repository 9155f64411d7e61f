"""A row of numbers in vector registers, for kernels that treat many arms alike.

A value has 32 float32s or 8 float64s, as the array that it came from. Arithmetic takes plain
numbers too. From Python, the values are NumPy arrays.
"""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen
from numba.extending import lower_builtin, models, register_model, type_callable

from replay.arrays import Floats

Lanes = Any
_COUNTS = {4: 32, 8: 8}  # by size in bytes. Two registers' worth hides the wait for each result
_CACHE_LINE = 64
TERMS_AT_ONCE = 4  # separate sums, so that no addition waits for the one before
# Before AVX-512, a masked store can be many times slower than a branch and a plain one.
_QUICK_MASKS = "+avx512f" in codegen.get_host_cpu_features()
_INDEX, _INT32 = ir.IntType(64), ir.IntType(32)


def aligned_zeros(rows: int, kind: str) -> Floats:
    """Rows for `get` and `put`. A row that straddled two cache lines would take twice as long."""
    lanes = _COUNTS[np.dtype(kind).itemsize]
    space = np.zeros((rows + 1) * lanes, kind)
    start = -space.ctypes.data % _CACHE_LINE // space.itemsize
    return space[start : start + rows * lanes].reshape(rows, lanes)


def load(row: Floats, start: int) -> Lanes:
    """Past the row's end, the lanes hold 0."""
    lanes = np.zeros(_COUNTS[row.itemsize], row.dtype)
    lanes[: len(row) - start] = row[start : start + len(lanes)]
    return lanes


def store(row: Floats, start: int, lanes: Lanes) -> None:
    """Lanes past the row's end are dropped."""
    row[start : start + len(lanes)] = lanes[: len(row) - start]


def get(rows: Floats, index: int) -> Lanes:
    """A row that is as wide as the lanes. It needs no mask, so it can follow a `put` at once."""
    return rows[index].copy()


def put(rows: Floats, index: int, lanes: Lanes) -> None:
    rows[index] = lanes


def combined(rows: Floats, first: int, weights: Floats) -> Lanes:
    """The weighted sum of rows from `first` on. Each row is as wide as the lanes.

    The count of weights must be a multiple of TERMS_AT_ONCE, and not 0.
    """
    return weights @ rows[first : first + len(weights)]


def larger(lanes: Lanes, other: Any) -> Lanes:
    """A NaN in `lanes` is kept."""
    return np.maximum(lanes, other)


def step(lanes: Lanes, edge: Any) -> Lanes:
    """1 where `lanes` is at least `edge`, and elsewhere 0."""
    return (lanes >= edge).astype(lanes.dtype)


def top(lanes: Lanes) -> float:
    """Of lanes that hold no NaN."""
    return float(lanes.max())


def lane_sum(lanes: Lanes) -> float:
    return float(lanes.sum())


def exp(lanes: Lanes) -> Lanes:
    """Of numbers that are at most 0."""
    return np.exp(lanes)


def log(lanes: Lanes) -> Lanes:
    """Of finite, positive numbers."""
    return np.log(lanes)


def sqrt(lanes: Lanes) -> Lanes:
    return np.sqrt(lanes)


class _Type(types.Type):
    def __init__(self, element: Any) -> None:
        self.element, self.bits = element, element.bitwidth
        self.count = _COUNTS[self.bits // 8]
        self.vector = ir.VectorType(
            ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.count
        )
        self.suffix = f"v{self.count}f{self.bits}"
        super().__init__(f"lanes of {element}")


@register_model(_Type)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Type) -> None:
        super().__init__(manager, kind, kind.vector)


class _Emitter:
    def __init__(self, builder: Any, kind: _Type) -> None:
        self.builder, self.kind, self.vector = builder, kind, kind.vector
        self.whole = ir.VectorType(ir.IntType(kind.bits), kind.count)
        self.fraction_bits = 23 if kind.bits == 32 else 52

    def all(self, number: float, vector: Any = None) -> Any:
        return ir.Constant(vector or self.vector, [number] * self.kind.count)

    def spread(self, scalar: Any) -> Any:
        blank = ir.Constant(ir.VectorType(scalar.type, self.kind.count), None)
        first = self.builder.insert_element(blank, scalar, _INT32(0))
        return self.builder.shuffle_vector(
            first, blank, ir.VectorType(_INT32, self.kind.count)(None)
        )

    def call(self, name: str, *arguments: Any, result: Any = None, **options: Any) -> Any:
        name = "llvm." + name.format(self.kind.suffix)
        return call_intrinsic(self.builder, name, result or self.vector, arguments, **options)

    def fused(self, left: Any, right: Any, addend: Any) -> Any:
        return self.call("fmuladd.{}", left, right, addend)

    def series(self, x: Any, coefficients: list[float]) -> Any:
        total = self.all(coefficients[-1])
        for coefficient in coefficients[-2::-1]:
            total = self.fused(total, x, self.all(coefficient))
        return total

    def place(self, row: Any, start: Any) -> tuple[Any, Any, Any]:
        """The address, alignment and mask of a masked load or store."""
        builder, count = self.builder, self.kind.count
        left = self.spread(builder.trunc(builder.sub(row.nitems, start), _INT32))
        mask = builder.icmp_signed("<", ir.VectorType(_INT32, count)(list(range(count))), left)
        return self.address(row, start), _INT32(self.kind.bits // 8), mask

    def address(self, array: Any, start: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(array.data, [start]), self.vector.as_pointer())

    def load(self, row: Any, start: Any) -> Any:
        return self.call("masked.load.{}.p0", *self.place(row, start), self.all(0.0))

    def store(self, row: Any, start: Any, lanes: Any) -> None:
        address, _, mask = self.place(row, start)
        store_first(self.builder, lanes, address, self.builder.sub(row.nitems, start), mask)

    def row(self, rows: Any, index: Any) -> Any:
        return self.address(rows, self.builder.mul(index, _INDEX(self.kind.count)))

    def get(self, rows: Any, index: Any) -> Any:
        return self.builder.load(self.row(rows, index), align=self.kind.bits // 8)

    def put(self, rows: Any, index: Any, lanes: Any) -> None:
        self.builder.store(lanes, self.row(rows, index), align=self.kind.bits // 8)

    def combined(self, rows: Any, first: Any, weights: Any) -> Any:
        builder = self.builder
        sums = [cgutils.alloca_once_value(builder, self.all(0.0)) for _ in range(TERMS_AT_ONCE)]
        steps = _INDEX(0), weights.nitems, _INDEX(TERMS_AT_ONCE)
        with cgutils.for_range_slice(builder, *steps) as (start, _):
            for j, total in enumerate(sums):
                term = builder.add(start, _INDEX(j))
                row = self.get(rows, builder.add(first, term))
                weight = self.spread(builder.load(builder.gep(weights.data, [term])))
                builder.store(self.fused(row, weight, builder.load(total)), total)
        a, b, c, d = map(builder.load, sums)
        return builder.fadd(builder.fadd(a, b), builder.fadd(c, d))

    def larger(self, lanes: Any, other: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", other, lanes), other, lanes)

    def step(self, lanes: Any, edge: Any) -> Any:
        reached = self.builder.fcmp_ordered(">=", lanes, edge)
        return self.builder.select(reached, self.all(1.0), self.all(0.0))

    def top(self, lanes: Any) -> Any:
        element = self.vector.element
        return self.call("vector.reduce.fmax.{}", lanes, result=element, fastmath=["nnan"])

    def lane_sum(self, lanes: Any) -> Any:
        element = self.vector.element
        name = "vector.reduce.fadd.{}"
        return self.call(name, element(-0.0), lanes, result=element, fastmath=["reassoc"])

    def sqrt(self, lanes: Any) -> Any:
        return self.call("sqrt.{}", lanes)

    def exp(self, lanes: Any) -> Any:
        """2^n times a Taylor series of what is left, which is within ln(2) / 2 of 0."""
        builder, single = self.builder, self.kind.bits == 32
        x = self.larger(lanes, self.all(-87.0 if single else -708.0))
        # Adding this rounds to a whole number, and leaves it in the last bits.
        rounding = self.all(1.5 * 2.0**self.fraction_bits)
        shifted = self.fused(x, self.all(1 / math.log(2)), rounding)
        whole = builder.fsub(shifted, rounding, flags=["contract"])  # the flag bars reordering
        rest = self.fused(whole, self.all(-math.log(2)), x)
        near = self.series(rest, [1 / math.factorial(k) for k in range(7 if single else 14)])
        power = builder.shl(
            builder.bitcast(shifted, self.whole), self.all(self.fraction_bits, self.whole)
        )
        power = builder.add(power, builder.bitcast(self.all(1.0), self.whole))
        return builder.fmul(near, builder.bitcast(power, self.vector))

    def log(self, lanes: Any) -> Any:
        """n ln(2), plus a series for what is left, which is within a factor of sqrt(2) of 1."""
        builder, shift = self.builder, self.all(self.fraction_bits, self.whole)
        bits, least = (builder.bitcast(x, self.whole) for x in (lanes, self.all(0.5**0.5)))
        power = builder.ashr(builder.sub(bits, least), shift)
        rest = builder.bitcast(builder.sub(bits, builder.shl(power, shift)), self.vector)
        z = builder.fdiv(builder.fsub(rest, self.all(1.0)), builder.fadd(rest, self.all(1.0)))
        odd = range(1, 9 if self.kind.bits == 32 else 21, 2)
        near = builder.fmul(z, self.series(builder.fmul(z, z), [2 / k for k in odd]))
        return self.fused(builder.sitofp(power, self.vector), self.all(math.log(2)), near)


def call_intrinsic(
    builder: Any, name: str, result: Any, arguments: Sequence[Any], **options: Any
) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, **options)


def store_first(builder: Any, vector: Any, address: Any, count: Any, mask: Any) -> None:
    """Emit a store of the first `count` lanes, which are those of the mask."""
    size, lanes = 4 if vector.type.element == ir.FloatType() else 8, vector.type.count
    if _QUICK_MASKS:
        name = f"llvm.masked.store.v{lanes}f{8 * size}.p0"
        call_intrinsic(builder, name, ir.VoidType(), [vector, address, _INT32(size), mask])
        return
    with builder.if_else(builder.icmp_signed(">=", count, _INDEX(lanes))) as (whole, part):
        with whole:
            builder.store(vector, address, align=size)
        with part:
            first = builder.bitcast(address, vector.type.element.as_pointer())
            with cgutils.for_range(builder, count) as lane:  # atomic, or it is a call to memcpy
                number = builder.extract_element(vector, lane.index)
                builder.store_atomic(number, builder.gep(first, [lane.index]), "unordered", size)


def _kind_among(arguments: Any) -> Any:
    return next((each for each in arguments if isinstance(each, _Type)), None)


def _of_array(array: Any) -> _Type | None:
    return _Type(array.dtype) if isinstance(array, types.Array) and array.layout == "C" else None


def _compiles(
    function: Any, typer: Callable[..., Any], forms: list[Any], emit: Callable[..., Any]
) -> None:
    """Numbers are spread over the lanes, unless an array comes first: then they are indices."""
    type_callable(function)(lambda _: typer)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        in_array = _of_array(signature.args[0])
        emitter = _Emitter(builder, in_array or _kind_among(signature.args))

        def converted(kind: Any, value: Any) -> Any:
            if isinstance(kind, types.Array):
                return context.make_array(kind)(context, builder, value)
            if isinstance(kind, _Type):
                return value
            if in_array:
                return context.cast(builder, value, kind, types.int64)
            return emitter.spread(context.cast(builder, value, kind, emitter.kind.element))

        result = emit(emitter, *map(converted, signature.args, values))
        return context.get_dummy_value() if result is None else result

    for form in forms:
        lower_builtin(function, *form)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda emitter, *sides: getattr(emitter.builder, instruction)(*sides, flags=["contract"])


_function: Any
_PAIRS = [(_Type, _Type), (_Type, types.Number), (types.Number, _Type)]
for _function, _emit in {
    operator.add: _arithmetic("fadd"),
    operator.sub: _arithmetic("fsub"),
    operator.mul: _arithmetic("fmul"),
    operator.truediv: _arithmetic("fdiv"),
    larger: _Emitter.larger,
    step: _Emitter.step,
}.items():
    _compiles(_function, lambda left, right: _kind_among((left, right)), _PAIRS, _emit)
for _function in (exp, log, sqrt):
    _compiles(_function, lambda lanes: lanes, [(_Type,)], getattr(_Emitter, _function.__name__))
for _function in (top, lane_sum):
    _emit = getattr(_Emitter, _function.__name__)
    _compiles(_function, lambda lanes: lanes.element, [(_Type,)], _emit)
_AT = types.Array, types.Integer
_compiles(load, lambda row, start: _of_array(row), [_AT], _Emitter.load)
_compiles(get, lambda rows, index: _of_array(rows), [_AT], _Emitter.get)
_compiles(put, lambda rows, index, lanes: types.none, [(*_AT, _Type)], _Emitter.put)
_compiles(store, lambda row, start, lanes: types.none, [(*_AT, _Type)], _Emitter.store)
_compiles(
    combined, lambda rows, first, weights: _of_array(rows), [(*_AT, types.Array)], _Emitter.combined
)
