"""Means and variances of every group in one pass, and Welch's t from them.

Sums are of differences from an origin among a group's values, and groups are merged without subtraction, so a
variance that should be 0 is exactly 0. Cells are added in their own order, so that every layout gives the same bits.
"""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.data.matrix.layouts import Compressed
from wellpowered.markers.kernels.fields import (
    DETECTED,
    FIRST,
    FREEDOM,
    MOMENT_FIELDS,
    ORIGIN,
    SCORE,
    SECOND,
    SHUFFLED_SCORE,
    TOTAL,
)
from wellpowered.markers.kernels.transform import LIBRARY, Transform, take_log, undo_log

TILE = 128
#: Rows in order of slot, and the bounds of each slot among them.
BySlot = tuple[np.ndarray, np.ndarray]


@kernel(inline=True)
def _add(sums: np.ndarray, place: np.uint32, value: float, linear: float) -> None:
    """Add a value that is not zero to sums[place]."""
    detected = sums[place, DETECTED]
    origin = sums[place, ORIGIN] + value * max(1.0 - detected, 0.0)
    difference = value - origin
    first, second = sums[place, FIRST] + difference, sums[place, SECOND] + difference * difference
    if np.int64(detected) & 1023 == 1023:  # Move the origin to the mean, in case the first value was far out.
        mean = origin + first / (detected + 1.0)
        moved = first - (detected + 1.0) * (mean - origin)
        origin, first, second = mean, moved, second - (mean - origin) * (first + moved)
    sums[place, DETECTED] = detected + 1.0
    sums[place, TOTAL] += linear
    sums[place, ORIGIN], sums[place, FIRST], sums[place, SECOND] = origin, first, second


@kernel
def _lower_bound(indices: np.ndarray, start: int, stop: int, gene: int) -> int:
    while start < stop:
        middle = (start + stop) // 2
        start, stop = (middle + 1, stop) if indices[middle] < gene else (start, middle)
    return start


@kernel
def add_rows(
    block: Compressed, by_slot: BySlot, transform: Transform, fields: np.ndarray, first_gene: int, end_gene: int
) -> None:
    """Add compressed rows, for a range of genes. Their indices must be in order unless the range is all they hold."""
    starts, genes, stored = block.starts, block.indices, block.values
    (rows_by_slot, slot_ends), (libraries, log_base) = by_slot, transform
    width = end_gene - first_gene
    # A gene's sums share a cache line here, which repays the copying for all but the smallest groups.
    together = np.empty((width, MOMENT_FIELDS))
    values, linear = np.empty(width), np.empty(width)
    for slot in range(slot_ends.size - 1):
        rows = rows_by_slot[slot_ends[slot] : slot_ends[slot + 1]]
        apart = fields[:MOMENT_FIELDS, slot, first_gene:end_gene].T
        copied = rows.size >= 16
        for gene in range(width * copied):
            for field in range(MOMENT_FIELDS):
                together[gene, field] = apart[gene, field]
        for row in rows:
            start, stop = starts[row], starts[row + 1]
            if first_gene > 0:
                start = _lower_bound(genes, start, stop, first_gene)
            if end_gene < fields.shape[2]:
                stop = _lower_bound(genes, start, stop, end_gene)
            length, offset = stop - start, np.uint64(start)
            if libraries.size:
                library = libraries[row]
                for index in range(length):
                    linear[index] = stored[offset + np.uint64(index)] / library * LIBRARY
                take_log(linear, length, values)
            else:
                for index in range(length):
                    values[index] = stored[offset + np.uint64(index)]
                undo_log(values, length, log_base, linear)
            for index in range(length):
                if values[index] != 0.0:
                    place = np.uint32(genes[offset + np.uint64(index)] - first_gene)
                    if copied:
                        _add(together, place, values[index], linear[index])
                    else:
                        _add(apart, place, values[index], linear[index])
        for gene in range(width * copied):
            for field in range(MOMENT_FIELDS):
                apart[gene, field] = together[gene, field]


