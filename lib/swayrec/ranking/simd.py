"""The innermost loops of ranking, in LLVM's portable vectors.

numba would keep a wide running sum in memory; written this way it stays in registers, on any processor.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from swayrec.arrays.kernels import Array, kernel

LANES = 64
EXACT_LANES = 16
TILE = 512
BLOCK = 32
_I8, _I16, _I32, _I64 = map(ir.IntType, (8, 16, 32, 64))


@kernel
def aligned_zeros(count: int, like: Array) -> Array:
    """An array that starts on a cache line; a vector that straddles two takes twice as long to load."""
    room = np.zeros(count + 64, like.dtype)
    skip = (-np.int64(room.ctypes.data) % 64) // room.itemsize
    return room[skip : skip + count]


class _Code:
    """Emits the body of one intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def at(self, array: Any, index: Any, kind: Any = None) -> Any:
        """The address of array[index], taken as an array of `kind`."""
        array = array if kind is None else self.builder.bitcast(array, kind.as_pointer())
        return self.builder.gep(array, [_I64(index) if isinstance(index, int) else index])

    def load(self, array: Any, index: Any, kind: Any = None) -> Any:
        return self.builder.load(self.at(array, index, kind), align=1)

    def splat(self, value: Any, lanes: int) -> Any:
        first = self.builder.insert_element(ir.VectorType(value.type, lanes)(None), value, _I32(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_I32, lanes)(None))

    def prefetch(self, address: Any) -> None:
        as_bytes = self.builder.bitcast(address, _I8.as_pointer())
        self.call("llvm.prefetch.p0", ir.VoidType(), as_bytes, _I32(0), _I32(3), _I32(1))

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, name), arguments)


