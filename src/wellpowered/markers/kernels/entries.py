"""The values of some genes that are not zero, in rising order within each gene and stratum."""

from typing import NamedTuple

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.markers.groups import Strata
from wellpowered.markers.kernels.sorting import ONE, sort_segments
from wellpowered.markers.kernels.transform import LIBRARY


class Entries(NamedTuple):
    bounds: np.ndarray  # of the segments: one for each gene or, once split, for each gene and stratum
    values: np.ndarray
    order: np.ndarray  # values[i] is that of a cell in parts[order[i]]
    parts: np.ndarray


def sort_genes(
    starts: np.ndarray, cells: np.ndarray, stored: np.ndarray, part_of_cell: np.ndarray, libraries: np.ndarray
) -> Entries:
    """From compressed columns. Cells of no part are left out, and counts are normalised if there are `libraries`."""
    room = starts[-1] - starts[0]
    bounds, values, parts = np.zeros(starts.size, np.uint64), np.empty(room), np.empty(room, np.uint32)
    divisors = libraries if libraries.size else None
    _load(starts.view(np.uint64), cells, stored, part_of_cell, divisors, bounds, values, parts)
    return Entries(bounds, *sort_segments(bounds, values[: bounds[-1]]), parts)


def split_by_stratum(entries: Entries, strata: Strata) -> Entries:
    if strata.base.size == 1:
        return entries
    bounds = np.zeros((entries.bounds.size - 1) * strata.base.size + 1, np.uint64)
    split = Entries(bounds, np.empty_like(entries.values), np.empty_like(entries.order), entries.parts)
    _split(*entries, strata.parts, strata.base.size, bounds[1:], split.values, split.order)
    return split


@kernel
def _load(
    starts: np.ndarray,
    cells: np.ndarray,
    stored: np.ndarray,
    part_of_cell: np.ndarray,
    libraries: np.ndarray | None,
    bounds: np.ndarray,
    values: np.ndarray,
    parts: np.ndarray,
) -> None:
    kept = bounds[0]
    for gene in range(starts.size - 1):
        for entry in range(starts[gene], starts[gene + 1]):
            cell, value = np.uint32(cells[entry]), np.float64(stored[entry])
            part = part_of_cell[cell]
            if part >= 0 and value != 0.0:
                # Dividing first keeps equal shares exactly equal.
                values[kept], parts[kept] = value if libraries is None else value / libraries[cell] * LIBRARY, part
                kept += ONE
        bounds[gene + 1] = kept


@kernel
def _split(
    bounds: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    part_of: np.ndarray,
    parts: np.ndarray,
    strata: int,
    ends: np.ndarray,
    split_values: np.ndarray,
    split_order: np.ndarray,
) -> None:
    for gene in range(bounds.size - 1):
        start, first = bounds[gene], np.uint64(gene * strata)
        for index in range(start, bounds[gene + 1]):
            ends[first + parts[part_of[index]]["stratum"]] += ONE
        for segment in range(gene * strata, (gene + 1) * strata):
            ends[segment], start = start, start + ends[segment]
        for index in range(bounds[gene], bounds[gene + 1]):
            own = first + parts[part_of[order[index]]]["stratum"]
            split_values[ends[own]], split_order[ends[own]] = values[index], order[index]
            ends[own] += ONE


@kernel
def list_ties(
    values: np.ndarray, order: np.ndarray, part_of: np.ndarray, start: np.uint64, stop: np.uint64,
    part: int, other: int, cells: int, ties: np.ndarray,
) -> int:  # fmt: skip
    """Write the cells at each value of a segment, zero too, from the lowest up. Returns how many values there are.

    Only two parts are counted, or all if `other` is -1. They have that many `cells`.
    """
    count, previous, negative = 0, 0.0, 0
    for index in range(start, stop):
        if other < 0 or part_of[order[index]] == part or part_of[order[index]] == other:
            if values[index] != previous:
                ties[count], count, previous = 0, count + 1, values[index]
                negative += previous < 0.0
            ties[count - 1] += 1
            cells -= 1
    if cells:
        for tie in range(count, negative, -1):
            ties[tie] = ties[tie - 1]
        ties[negative], count = cells, count + 1
    return count
