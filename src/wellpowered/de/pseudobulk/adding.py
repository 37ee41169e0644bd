"""Add up cells by their row among the sums."""

import numpy as np
from scipy import sparse

from wellpowered.core.jit import kernel
from wellpowered.data.matrix.cell_scale import require_counts
from wellpowered.data.matrix.labelled import Labelled
from wellpowered.data.matrix.layouts import Block
from wellpowered.data.matrix.scale import are_whole

#: Larger values could overflow a sum of integers.
LARGEST_COUNT = 2.0**36
VALUES_A_SUM = 4


def sum_cells(cells: Labelled, row_of: np.ndarray, rows: int, threads: int) -> np.ndarray:
    """(rows, genes): the cells added up by `row_of`, where -1 leaves a cell out. Integers if the values are whole."""
    sums: np.ndarray = np.zeros((rows, len(cells.features)), np.int64)
    if all(_add_rows(sums, row_of[place.cells], block, place.genes) for place, block in cells.pieces(threads).loaded()):
        return sums
    require_counts(cells, threads, "Pseudobulk")
    sums = np.zeros(sums.shape)
    for place, block in cells.pieces(threads).loaded():
        _add_rows(sums, row_of[place.cells], block, place.genes)
    return sums


def _add_rows(sums: np.ndarray, row_of: np.ndarray, block: Block, genes: slice) -> bool:
    """Add each cell of a block to its row of `sums`, or to none if that is -1. False if a value is no whole count."""
    if not isinstance(block, np.ndarray):
        # Where sums are few next to the values, read the values in order. Else finish one sum while it is in the cache.
        if block.by_gene or len(block.values) > VALUES_A_SUM * sums.size:
            order = np.arange(len(block.starts) - 1)
        else:
            order = np.argsort(row_of.astype(np.min_scalar_type(-len(sums))), kind="stable")
        return _add_stored(sums, row_of, order, block.starts, block.indices, block.values, block.by_gene, genes.start)
    cells = np.flatnonzero(row_of >= 0)
    used, places = np.unique(row_of[cells], return_inverse=True)
    added = sparse.csr_array((np.ones(len(cells)), (places, cells)), (len(used), len(block))) @ block
    is_whole = bool(block.min() >= 0 and block.max() < LARGEST_COUNT and are_whole(block))
    if is_whole or sums.dtype.kind == "f":
        sums[used, genes] += added.astype(sums.dtype, copy=False)
    return is_whole


@kernel
def _add_stored(
    sums: np.ndarray,
    row_of: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
    by_gene: bool,
    first_gene: int,
) -> bool:
    whole = True
    for major in order:
        start, stop = np.uint64(starts[major]), np.uint64(starts[major + 1])
        for entry in range(start, stop):  # Apart from the adding, so that it vectorises.
            value = data[entry]
            whole &= (value >= 0) & (value < LARGEST_COUNT) & (np.floor(value) == value)
        if by_gene:
            for entry in range(start, stop):
                row = row_of[np.uint64(indices[entry])]
                if row >= 0:
                    sums[row, first_gene + major] += sums.dtype.type(data[entry])
        elif row_of[major] >= 0:
            own = sums[row_of[major], first_gene:]
            for entry in range(start, stop):
                own[np.uint64(indices[entry])] += sums.dtype.type(data[entry])
    return whole
