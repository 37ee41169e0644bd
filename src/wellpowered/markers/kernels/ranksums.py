"""Rank sums of every group, from one sort of each gene's values that are not zero.

The base is the reference group, or all cells. A cell scores (base cells below it) - (base cells above it), and half
a group's total is U - E[U]. With N cells in a comparison, Var U = n m F / (12 N (N - 1)), where F = N^3 - sum t^3 over
ties of t cells. F is built from positive terms, so that nothing cancels however many cells tie: adding k cells to a
tie of t, among M cells, adds 3 k (M - t) (M + t + k).

Each step is one kernel over a batch of genes, called from Python. A kernel that called the others would compile
them all again.
"""

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.data.matrix.layouts import Compressed
from wellpowered.data.matrix.pieces import balanced
from wellpowered.markers.groups import Strata
from wellpowered.markers.kernels.entries import Entries, sort_genes, split_by_stratum
from wellpowered.markers.kernels.fields import DETECTED, EXCESS, RANK_FIELDS, TAIL, TOTAL, VARIANCE
from wellpowered.markers.kernels.sorting import ONE
from wellpowered.markers.kernels.tails.choice import SMALLEST_Z, shuffled_pvalues
from wellpowered.markers.kernels.tails.rows import Batch
from wellpowered.markers.kernels.transform import Transform, undo_log

WIDTH = np.uint64(RANK_FIELDS)
#: Of each gene and stratum: the score of a zero, F / 3 of the base, and the base's cells that are not zero.
ZERO_SCORE, SPREAD, IN_BASE = range(3)
#: Rows are listed from a little under the limit, so that rounding leaves none out.
LISTED_SQUARE = SMALLEST_Z**2 - 1e-9


def rank_genes(
    block: Compressed,
    strata: Strata,
    transform: Transform,
    log_factorials: np.ndarray,
    fields: np.ndarray,
    first_gene: int,
    batch: int,
) -> None:
    """Fill the rank fields from compressed columns and, unless `log_factorials` is empty, the tails that matter.

    Genes with about `batch` entries and parts in all are ranked together.
    """
    for span in balanced(block.starts + strata.parts.size * np.arange(block.starts.size), batch):
        starts = block.starts[span.start : span.stop + 1]
        pooled = sort_genes(starts, block.indices, block.values, strata.part_of_cell, transform.libraries)
        _rank_batch(pooled, strata, transform.log_base, log_factorials, fields, first_gene + span.start)
        del pooled  # Before the next is made.


def _rank_batch(
    pooled: Entries, strata: Strata, log_base: float, log_factorials: np.ndarray, fields: np.ndarray, first_gene: int
) -> None:
    genes, parts, split = pooled.bounds.size - 1, strata.parts, split_by_stratum(pooled, strata)
    linear = split.values
    if log_base:
        linear = np.empty(linear.size)
        undo_log(split.values, linear.size, log_base, linear)
    # An odd number of parts keeps the genes out of each other's cache sets.
    sums, segments = np.zeros((genes, parts.size | 1, RANK_FIELDS)), np.empty((genes, strata.base.size, 3))
    references = None if strata.against_rest else strata.reference
    scratch = np.zeros((parts.size, 2), np.int64), np.empty(min(linear.size, strata.cells), np.int32)
    _score(*split, linear, strata.base, references, *scratch, sums.reshape(genes, -1), segments)
    listed = np.empty(genes * strata.slot_bounds.size, np.int64)
    count = _add_parts(sums, segments, parts, strata.parts_by_slot, strata.slot_bounds, fields, first_gene, listed)
    if log_factorials.size and count:
        slot, gene = np.divmod(listed[:count], genes)
        batch, places = Batch(pooled, split, sums, strata, log_factorials), (slot, first_gene + gene)
        fields[TAIL][places] = shuffled_pvalues(batch, slot, gene, fields[EXCESS][places], fields[VARIANCE][places])


