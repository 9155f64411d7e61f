"""Arithmetic on short contiguous float64 vectors, for kernels.

LLVM vectorises for long loops and leaves a dozen features to its scalar remainder. Here each step
handles LANES elements under a mask, which is faster to run and to compile. From Python, the same
functions use NumPy.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from replay.arrays import Floats
from replay.runtime.lanes import call_intrinsic, store_first

LANES = 8
_INDEX, _INT32, _DOUBLE = ir.IntType(64), ir.IntType(32), ir.DoubleType()
_VECTOR = ir.VectorType(_DOUBLE, LANES)
_ZEROS = ir.Constant(_VECTOR, None)
_ROW, _MATRIX = types.float64[::1], types.float64[:, ::1]


def dot(left: Floats, right: Floats) -> float:
    return float(left @ right[: len(left)])


def quadratic_form(matrix: Floats, x: Floats) -> float:
    """x' M x, for a symmetric M that is not empty."""
    return float(x @ matrix @ x)


def block_form(matrix: Floats, x: Floats, corner: int) -> float:
    """x' B x, for the square block B of M that starts at the flat index `corner`."""
    row, column = divmod(corner, matrix.shape[1])
    return float(x @ matrix[row : row + len(x), column : column + len(x)] @ x)


def add_scaled(target: Floats, x: Floats, weight: float) -> None:
    target += weight * x[: len(target)]


def add_rows(target: Floats, rows: Floats, weights: Floats) -> None:
    """Add the first rows of a matrix, each times its weight. There must be a weight."""
    target += weights @ rows[: len(weights)]


def keep_small() -> None:
    """Keep the calling kernel out of line, with its loops as written.

    LLVM otherwise unrolls and pastes it again at every level of nesting, which can take seconds.
    """


class _Lanes:
    """Emits instructions on the LANES elements from `start`, ignoring those past `size`."""

    def __init__(self, builder: Any, start: Any, size: Any) -> None:
        self.builder, self.start, self.left = builder, start, builder.sub(size, start)
        lanes = ir.Constant(ir.VectorType(_INT32, LANES), list(range(LANES)))
        left = builder.trunc(self.left, _INT32)
        self.mask = builder.icmp_signed("<", lanes, self.spread(left))

    def spread(self, scalar: Any) -> Any:
        blank = ir.Constant(ir.VectorType(scalar.type, LANES), None)
        first = self.builder.insert_element(blank, scalar, _INT32(0))
        return self.builder.shuffle_vector(first, blank, ir.VectorType(_INT32, LANES)(None))

    def load(self, data: Any) -> Any:
        arguments = [self._address(data), _INT32(8), self.mask, _ZEROS]
        return call_intrinsic(self.builder, f"llvm.masked.load.v{LANES}f64.p0", _VECTOR, arguments)

    def store(self, data: Any, value: Any) -> None:
        store_first(self.builder, value, self._address(data), self.left, self.mask)

    def multiply_add(self, left: Any, right: Any, addend: Any) -> Any:
        return call_intrinsic(
            self.builder, f"llvm.fmuladd.v{LANES}f64", _VECTOR, [left, right, addend]
        )

    def accumulate(self, total: Any, left: Any, right: Any) -> None:
        self.builder.store(self.multiply_add(left, right, self.builder.load(total)), total)

    def _address(self, data: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(data, [self.start]), _VECTOR.as_pointer())


@contextmanager
def _short_loop(builder: Any, first: Any, end: Any, stride: int) -> Iterator[Any]:
    """Counts up to `end` and runs at least once. Unrolling it would cost more than it saves."""
    before, body, after = builder.block, builder.append_basic_block(), builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    index = builder.phi(_INDEX)
    index.add_incoming(first, before)
    yield index
    following = builder.add(index, _INDEX(stride))
    index.add_incoming(following, builder.block)
    again = builder.cbranch(builder.icmp_signed("<", following, end), body, after)
    # LLVM wants a loop's hints in a node that begins with itself.
    hint = builder.module.add_metadata(["llvm.loop.unroll.disable"])
    hints = ir.MDValue(builder.module, [], name=str(len(builder.module.metadata)))
    hints.operands = (hints, hint)
    again.set_metadata("llvm.loop", hints)
    builder.position_at_end(after)


@contextmanager
def _each_step(builder: Any, size: Any) -> Iterator[_Lanes]:
    with _short_loop(builder, _INDEX(0), size, LANES) as start:
        yield _Lanes(builder, start, size)


def _sum_of_lanes(builder: Any, total: Any) -> Any:
    arguments = [_DOUBLE(-0.0), builder.load(total)]
    name = f"llvm.vector.reduce.fadd.v{LANES}f64"
    return call_intrinsic(builder, name, _DOUBLE, arguments, fastmath=["reassoc"])


