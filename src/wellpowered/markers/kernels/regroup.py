"""Turn a matrix that is stored by cell into compressed columns, a range of genes at a time."""

import shutil
import tempfile
from collections.abc import Callable, Generator
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.core.threads import thread_imap, thread_map
from wellpowered.data.matrix.layouts import Compressed, compress, exact_float
from wellpowered.data.matrix.pieces import SMALLEST_PIECE, Matrix, Piece, balanced
from wellpowered.markers.kernels.prefetch import prefetch
from wellpowered.markers.kernels.sorting import ONE

#: Entries taken from each row at a visit. Fewer waste the visit, and more spill the columns from the cache.
ENTRIES_A_VISIT = 72
PAIRS_A_LINE, ROWS_AHEAD = 8, 4
#: Reading a file up to this many times costs no more than copying it.
MOST_READINGS = 3
#: Writes a range of genes into an array of cells and values, given where each piece's entries of each gene go.
Fill = Callable[[slice, np.ndarray, np.ndarray], None]


def column_blocks(matrix: Matrix, entries: list[np.ndarray]) -> Generator[tuple[slice, Compressed], None, None]:
    """Each range of genes and its columns, which the next overwrite. `entries` counts each piece's entries by gene.

    Close the generator when done, since it may hold a temporary file.
    """
    # A cell's number lies beside its value, so that writing both touches one cache line.
    pair = np.dtype([("cell", np.int32), ("value", exact_float(matrix.dtype))])
    starts = np.append(0, np.cumsum(sum(entries, np.int64(0))))
    held = matrix.spare_bytes // pair.itemsize
    # Rows on disk, or out of order, are read whole at every visit, so those are visited as seldom as memory allows.
    if not matrix.on_disk and (isinstance(first := matrix.pieces[0].load(slice(0, 1)), np.ndarray) or first.ordered):
        held = min(held, ENTRIES_A_VISIT * matrix.shape[0] + 4 * SMALLEST_PIECE * matrix.threads)
    spans = balanced(starts, max(held, SMALLEST_PIECE))
    with ExitStack() as stack:
        fill: Fill = partial(_visit_rows, matrix, np.zeros(matrix.shape[0], np.uint32))
        if matrix.on_disk and len(spans) > MOST_READINGS:
            with suppress(OSError):  # With no room for a copy, reading the rows again gives the same.
                if shutil.disk_usage(tempfile.gettempdir()).free > 2 * starts[-1] * pair.itemsize:
                    # The file has no name, so it is gone however the process ends.
                    copy = stack.enter_context(tempfile.TemporaryFile())
                    _write_copy(matrix, entries, pair, copy)
                    fill = partial(_read_copy, copy, entries)
        pairs = np.empty(max(starts[span.stop] - starts[span.start] for span in spans), pair)
        for span in spans:
            local = starts[span.start : span.stop + 1] - starts[span.start]
            fill(span, np.cumsum([local[:-1], *(counts[span] for counts in entries[:-1])], axis=0), pairs)
            shape = matrix.shape[0], local.size - 1
            yield span, Compressed(local, pairs["cell"], pairs["value"], shape, by_gene=True, ordered=True)


def _gather(piece: Piece, span: slice, taken: np.ndarray, places: np.ndarray, pairs: np.ndarray) -> None:
    block = piece.load(span)
    if isinstance(block, np.ndarray):
        block, taken = compress(block, span.start), np.zeros_like(taken)
    rows = block.starts.view(np.uint64), block.indices, block.values, block.ordered
    _scatter(*rows, taken, piece.place.cells.start, span.start, places.view(np.uint64), pairs)


@kernel
def _scatter(
    starts: np.ndarray, genes: np.ndarray, stored: np.ndarray, ordered: bool,
    taken: np.ndarray, first_cell: int, first_gene: int, places: np.ndarray, pairs: np.ndarray,
) -> None:  # fmt: skip
    """Copy a range of genes from compressed rows, gene i to pairs[places[i]] and on.

    Ordered rows are read from where the range before left off, which is `taken` entries in. The processor cannot
    foresee so many streams of reads and writes, so both are announced.
    """
    for row in range(taken.size):
        later = min(row + ROWS_AHEAD, taken.size - 1)
        coming = np.int64(starts[later] + taken[later])
        for ahead in range(coming, coming + 64, 16):
            prefetch(genes, ahead)
            prefetch(stored, ahead)
        entry, stop = starts[row] + taken[row], starts[row + 1]
        while entry < stop:
            gene = np.uint64(genes[entry] - first_gene)
            if gene < np.uint64(places.size):
                place = places[gene]
                places[gene] = place + ONE
                prefetch(pairs, np.int64(place) + PAIRS_A_LINE)
                pairs[place]["cell"], pairs[place]["value"] = first_cell + row, stored[entry]
            elif ordered:
                break
            entry += ONE
        taken[row] = (entry - starts[row]) * np.uint64(ordered)


def _visit_rows(matrix: Matrix, taken: np.ndarray, span: slice, places: np.ndarray, pairs: np.ndarray) -> None:
    def visit(index: int) -> None:
        piece = matrix.pieces[index]
        _gather(piece, span, taken[piece.place.cells], places[index], pairs)

    thread_map(visit, range(len(places)), matrix.readers)


def _write_copy(matrix: Matrix, entries: list[np.ndarray], pair: np.dtype, copy: IO[bytes]) -> None:
    """One piece after another, each in order of gene."""

    def by_gene(index: int) -> np.ndarray:
        piece, ends = matrix.pieces[index], np.cumsum(entries[index], dtype=np.int64)
        pairs, rows = np.empty(ends[-1], pair), piece.place.cells.stop - piece.place.cells.start
        _gather(piece, slice(0, ends.size), np.zeros(rows, np.uint32), ends - entries[index], pairs)
        return pairs

    for pairs in thread_imap(by_gene, range(len(entries)), matrix.readers):
        copy.write(pairs.data)
    copy.flush()


def _read_copy(copy: IO[bytes], entries: list[np.ndarray], span: slice, places: np.ndarray, pairs: np.ndarray) -> None:
    written, whole = 0, pairs.view(f"V{pairs.itemsize}")  # NumPy copies these faster than records.
    for counts, first_places in zip(entries, places, strict=True):
        ends = np.cumsum(counts[span], dtype=np.int64)
        copy.seek((written + int(counts[: span.start].sum())) * pairs.itemsize)
        stripe = np.frombuffer(copy.read(int(ends[-1]) * pairs.itemsize), whole.dtype)
        whole[np.arange(ends[-1]) + (first_places + counts[span] - ends).repeat(counts[span])] = stripe
        written += int(counts.sum())