@kernel
def add_columns(
    block: Compressed, slot_of_cell: np.ndarray, transform: Transform, fields: np.ndarray, first_gene: int
) -> None:
    """Fill the moment fields from compressed columns."""
    starts, cells, stored = block.starts, block.indices, block.values
    libraries, log_base = transform
    sums = np.zeros((fields.shape[1], MOMENT_FIELDS))
    values, linear = np.empty(1024), np.empty(1024)
    for gene in range(starts.size - 1):
        for start in range(starts[gene], starts[gene + 1], values.size):
            length, offset = min(values.size, starts[gene + 1] - start), np.uint64(start)
            for index in range(length):
                values[index] = stored[offset + np.uint64(index)]
            if libraries.size:
                for index in range(length):
                    linear[index] = values[index] / libraries[np.uint32(cells[offset + np.uint64(index)])] * LIBRARY
                take_log(linear, length, values)
            else:
                undo_log(values, length, log_base, linear)
            for index in range(length):
                slot = slot_of_cell[np.uint32(cells[offset + np.uint64(index)])]
                if slot >= 0 and values[index] != 0.0:
                    _add(sums, np.uint32(slot), values[index], linear[index])
        for slot in range(sums.shape[0]):
            for field in range(MOMENT_FIELDS):
                fields[field, slot, first_gene + gene] = sums[slot, field]
                sums[slot, field] = 0.0


@kernel(inline=True)
def _merge(
    mean: float, squares: float, cells: float, mean2: float, squares2: float, cells2: float
) -> tuple[float, float]:
    """The mean and the sum of squared deviations of two sets of cells together."""
    share = cells2 / max(cells + cells2, 1.0)
    gap = mean2 - mean
    return mean + gap * share, squares + squares2 + gap * gap * (cells * share)


@kernel
def welch(
    fields: np.ndarray, sizes: np.ndarray, against_rest: bool, overestimate: bool, first_gene: int, end_gene: int
) -> None:
    """Turn the moments of up to TILE genes into t, its degrees of freedom, and the score under shuffled labels."""
    slots, width, everyone = sizes.size, end_gene - first_gene, 0.0
    means, squares = np.empty((slots, width)), np.empty((slots, width))
    for slot in range(slots):
        detected, origin = fields[DETECTED, slot, first_gene:end_gene], fields[ORIGIN, slot, first_gene:end_gene]
        first, second = fields[FIRST, slot, first_gene:end_gene], fields[SECOND, slot, first_gene:end_gene]
        cells = sizes[slot]
        everyone += cells
        for gene in range(width):
            drift = first[gene] / max(detected[gene], 1.0)
            within = max(second[gene] - first[gene] * drift, 0.0)
            means[slot, gene], squares[slot, gene] = _merge(
                0.0, 0.0, cells - detected[gene], origin[gene] + drift, within, detected[gene]
            )

    # The rest of a slot is all slots before it, merged with all after it. The reference is the last slot alone.
    later_means, later_squares, later = np.empty((slots, width)), np.empty((slots, width)), 0.0
    for gene in range(width):
        later_means[slots - 1, gene] = later_squares[slots - 1, gene] = 0.0
    for slot in range(slots - 1, 0, -1):
        counted = 1.0 if against_rest or slot == slots - 1 else 0.0
        cells = counted * sizes[slot]
        for gene in range(width):
            later_means[slot - 1, gene], later_squares[slot - 1, gene] = _merge(
                later_means[slot, gene], later_squares[slot, gene], later,
                means[slot, gene], counted * squares[slot, gene], cells,
            )  # fmt: skip
        later += cells

    earlier_means, earlier_squares, earlier = np.zeros(width), np.zeros(width), 0.0
    for slot in range(slots - 1):
        cells = sizes[slot]
        others = everyone - cells if against_rest else sizes[slots - 1]
        assumed = cells if overestimate else others
        scores, freedoms = fields[SCORE, slot, first_gene:end_gene], fields[FREEDOM, slot, first_gene:end_gene]
        shuffled, information = fields[SHUFFLED_SCORE, slot, first_gene:end_gene], cells * others / (cells + others)
        for gene in range(width):
            other_mean, other_squares = _merge(
                earlier_means[gene], earlier_squares[gene], earlier,
                later_means[slot, gene], later_squares[slot, gene], others - earlier,
            )  # fmt: skip
            own = squares[slot, gene] * (1.0 / ((cells - 1.0) * cells))
            variance = own + other_squares * (1.0 / ((others - 1.0) * assumed))
            gap = means[slot, gene] - other_mean
            share = own / variance if variance > 0.0 else 1.0
            scores[gene] = gap / math.sqrt(variance) if gap != 0.0 else 0.0
            freedoms[gene] = 1.0 / (share**2 * (1.0 / (cells - 1.0)) + (1.0 - share) ** 2 * (1.0 / (assumed - 1.0)))
            pooled = (squares[slot, gene] + other_squares + gap * gap * information) * (1.0 / (cells + others - 1.0))
            shuffled[gene] = gap * math.sqrt(information / pooled) if pooled > 0.0 else 0.0
        if against_rest:
            for gene in range(width):
                earlier_means[gene], earlier_squares[gene] = _merge(
                    earlier_means[gene], earlier_squares[gene], earlier, means[slot, gene], squares[slot, gene], cells
                )
            earlier += cells