@kernel
def _score(
    bounds: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    part_of: np.ndarray,
    linear: np.ndarray,
    bases: np.ndarray,
    references: np.ndarray | None,
    last_ties: np.ndarray,
    below: np.ndarray,
    sums: np.ndarray,
    segments: np.ndarray,
) -> None:
    """Add up `sums` (gene, part and field), with scores less that of a zero. Fill `segments` (gene, stratum, field).

    With `references`, `last_ties` has for each part the last tie that it was seen in, and its cells in that tie.
    """
    for segment in range(bounds.size - 1):
        gene, stratum = np.uint64(segment // bases.size), segment % bases.size
        start, stop, base = bounds[segment], bounds[segment + 1], bases[stratum]
        previous, under, in_base = 0.0, 0, 0
        for index in range(start, stop):
            under = in_base if values[index] != previous else under
            below[index - start], previous = under, values[index]
            in_base += 1 if references is None else int(part_of[order[index]] == references[stratum])
        positive = start
        while positive < stop and values[positive] < 0.0:
            positive += ONE
        zeros, negative = base - in_base, below[positive - start] if positive < stop else in_base

        previous, spread, under, through, tie, index = 0.0, 0.0, in_base, 0, np.int64(stop), stop
        for end, lift in ((positive, zeros - 2 * negative), (start, -zeros - 2 * negative)):
            while index > end:  # From the highest down: a tie reaches up to where the last one began.
                index -= ONE
                value, part = values[index], np.uint64(part_of[order[index]])
                through = under if value != previous else through
                under, place = below[index - start], part * WIDTH
                if references is None:
                    spread += under * through
                else:
                    spread += under * through * (part_of[order[index]] == references[stratum])
                    tie -= value != previous
                    own = last_ties[part, 1] * (last_ties[part, 0] == tie)
                    last_ties[part, 0], last_ties[part, 1] = tie, own + 1
                    cells, tied = base + sums[gene, place + np.uint64(DETECTED)], through - under + own
                    sums[gene, place + np.uint64(VARIANCE)] += (cells - tied) * (cells + tied + 1.0)
                previous, added = value, linear[index]
                sums[gene, place + np.uint64(DETECTED)] += 1.0
                sums[gene, place + np.uint64(TOTAL)] += added
                sums[gene, place + np.uint64(EXCESS)] += under + through + lift
        segments[gene, stratum, ZERO_SCORE] = 2 * negative - in_base
        segments[gene, stratum, SPREAD] = spread + zeros * in_base * base
        segments[gene, stratum, IN_BASE] = in_base


@kernel
def _add_parts(
    sums: np.ndarray,
    segments: np.ndarray,
    parts: np.ndarray,
    parts_by_slot: np.ndarray,
    slot_bounds: np.ndarray,
    fields: np.ndarray,
    first_gene: int,
    listed: np.ndarray,
) -> int:
    """Fill each slot's fields. Lists, as slot * genes + gene, the tested rows that might be called, and counts them."""
    genes, count, tested = np.uint64(sums.shape[0]), 0, 0
    for slot in range(slot_bounds.size - 1):
        tested = count
        for gene in range(genes):
            detected = total = excess = variance = 0.0
            for place in range(slot_bounds[slot], slot_bounds[slot + 1]):
                each = parts_by_slot[place]
                part, found = parts[each], sums[gene, each, DETECTED]
                stratum, size = part["stratum"], part["size"]
                spread = segments[gene, stratum, SPREAD]
                if part["reference"] >= 0:
                    filled = segments[gene, stratum, IN_BASE]
                    zeros = (size - found) * (filled + found) * (2.0 * part["cells"] - size - filled)
                    spread += sums[gene, each, VARIANCE] + zeros
                detected, total = detected + found, total + sums[gene, each, TOTAL]
                excess += 0.5 * part["weight"] * (sums[gene, each, EXCESS] + size * segments[gene, stratum, ZERO_SCORE])
                variance += 3.0 * part["variance"] * spread
            column = np.uint64(first_gene) + gene
            fields[DETECTED, slot, column], fields[TOTAL, slot, column] = detected, total
            fields[EXCESS, slot, column], fields[VARIANCE, slot, column] = excess, variance
            listed[count] = slot * genes + gene
            count += excess * excess > LISTED_SQUARE * variance
    return tested