@intrinsic
def score_lanes(
    _: Any, table: Any, slots: Any, values: Any, start: Any, end: Any, bounds: Any, scores: Any
) -> Any:
    """Sum values[j] · table[slots[j]] over start <= j < end, and return the bits of the lanes above `bounds`.

    If there are any, the sums go to `scores`. A table of uint16 holds fractions of 2^16, with each value twice
    in a uint32, and its sums are rounded up.
    """
    is_fixed = table.dtype == types.uint16

    def generate(*call: Any) -> Any:
        code = _Code(*call)
        build, (table, slots, values, start, end, bounds, scores) = code.builder, code.arguments
        vector, wide = ir.VectorType(_I16 if is_fixed else ir.FloatType(), LANES), ir.VectorType(_I32, LANES)
        rounding = code.splat(build.trunc(build.sub(end, start), _I16), LANES) if is_fixed else vector(None)
        total = cgutils.alloca_once_value(build, rounding)
        with cgutils.for_range_slice(build, start, end, _I64(1)) as (at, _):
            row = code.load(table, build.zext(code.load(slots, at), _I64), vector)
            if is_fixed:
                value = build.bitcast(code.splat(code.load(values, at), LANES // 2), vector)
                product = build.mul(build.zext(row, wide), build.zext(value, wide))
                added = build.add(
                    build.load(total), build.trunc(build.lshr(product, wide([16] * LANES)), vector)
                )
            else:
                product = build.fmul(row, code.splat(code.load(values, at), LANES), flags=["contract"])
                added = build.fadd(build.load(total), product, flags=["contract"])
            build.store(added, total)
        compare = build.icmp_unsigned if is_fixed else build.fcmp_ordered
        bits = build.bitcast(compare(">", build.load(total), code.load(bounds, 0, vector)), _I64)
        with build.if_then(cgutils.is_not_null(build, bits), likely=False):
            build.store(build.load(total), code.at(scores, 0, vector), align=1)
        return bits

    return types.uint64(table, slots, values, types.int64, types.int64, bounds, scores), generate


@intrinsic
def add_lanes(_: Any, totals: Any, to: Any, table: Any, row: Any, value: Any) -> Any:
    """totals[to] += table[row] · value, for float64 rows of EXACT_LANES, rounded as scalar code would be."""

    def generate(*call: Any) -> None:
        code = _Code(*call)
        build, (totals, to, table, row, value) = code.builder, code.arguments
        vector = ir.VectorType(ir.DoubleType(), EXACT_LANES)
        product = build.fmul(code.load(table, row, vector), code.splat(value, EXACT_LANES))
        build.store(build.fadd(code.load(totals, to, vector), product), code.at(totals, to, vector), align=1)

    return types.void(totals, types.int64, table, types.int64, types.float64), generate


@intrinsic
def sum_tile(_: Any, bits: Any, rows: Any, weights: Any, tile: Any, sums: Any, count: Any) -> Any:
    """For the TILE vectors of a tile, add weights[j] wherever the bits from word rows[j] on are set, j < count.

    `weights` has each uint8 four times in a uint32. The sums stop at 255; the largest is returned.
    """

    def generate(*call: Any) -> Any:
        code = _Code(*call)
        build, (bits, rows, weights, tile, sums, count) = code.builder, code.arguments
        vector, mask, words = ir.VectorType(_I8, LANES), ir.VectorType(ir.IntType(1), LANES), TILE // LANES
        totals = [cgutils.alloca_once_value(build, vector(None)) for _ in range(words)]
        first = build.mul(tile, _I64(words))
        with cgutils.for_range(build, count) as loop:
            row = code.at(bits, build.add(code.load(rows, loop.index), first))
            code.prefetch(code.at(row, 2 * words))
            weight = build.bitcast(code.splat(code.load(weights, loop.index), LANES // 4), vector)
            for word, total in enumerate(totals):
                added = code.call(f"llvm.uadd.sat.v{LANES}i8", vector, build.load(total), weight)
                build.store(
                    build.select(build.bitcast(code.load(row, word), mask), added, build.load(total)), total
                )
        largest = vector(None)
        for word, total in enumerate(totals):
            build.store(build.load(total), code.at(sums, build.add(first, _I64(word)), vector), align=1)
            largest = code.call(f"llvm.umax.v{LANES}i8", vector, largest, build.load(total))
        return build.zext(code.call(f"llvm.vector.reduce.umax.v{LANES}i8", _I8, largest), _I64)

    return types.int64(bits, rows, weights, types.int64, sums, types.int64), generate


@intrinsic
def at_least(_: Any, sums: Any, word: Any, least: Any) -> Any:
    """The bits of sums[word × LANES:][:LANES] >= least, for uint8."""

    def generate(*call: Any) -> Any:
        code = _Code(*call)
        build, (sums, word, least) = code.builder, code.arguments
        values = code.load(sums, word, ir.VectorType(_I8, LANES))
        bound = code.splat(build.trunc(least, _I8), LANES)
        return build.bitcast(build.icmp_unsigned(">=", values, bound), _I64)

    return types.uint64(sums, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to load array[index], which need not exist."""

    def generate(*call: Any) -> None:
        code = _Code(*call)
        code.prefetch(code.at(*code.arguments))

    return types.void(array, types.int64), generate


@intrinsic
def largest_in_block(_: Any, values: Any, block: Any) -> Any:
    """The greatest of values[block × BLOCK:][:BLOCK], for float64 that is not NaN."""

    def generate(*call: Any) -> Any:
        code = _Code(*call)
        build, (values, block), lanes = code.builder, code.arguments, BLOCK
        found = code.load(values, block, ir.VectorType(ir.DoubleType(), BLOCK))
        while (lanes := lanes // 2) >= 1:
            halves = (ir.VectorType(_I32, lanes)([*range(first, first + lanes)]) for first in (0, lanes))
            one, other = (build.shuffle_vector(found, found, half) for half in halves)
            found = build.select(build.fcmp_ordered(">", one, other), one, other)
        return build.extract_element(found, _I32(0))

    return types.float64(values, types.int64), generate


@intrinsic
def at_least_in_block(_: Any, values: Any, least: Any) -> Any:
    """The bits of values[:BLOCK] >= least, for float64."""

    def generate(*call: Any) -> Any:
        code = _Code(*call)
        build, (values, least) = code.builder, code.arguments
        passing = build.fcmp_ordered(
            ">=", code.load(values, 0, ir.VectorType(ir.DoubleType(), BLOCK)), code.splat(least, BLOCK)
        )
        return build.zext(build.bitcast(passing, ir.IntType(BLOCK)), _I64)

    return types.uint64(values, types.float64), generate