def _compiles(function: Any, result: Any, *kinds: Any) -> Callable[[Any], None]:
    """Register `emit(builder, *arguments)` as the compiled form of a function of two vectors."""

    def register(emit: Any) -> None:
        signature = result(*kinds)
        if len(kinds) == 2:
            type_callable(function)(lambda _: lambda first, second: signature)
        else:
            type_callable(function)(lambda _: lambda first, second, weight: signature)

        @lower_builtin(function, *kinds)
        def lower(context: Any, builder: Any, _: Any, values: Any) -> Any:
            arguments = [
                context.make_array(kind)(context, builder, value)
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(kinds, values, strict=True)
            ]
            return emit(builder, *arguments) or context.get_dummy_value()

    return register


@_compiles(dot, types.float64, _ROW, _ROW)
def _emit_dot(builder: Any, left: Any, right: Any) -> Any:
    total = cgutils.alloca_once_value(builder, _ZEROS)
    with _each_step(builder, left.nitems) as lanes:
        lanes.accumulate(total, lanes.load(left.data), lanes.load(right.data))
    return _sum_of_lanes(builder, total)


@_compiles(quadratic_form, types.float64, _MATRIX, _ROW)
def _emit_quadratic_form(builder: Any, matrix: Any, x: Any) -> Any:
    """Blocks above the diagonal are skipped, and those below it count twice."""
    size, total = x.nitems, cgutils.alloca_once_value(builder, _ZEROS)
    with _each_step(builder, size) as lanes:
        below = builder.add(lanes.start, _INDEX(LANES))
        has_more, own = builder.icmp_signed("<", below, size), lanes.load(x.data)
        end = builder.select(has_more, below, size)
        lanes.accumulate(total, _sum_of_rows(lanes, matrix.data, size, x, lanes.start, end), own)
        with builder.if_then(has_more):
            twice = builder.fadd(own, own)
            lanes.accumulate(total, _sum_of_rows(lanes, matrix.data, size, x, below, size), twice)
    return _sum_of_lanes(builder, total)


@_compiles(block_form, types.float64, _MATRIX, _ROW, types.int64)
def _emit_block_form(builder: Any, matrix: Any, x: Any, corner: Any) -> Any:
    data, stride = builder.gep(matrix.data, [corner]), builder.extract_value(matrix.shape, 1)
    total = cgutils.alloca_once_value(builder, _ZEROS)
    with _each_step(builder, x.nitems) as lanes:
        product = _sum_of_rows(lanes, data, stride, x, _INDEX(0), x.nitems)
        lanes.accumulate(total, product, lanes.load(x.data))
    return _sum_of_lanes(builder, total)


def _sum_of_rows(lanes: _Lanes, data: Any, stride: Any, x: Any, first: Any, end: Any) -> Any:
    """These lanes of the sum of x[i] times row i, for i from `first` up to `end`."""
    builder = lanes.builder
    product = cgutils.alloca_once_value(builder, _ZEROS)
    with _short_loop(builder, first, end, 1) as i:
        row = builder.gep(data, [builder.mul(i, stride)])
        weight = lanes.spread(builder.load(builder.gep(x.data, [i])))
        lanes.accumulate(product, lanes.load(row), weight)
    return builder.load(product)


@_compiles(add_scaled, types.none, _ROW, _ROW, types.float64)
def _emit_add_scaled(builder: Any, target: Any, x: Any, weight: Any) -> None:
    with _each_step(builder, target.nitems) as lanes:
        total = lanes.multiply_add(
            lanes.load(x.data), lanes.spread(weight), lanes.load(target.data)
        )
        lanes.store(target.data, total)


@_compiles(add_rows, types.none, _ROW, _MATRIX, _ROW)
def _emit_add_rows(builder: Any, target: Any, rows: Any, weights: Any) -> None:
    with _each_step(builder, target.nitems) as lanes:
        total = cgutils.alloca_once_value(builder, lanes.load(target.data))
        with _short_loop(builder, _INDEX(0), weights.nitems, 1) as i:
            row = builder.gep(rows.data, [builder.mul(i, target.nitems)])
            weight = lanes.spread(builder.load(builder.gep(weights.data, [i])))
            lanes.accumulate(total, lanes.load(row), weight)
        lanes.store(target.data, builder.load(total))


type_callable(keep_small)(lambda _: lambda: types.none())


@lower_builtin(keep_small)
def _emit_keep_small(context: Any, builder: Any, _: Any, __: Any) -> Any:
    for attribute in ("noinline", "optsize"):
        builder.function.attributes.add(attribute)
    return context.get_dummy_value()
