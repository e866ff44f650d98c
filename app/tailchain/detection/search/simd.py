"""Vector instructions for the neighbour search, as Numba intrinsics.

Numba's own vectoriser keeps running sums in memory. These keep the sums for a whole block of points
in registers, and LLVM lowers them to whatever vector width the processor has. Every distance adds
its sensors in the same order, so it does not depend on which other queries were measured with it.

Arrays are C-contiguous, and nothing here checks bounds. Points and queries are float32. Distances
are written as the int32 with the same bits, which sorts alike and can share a key with a row
number. Euclidean distances are left squared.
"""

from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic as _intrinsic

from tailchain.detection.search import simd_twins

LANES = 64
"""Points in a block: one bit each in a 64-bit mask."""

_NARROW_PASS = 16  # lanes
_PREFETCH_BYTES = 4096
_INTEGERS = ir.VectorType(cgutils.int32_t, LANES)


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    made: Callable[..., Any] = (
        getattr(simd_twins, definition.__name__) if config.DISABLE_JIT else _intrinsic(definition)
    )
    return made


class _Emitter:
    """Writes the instructions of one intrinsic call."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.arguments = signature.args, arguments

    def array(self, argument: int) -> Any:
        make = self.context.make_array(self.types[argument])
        return make(self.context, self.builder, self.arguments[argument])

    def address(self, argument: int, *indices: Any) -> Any:
        """Where an array argument's element lies; indices left out are zero."""
        kind = self.types[argument]
        padded = [*indices, *[0] * (kind.ndim - len(indices))]
        values = [cgutils.intp_t(i) if isinstance(i, int) else i for i in padded]
        return cgutils.get_item_pointer(
            self.context, self.builder, kind, self.array(argument), values
        )

    def load(self, address: Any, lanes: range = range(LANES)) -> Any:
        vector = ir.VectorType(ir.FloatType(), len(lanes))
        start = self.builder.gep(address, [cgutils.intp_t(lanes.start)])
        return self.builder.load(self.builder.bitcast(start, vector.as_pointer()), align=4)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, vector.type.as_pointer()), align=4)

    def prefetch(self, address: Any) -> None:
        """Ask for a vector further on. Past the end of an array, this does nothing."""
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # read; keep close; data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(self.builder.module, kind, "llvm.prefetch.p0")
        start = self.builder.bitcast(address, cgutils.voidptr_t)
        for offset in range(_PREFETCH_BYTES, _PREFETCH_BYTES + 4 * LANES, 64):
            self.builder.call(function, [self.builder.gep(start, [cgutils.intp_t(offset)]), *flags])

    def integers(self, address: Any) -> Any:
        return self.builder.bitcast(self.load(address), _INTEGERS)

    def least(self, one: Any, other: Any) -> Any:
        return self.builder.select(self.builder.icmp_signed("<", one, other), one, other)

    def fold(self, vector: Any) -> Any:
        """The lesser of a vector's two halves, lane by lane."""
        half = vector.type.count // 2
        picks = ir.VectorType(cgutils.int32_t, half)
        halves = (picks(list(range(start, start + half))) for start in (0, half))
        return self.least(*(self.builder.shuffle_vector(vector, vector, each) for each in halves))

    def broadcast(self, scalar: Any, width: int = LANES) -> Any:
        empty = ir.VectorType(scalar.type, width)(None)
        first = self.builder.insert_element(empty, scalar, cgutils.int32_t(0))
        return self.builder.shuffle_vector(
            first, first, ir.VectorType(cgutils.int32_t, width)(None)
        )

    def call(self, name: str, *vectors: Any) -> Any:
        vector = vectors[0].type
        kind = ir.FunctionType(vector, [vector] * len(vectors))
        full_name = f"llvm.{name}.v{vector.count}f32"
        return self.builder.call(
            cgutils.get_or_insert_function(self.builder.module, kind, full_name), vectors
        )

    def passes(self, sums: int) -> list[range]:
        """The lanes to add up at once. Only AVX-512 has the registers for several whole blocks."""
        _, _, features = self.context.codegen().magic_tuple()
        width = LANES if sums == 1 or "+avx512f" in features else _NARROW_PASS
        return [range(start, start + width) for start in range(0, LANES, width)]

    def add_up(
        self, gaps: Callable[[Any, range], Iterator[Any]], sensors: Any, squared: Any,
        outputs: list[Any],
    ) -> None:  # fmt: skip
        """Sum `gaps(sensor, lanes)` over the sensors, squared or absolute, into one output each."""
        builder = self.builder

        def add(lanes: range, square: bool) -> None:
            zeros = ir.VectorType(ir.FloatType(), len(lanes))(None)
            totals = [cgutils.alloca_once_value(builder, zeros) for _ in outputs]
            with cgutils.for_range(builder, sensors) as loop:
                for total, gap in zip(totals, gaps(loop.index, lanes), strict=True):
                    if square:
                        grown = self.call("fmuladd", gap, gap, builder.load(total))
                    else:
                        grown = builder.fadd(builder.load(total), self.call("fabs", gap))
                    builder.store(grown, total)
            for total, output in zip(totals, outputs, strict=True):
                self.store(builder.load(total), builder.gep(output, [cgutils.intp_t(lanes.start)]))

        with builder.if_else(squared) as branches:
            for branch, square in zip(branches, (True, False), strict=True):
                with branch:
                    for lanes in self.passes(len(outputs)):
                        add(lanes, square)


