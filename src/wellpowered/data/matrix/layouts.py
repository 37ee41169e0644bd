"""Blocks of a matrix in memory, and the kernels that move their entries between layouts."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from wellpowered.core.errors import WellpoweredError
from wellpowered.core.jit import kernel


class Compressed(NamedTuple):
    """CSR, or CSC if `by_gene`, with indices that are in range and not repeated."""

    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]
    by_gene: bool
    ordered: bool


Block = Compressed | np.ndarray


def exact_float(dtype: np.dtype) -> type:
    """The smaller of float32 and float64 that holds such values."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64


def _for_kernels(values: np.ndarray) -> np.ndarray:
    usable = values.dtype.isnative and (values.dtype.kind in "iu" or values.dtype in (np.float32, np.float64))
    return values if usable else values.astype(exact_float(values.dtype))


def as_block(matrix: np.ndarray | sparse.sparray, span: slice | None = None) -> Block:
    """A checked view of an array or a sparse matrix; of the latter, only a `span` of its compressed axis."""
    if isinstance(matrix, np.ndarray) or not sparse.issparse(matrix):
        return _for_kernels(np.asarray(matrix))
    if matrix.format not in ("csr", "csc"):
        matrix = matrix.tocsr()
    by_gene = matrix.format == "csc"
    starts = matrix.indptr[slice(None) if span is None else slice(span.start, span.stop + 1)].astype(np.int64)
    stored, length = slice(starts[0], starts[-1]), matrix.shape[0 if by_gene else 1]
    indices, values = np.ascontiguousarray(matrix.indices[stored]), np.ascontiguousarray(matrix.data[stored])
    starts -= starts[0]
    sound = indices.size == values.size == starts[-1] and (np.diff(starts) >= 0).all()
    in_range, ordered = _check_indices(starts, indices, length) if sound else (False, False)
    if not in_range:
        raise WellpoweredError("The sparse matrix is damaged: its indices do not fit its shape. Write it again.")
    shape = (length, starts.size - 1) if by_gene else (starts.size - 1, length)
    block = Compressed(starts, indices, _for_kernels(values), shape, by_gene, ordered)
    if not ordered and _repeats(starts, indices, length):
        summed = as_sparse(block).copy()
        summed.sum_duplicates()
        return as_block(summed)
    return block


def as_sparse(block: Block) -> sparse.csr_array | sparse.csc_array:
    """A block as a SciPy array, which may share its memory."""
    if isinstance(block, np.ndarray):
        block = compress(block, 0)
    starts = block.starts.astype(block.indices.dtype) if block.starts[-1] < 2**31 else block.starts
    return (sparse.csc_array if block.by_gene else sparse.csr_array)((block.values, block.indices, starts), block.shape)


def compress(dense: np.ndarray, first_gene: int) -> Compressed:
    """Compressed rows of a dense block, whose first column gets the index `first_gene`."""
    starts = np.empty(len(dense) + 1, np.int64)
    indices = np.empty(dense.size + 1, np.int32)
    values: np.ndarray = np.empty(dense.size + 1, exact_float(dense.dtype))
    _compress(dense, first_gene, starts, indices, values)
    shape = (len(dense), first_gene + dense.shape[1])
    return Compressed(starts, indices[: starts[-1]], values[: starts[-1]], shape, by_gene=False, ordered=True)


@kernel
def _compress(dense: np.ndarray, first_gene: int, starts: np.ndarray, indices: np.ndarray, values: np.ndarray) -> None:
    kept = np.uint64(0)
    starts[0] = 0
    for row in range(dense.shape[0]):
        for column in range(dense.shape[1]):
            value = dense[row, column]
            indices[kept], values[kept] = first_gene + column, value
            kept += np.uint64(value != 0)
        starts[row + 1] = kept


def take_genes(block: Compressed, chosen: np.ndarray) -> Block:
    """Some genes, given in rising order."""
    if block.by_gene:
        return as_block(as_sparse(block)[:, chosen])
    places = np.full(block.shape[1], -1, np.int32)
    places[chosen] = np.arange(chosen.size)
    starts, room = np.zeros_like(block.starts), block.values.size + 1
    indices, values = np.empty(room, np.int32), np.empty(room, block.values.dtype)
    _take_genes(block, places, starts, indices, values)
    kept, shape = slice(starts[-1]), (block.shape[0], chosen.size)
    return Compressed(starts, indices[kept].copy(), values[kept].copy(), shape, False, block.ordered)


@kernel
def _take_genes(
    block: Compressed, places: np.ndarray, starts: np.ndarray, indices: np.ndarray, values: np.ndarray
) -> None:
    kept, genes, stored = np.uint64(0), block.indices, block.values
    for row in range(starts.size - 1):
        for entry in range(np.uint64(block.starts[row]), np.uint64(block.starts[row + 1])):
            place = places[np.uint32(genes[entry])]
            indices[kept], values[kept] = place, stored[entry]
            kept += np.uint64(place >= 0)
        starts[row + 1] = kept


@kernel
def _check_indices(starts: np.ndarray, indices: np.ndarray, length: int) -> tuple[bool, bool]:
    """Whether the indices are in range, and whether they rise within each row."""
    if indices.size == 0:
        return True, True
    low = high = indices[0]
    falls, later = 0, indices[1:]
    for entry in range(later.size):
        low, high = min(low, later[entry]), max(high, later[entry])
        falls += later[entry] <= indices[entry]
    for row in range(1, starts.size - 1):
        if 0 < starts[row] < starts[row + 1]:
            falls -= indices[starts[row]] <= indices[starts[row] - 1]
    return low >= 0 and high < length, falls == 0


@kernel
def _repeats(starts: np.ndarray, indices: np.ndarray, length: int) -> bool:
    last_row = np.zeros(length, np.int64)
    for row in range(1, starts.size):
        for entry in range(starts[row - 1], starts[row]):
            if last_row[indices[entry]] == row:
                return True
            last_row[indices[entry]] = row
    return False
