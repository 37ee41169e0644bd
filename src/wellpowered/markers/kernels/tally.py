"""Feed a matrix, piece by piece, to the kernels that tally ranks and moments. Arrays only."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import NamedTuple

import numpy as np

from wellpowered.core.threads import Progress, blocks, thread_imap, thread_map
from wellpowered.data.matrix.arrays import EVERY
from wellpowered.data.matrix.layouts import Block, Compressed, as_sparse, compress, exact_float
from wellpowered.data.matrix.pieces import SMALLEST_PIECE, Matrix, Place, balanced
from wellpowered.markers.groups import Comparison
from wellpowered.markers.kernels import moments
from wellpowered.markers.kernels.fields import MOMENT_FIELDS
from wellpowered.markers.kernels.ranksums import rank_genes
from wellpowered.markers.kernels.regroup import column_blocks
from wellpowered.markers.kernels.transform import Transform

#: Entries that are ranked together: enough to repay the calls, and few enough for the cache and the spare memory.
LARGEST_BATCH, BYTES_AN_ENTRY = 150_000, 36
DENSE_STRIPE = 2048
T_TESTS = ("t-test", "t-test_overestim_var")


class Test(NamedTuple):
    method: str
    ranked: bool  # whether ranks are tallied, for the test or for the AUC
    tie_correct: bool
    accurate: bool  # whether p-values allow for rare genes
    allows_for_depth: bool
    scaled: bool
    penalty: float
    comparison: Comparison
    transform: Transform


def tally(test: Test, matrix: Matrix, entries: list[np.ndarray], fields: np.ndarray, progress: Progress | None) -> None:
    """`entries` counts each piece's entries by gene."""
    if test.method in T_TESTS:
        _moments(test, matrix, fields, None if test.ranked else progress)
        options = test.comparison.sizes, test.comparison.reference is None, test.method != "t-test"
        spans = blocks(matrix.shape[1], max(moments.TILE, moments.TILE**2 // fields.shape[1]))
        thread_map(lambda span: moments.welch(fields, *options, span.start, span.stop), spans, matrix.threads)
    if test.ranked:
        _rank(test, matrix, entries, fields, progress)


def _rank(test: Test, matrix: Matrix, entries: list[np.ndarray], fields: np.ndarray, progress: Progress | None) -> None:
    cells = int(test.comparison.sizes.sum())
    with_tails = test.accurate and test.method == "wilcoxon"
    log_factorials = np.append(0.0, np.log(np.arange(1, cells + 1)).cumsum()) if with_tails else np.empty(0)

    batch = min(max(matrix.spare_bytes // (BYTES_AN_ENTRY * matrix.threads), SMALLEST_PIECE // 2), LARGEST_BATCH)

    def rank(block: Compressed, first_gene: int) -> None:
        rank_genes(block, test.comparison.strata, test.transform, log_factorials, fields, first_gene, batch)

    if matrix.by_gene:
        _each_column_block(matrix, rank, progress)
        return

    def rank_gathered(columns: Compressed, first_gene: int, genes: slice) -> None:
        rank(columns._replace(starts=columns.starts[genes.start : genes.stop + 1]), first_gene + genes.start)

    with closing(column_blocks(matrix, entries)) as gathered:
        for span, columns in gathered:
            cost = columns.starts + 2 * fields.shape[1] * np.arange(columns.starts.size)
            shares = balanced(cost, int(cost[-1]) // (4 * matrix.threads - 3) + SMALLEST_PIECE // 4)
            thread_map(partial(rank_gathered, columns, span.start), shares, matrix.threads)
            if progress is not None:
                progress(span.stop, matrix.shape[1])


def _moments(test: Test, matrix: Matrix, fields: np.ndarray, progress: Progress | None) -> None:
    slot_of_cell, transform, genes = test.comparison.slot_of_cell, test.transform, matrix.shape[1]

    def add_columns(block: Compressed, first_gene: int) -> None:
        moments.add_columns(block, slot_of_cell, transform, fields, first_gene)

    def add_rows(block: Block, by_slot: moments.BySlot, cells: slice, span: slice) -> None:
        rows = compress(block[:, span], span.start) if isinstance(block, np.ndarray) else block
        of_cells = transform._replace(libraries=transform.libraries[cells])
        moments.add_rows(rows, by_slot, of_cells, fields, span.start, span.stop)

    if matrix.by_gene:
        _each_column_block(matrix, add_columns, progress, in_order=True)
        return
    fields[:MOMENT_FIELDS] = 0.0
    readers = matrix.readers if matrix.on_disk else 1
    for cells, block in thread_imap(lambda piece: (piece.place.cells, piece.load(EVERY)), matrix.pieces, readers):
        slots = slot_of_cell[cells]
        rows = np.argsort(slots.astype(np.min_scalar_type(-fields.shape[1])), kind="stable")
        ends = np.cumsum(np.bincount(slots + 1, minlength=fields.shape[1] + 1))
        width = -(-genes // matrix.threads)
        width = min(width, DENSE_STRIPE) if isinstance(block, np.ndarray) else width if block.ordered else genes
        thread_map(partial(add_rows, block, (rows, ends), cells), blocks(genes, width), matrix.threads)
        if progress is not None:
            progress(cells.stop, matrix.shape[0])


def _each_column_block(
    matrix: Matrix, task: Callable[[Compressed, int], None], progress: Progress | None, in_order: bool = False
) -> None:
    def run(place: Place, block: Block) -> None:
        assert isinstance(block, Compressed)
        if in_order and not block.ordered:
            ordered = as_sparse(block).sorted_indices()
            block = block._replace(indices=ordered.indices, values=ordered.data)
        values: np.ndarray = block.values.astype(exact_float(block.values.dtype), copy=False)
        task(block._replace(indices=block.indices.astype(np.int32, copy=False), values=values), place.genes.start)

    for place, _ in matrix.each(run):
        if progress is not None:
            progress(place.genes.stop, matrix.shape[1])