@intrinsic
def measure_block(
    _: Any, blocks: Any, block: Any, queries: Any, rows: Any, squared: Any, out: Any, places: Any
) -> Any:
    """Set `out[places[i]]` to the distances from `queries[rows[i]]` to `blocks[block]`'s points.

    `rows` and `places` are tuples. The queries share each load of the block.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit = _Emitter(context, builder, signature, arguments)
        chosen = cgutils.unpack_tuple(builder, arguments[3])

        def gaps(sensor: Any, lanes: range) -> Iterator[Any]:
            address = emit.address(0, arguments[1], sensor)
            if len(chosen) == 1:  # A lone query is limited by memory, not by arithmetic.
                emit.prefetch(address)
            points = emit.load(address, lanes)
            for row in chosen:
                value = builder.load(emit.address(2, row, sensor))
                yield builder.fsub(points, emit.broadcast(value, len(lanes)))

        sensors = builder.extract_value(emit.array(2).shape, 1)
        outputs = [emit.address(5, each) for each in cgutils.unpack_tuple(builder, arguments[6])]
        emit.add_up(gaps, sensors, arguments[4], outputs)

    numbers = types.UniTuple(types.intp, len(rows))
    return types.void(blocks, types.intp, queries, numbers, types.boolean, out, numbers), generate


@intrinsic
def measure_boxes(
    _: Any, boxes: Any, shelf: Any, queries: Any, row: Any, squared: Any, out: Any
) -> Any:
    """Set `out[row]` to the distances from `queries[row]` to the boxes of `boxes[shelf]`.

    Rounding is monotonic, so a box is never further than a point inside it.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        emit = _Emitter(context, builder, signature, arguments)

        def gaps(sensor: Any, lanes: range) -> Iterator[Any]:
            ends = (emit.address(0, arguments[1], sensor, end) for end in (0, 1))
            low, high = (emit.load(end, lanes) for end in ends)
            value = emit.broadcast(builder.load(emit.address(2, arguments[3], sensor)), len(lanes))
            nearest = builder.select(builder.fcmp_ordered("<", value, high), value, high)
            nearest = builder.select(builder.fcmp_ordered(">", nearest, low), nearest, low)
            yield builder.fsub(nearest, value)

        sensors = builder.extract_value(emit.array(0).shape, 1)
        emit.add_up(gaps, sensors, arguments[4], [emit.address(5, arguments[3])])

    return types.void(boxes, types.intp, queries, types.intp, types.boolean, out), generate


@intrinsic
def lanes_within(_: Any, values: Any, row: Any, limit: Any) -> Any:
    """A mask with bit `i` set where `values[row, i] <= limit`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Emitter(context, builder, signature, arguments)
        vector = emit.integers(emit.address(0, arguments[1]))
        within = builder.icmp_signed("<=", vector, emit.broadcast(arguments[2]))
        return builder.bitcast(within, ir.IntType(LANES))

    return types.int64(values, types.intp, types.int32), generate


@intrinsic
def rank_bound(_: Any, values: Any, first: Any, end: Any, count: Any) -> Any:
    """A value that `count` of `values[first:end]` do not exceed; past 32, the largest int32.

    Only the least in each pair of lanes is counted, which makes it a little loose but quick.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        emit = _Emitter(context, builder, signature, arguments)
        lows = cgutils.alloca_once_value(builder, _INTEGERS([2**31 - 1] * LANES))
        with cgutils.for_range(builder, arguments[2], start=arguments[1]) as loop:
            row = emit.integers(emit.address(0, loop.index))
            builder.store(emit.least(row, builder.load(lows)), lows)
        paired = emit.fold(builder.load(lows))
        stored, width = cgutils.alloca_once_value(builder, paired), paired.type.count
        ranks = cgutils.alloca_once_value(builder, paired.type(None))
        with cgutils.for_range(builder, cgutils.intp_t(width)) as loop:
            lanes = builder.bitcast(stored, cgutils.int32_t.as_pointer())
            lane = emit.broadcast(builder.load(builder.gep(lanes, [loop.index])), width)
            counted = builder.zext(builder.icmp_signed("<=", lane, paired), paired.type)
            builder.store(builder.add(builder.load(ranks), counted), ranks)
        enough = builder.icmp_signed(">=", builder.load(ranks), emit.broadcast(arguments[3], width))
        bounds = builder.select(enough, paired, paired.type([2**31 - 1] * width))
        while bounds.type.count > 1:
            bounds = emit.fold(bounds)
        return builder.extract_element(bounds, cgutils.int32_t(0))

    return types.int32(values, types.intp, types.intp, types.int32), generate


@intrinsic
def first_lane(_: Any, mask: Any) -> Any:
    """The lowest set bit of a mask that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.true_bit)

    return types.int64(types.int64), generate
