"""The values that are tested, centred, times a few dense rows."""

from dataclasses import replace
from functools import partial

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature

from wellpowered.core.jit import kernel
from wellpowered.data.matrix.layouts import Block
from wellpowered.data.matrix.pieces import Matrix, Piece, Place, balanced
from wellpowered.markers.kernels.transform import LIBRARY
from wellpowered.stats.special import intrinsic

#: The dense columns come in multiples of this. Loops this short are not vectorised unless spelled out.
LANES = 8
#: A row's entries are added to this many sums in turn, so that none waits for the one before.
TURNS = 4
ENTRIES_AT_ONCE = 2**19
#: Products are in single precision if no gene's mean square is larger. Logs never are.
LARGEST_SINGLE = 1e3
NO_LIBRARIES = np.empty(0)


class Design:
    """Some `cells` of a matrix, and the `genes` that they have. Often half are never seen, and their weights are 0."""

    def __init__(self, matrix: Matrix, libraries: np.ndarray, cells: np.ndarray) -> None:
        if libraries.size and not matrix.on_disk:  # Taking the logs would cost more than each product.
            logs = matrix.each(partial(_tested, libraries))
            pieces = [Piece(place, partial(_held, block)) for place, block in logs]
            matrix, libraries = replace(matrix, pieces=pieces), NO_LIBRARIES
        self._matrix, self._libraries, self.cells = matrix, libraries, cells
        self.precision: type = np.float64
        share = np.full((1, cells.size), 1 / cells.size)
        squares, means = (self._times(share, cells, back=True, power=power)[:, 0] for power in (2, 1))
        self.genes = np.flatnonzero(squares) if squares.any() else np.zeros(1, np.int64)
        self.squares, self._means = squares[self.genes], means[self.genes]
        self.variances = np.maximum(self.squares - self._means**2, 0)
        self.precision = np.float32 if squares.max() <= LARGEST_SINGLE else np.float64

    def forward(self, weights: np.ndarray) -> np.ndarray:
        """From (class, gene) to (class, cell)."""
        product = self._times(weights, self.genes, back=False).take(self.cells, axis=0).T
        return np.subtract(product, (weights @ self._means)[:, None], order="C")

    def back(self, residuals: np.ndarray) -> np.ndarray:
        """From (class, cell) to (class, gene)."""
        product = self._times(residuals, self.cells, back=True).take(self.genes, axis=0).T
        return np.subtract(product, np.outer(residuals.sum(axis=1), self._means), order="C")

    def _times(self, rows: np.ndarray, places: np.ndarray, *, back: bool, power: int = 1) -> np.ndarray:
        shape, width = self._matrix.shape, len(rows)
        dense = _aligned_zeros(shape[not back], -(-width // LANES) * LANES, self.precision)
        dense[places, :width] = rows.T
        total = np.zeros((shape[back], width))
        for place, product in self._matrix.each(partial(_multiply, self._libraries, power, back, dense)):
            total[place.genes if back else place.cells] += product[:, :width]
        return total


def _aligned_zeros(rows: int, columns: int, precision: type) -> np.ndarray:
    """Starting on a cache line, so that no vector straddles two."""
    space: np.ndarray = np.zeros(rows * columns + 16, precision)
    skip = -space.ctypes.data % 64 // space.itemsize
    return space[skip : skip + rows * columns].reshape(rows, columns)


def _held(block: Block, _: slice) -> Block:
    return block


def _tested(libraries: np.ndarray, place: Place, block: Block) -> Block:
    if not libraries.size:
        return block
    scales = (LIBRARY / libraries[place.cells]).astype(np.float32)
    if isinstance(block, np.ndarray):
        return np.log1p(block * scales[:, None], dtype=np.float32)
    by_entry = scales[block.indices] if block.by_gene else scales.repeat(np.diff(block.starts))
    return block._replace(values=np.log1p(block.values * by_entry, dtype=np.float32))


@intrinsic
def _add_scaled(_: object, target: types.Type, into: int, source: types.Type, place: int, factor: float) -> object:
    """target.flat[into : into + LANES] += factor * source.flat[place : place + LANES]"""

    def build(context: BaseContext, builder: ir.IRBuilder, signature: Signature, arguments: list[ir.Value]) -> None:
        vector, align = ir.VectorType(arguments[4].type, LANES), 4

        def address(index: int) -> ir.Value:
            data = context.make_array(signature.args[index])(context, builder, arguments[index]).data
            return builder.bitcast(builder.gep(data, [arguments[index + 1]]), vector.as_pointer())

        factors = ir.Constant(vector, ir.Undefined)
        for lane in range(LANES):
            factors = builder.insert_element(factors, arguments[4], ir.Constant(ir.IntType(32), lane))
        product = builder.fmul(factors, builder.load(address(2), typ=vector, align=align))
        builder.store(builder.fadd(builder.load(address(0), typ=vector, align=align), product), address(0), align=align)

    return types.void(target, types.int64, source, types.int64, target.dtype), build  # type: ignore[attr-defined]


@kernel
def _add_product(
    starts: np.ndarray, indices: np.ndarray, values: np.ndarray, transposed: bool, dense: np.ndarray, out: np.ndarray
) -> None:
    """out += A' dense, where A has these compressed rows; or A dense, as TURNS rows of `out` for each of A."""
    width = dense.shape[1]
    for line in range(starts.size - 1):
        for entry in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            other, turn = np.int64(indices[entry]) * width, line * TURNS + (np.int64(entry) & (TURNS - 1))
            into, place = (other, line * width) if transposed else (turn * width, other)
            value = values[entry]
            _add_scaled(out, into, dense, place, value)
            if width > LANES:  # Written out, since a loop costs as much as the work at the usual widths.
                _add_scaled(out, into + LANES, dense, place + LANES, value)
                for lane in range(2 * LANES, width, LANES):
                    _add_scaled(out, into + lane, dense, place + lane, value)


def _multiply(
    libraries: np.ndarray, power: int, back: bool, dense: np.ndarray, place: Place, block: Block
) -> np.ndarray:
    """X dense, or X' dense if `back`, where X is a power of the values that are tested."""
    dense, block = dense[place.cells if back else place.genes], _tested(libraries, place, block)
    if isinstance(block, np.ndarray):
        tested = block.astype(dense.dtype, copy=False) if power == 1 else block.astype(float) ** power
        return (tested.T if back else tested) @ dense
    width = dense.shape[1]
    out, transposed = _aligned_zeros(block.shape[back], width, dense.dtype.type), back != block.by_gene
    for lines in balanced(block.starts, ENTRIES_AT_ONCE):
        starts = block.starts[lines.start : lines.stop + 1]
        indices, values = block.indices[starts[0] : starts[-1]], block.values[starts[0] : starts[-1]]
        values = values.astype(dense.dtype, copy=False) if power == 1 else values.astype(float) ** power
        if transposed:
            _add_product(starts - starts[0], indices, values, transposed, dense[lines], out)
        else:
            turns = _aligned_zeros(TURNS * (starts.size - 1), width, dense.dtype.type)
            _add_product(starts - starts[0], indices, values, transposed, dense, turns)
            out[lines] = sum(turns[turn::TURNS] for turn in range(TURNS))
    return out
