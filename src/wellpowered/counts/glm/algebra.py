"""X'WX = L D L' for many genes at once.

All genes share X, so the place of every nonzero is worked out once, and each step of the algebra is
one vector operation over a row of genes, the lanes. Rare columns are eliminated first: a factor
with k levels then costs O(k), not O(k^3).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.data.design import design_cells

FUSED = frozenset({"contract"})


class Pattern(NamedTuple):
    cell: np.ndarray  # each sample's distinct row of X
    row_start: np.ndarray  # those rows, compressed
    row_column: np.ndarray
    row_value: np.ndarray
    order: np.ndarray  # of elimination
    below_start: np.ndarray  # the nonzeros of each column of L, compressed
    below: np.ndarray
    slot: np.ndarray  # where entry (i, j) is stored; (k, k) is in slot k


def pattern_of(matrix: np.ndarray) -> Pattern:
    return _pattern(np.asarray(matrix, np.float64).tobytes(), len(matrix))


@lru_cache(maxsize=16)
def _pattern(content: bytes, samples: int) -> Pattern:
    rows, cell = design_cells(np.frombuffer(content).reshape(samples, -1))
    used = (rows != 0).astype(np.float64)
    linked = used.T @ used > 0
    order = np.argsort(linked.sum(axis=0), kind="stable")
    below = np.zeros_like(linked)
    for position, column in enumerate(order):
        later = order[position + 1 :]
        later = later[linked[column, later]]
        below[column, later] = True
        linked[np.ix_(later, later)] = True
    slot = np.zeros(linked.shape, np.int64)
    slot[below] = len(order) + np.arange(below.sum())
    slot = slot + slot.T + np.diag(np.arange(len(order)))
    return Pattern(cell, *_compress(rows != 0), rows[rows != 0], order, *_compress(below), slot)


def _compress(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.append(0, np.cumsum(mask.sum(axis=1))), np.nonzero(mask)[1].copy()


def lane_count(pattern: Pattern) -> int:
    """Enough genes to hide the cost of a call, and few enough to stay in the cache."""
    return 64 if len(pattern.cell) + len(pattern.below) < 200 else 32


@kernel
def clear(target: np.ndarray) -> None:
    for row in range(target.shape[0]):
        for lane in range(target.shape[1]):
            target[row, lane] = 0.0


@kernel
def gather(target: np.ndarray, source: np.ndarray, first: int) -> None:
    """Rows of `source` from `first` on, as lanes. Its last row fills the lanes that are left."""
    for lane in range(target.shape[1]):
        row = min(first + lane, source.shape[0] - 1)
        for column in range(target.shape[0]):
            target[column, lane] = source[row, column]


@kernel
def scatter(target: np.ndarray, source: np.ndarray, first: int) -> None:
    for lane in range(min(source.shape[1], target.shape[0] - first)):
        for column in range(source.shape[0]):
            target[first + lane, column] = source[column, lane]


@kernel(fastmath=FUSED)
def _add(target: np.ndarray, row: int, scale: float, source: np.ndarray, at: int) -> None:
    for lane in range(target.shape[1]):
        target[row, lane] += scale * source[at, lane]


@kernel(fastmath=FUSED)
def _subtract_product(target: np.ndarray, row: int, left: np.ndarray, i: int, right: np.ndarray, j: int) -> None:
    for lane in range(target.shape[1]):
        target[row, lane] -= left[i, lane] * right[j, lane]


@kernel
def _multiply(target: np.ndarray, row: int, left: np.ndarray, i: int, right: np.ndarray, j: int) -> None:
    for lane in range(target.shape[1]):
        target[row, lane] = left[i, lane] * right[j, lane]


@kernel
def predict(pattern: Pattern, coefficients: np.ndarray, by_cell: np.ndarray) -> None:
    """by_cell = X coefficients."""
    start, column, value = pattern.row_start, pattern.row_column, pattern.row_value
    clear(by_cell)
    for cell in range(by_cell.shape[0]):
        for entry in range(start[cell], start[cell + 1]):
            _add(by_cell, cell, value[entry], coefficients, column[entry])


@kernel
def add_score(pattern: Pattern, by_cell: np.ndarray, score: np.ndarray) -> None:
    """score += X' by_cell."""
    start, column, value = pattern.row_start, pattern.row_column, pattern.row_value
    for cell in range(by_cell.shape[0]):
        for entry in range(start[cell], start[cell + 1]):
            _add(score, column[entry], value[entry], by_cell, cell)


@kernel
def factorise(pattern: Pattern, weights: np.ndarray, system: np.ndarray, factor: np.ndarray) -> None:
    """Add X'WX to `system`, which is used up. `factor` gets L, with 1 / D on its diagonal."""
    start, column, value = pattern.row_start, pattern.row_column, pattern.row_value
    order, below_start, below, slot = pattern.order, pattern.below_start, pattern.below, pattern.slot
    for cell in range(weights.shape[0]):
        for a in range(start[cell], start[cell + 1]):
            for b in range(start[cell], a + 1):
                _add(system, slot[column[a], column[b]], value[a] * value[b], weights, cell)
    for position in range(len(order)):
        k = order[position]
        for lane in range(system.shape[1]):
            factor[k, lane] = 1.0 / system[k, lane]
        for a in range(below_start[k], below_start[k + 1]):
            at = slot[below[a], k]
            _multiply(factor, at, system, at, factor, k)
            for b in range(below_start[k], a + 1):
                _subtract_product(system, slot[below[a], below[b]], factor, at, system, slot[below[b], k])


@kernel
def solve(pattern: Pattern, factor: np.ndarray, right: np.ndarray, solution: np.ndarray) -> None:
    """solution = (L D L')^-1 right. `right` becomes L^-1 right."""
    order, start, below, slot = pattern.order, pattern.below_start, pattern.below, pattern.slot
    for position in range(len(order)):
        k = order[position]
        for a in range(start[k], start[k + 1]):
            _subtract_product(right, below[a], factor, slot[below[a], k], right, k)
    for position in range(len(order) - 1, -1, -1):
        k = order[position]
        _multiply(solution, k, right, k, factor, k)
        for a in range(start[k], start[k + 1]):
            _subtract_product(solution, k, factor, slot[below[a], k], solution, below[a])


@kernel
def cell_variances(pattern: Pattern, factor: np.ndarray, inverse: np.ndarray, variances: np.ndarray) -> None:
    """x' (L D L')^-1 x for each cell. Takahashi's recursion gives just the entries of the inverse that this needs."""
    start, column, value = pattern.row_start, pattern.row_column, pattern.row_value
    order, below_start, below, slot = pattern.order, pattern.below_start, pattern.below, pattern.slot
    clear(inverse)
    for position in range(len(order) - 1, -1, -1):
        k = order[position]
        for lane in range(inverse.shape[1]):
            inverse[k, lane] = factor[k, lane]
        for a in range(below_start[k], below_start[k + 1]):
            at = slot[below[a], k]
            for b in range(below_start[k], below_start[k + 1]):
                _subtract_product(inverse, at, factor, slot[below[b], k], inverse, slot[below[a], below[b]])
            _subtract_product(inverse, k, factor, at, inverse, at)
    clear(variances)
    for cell in range(variances.shape[0]):
        for a in range(start[cell], start[cell + 1]):
            for b in range(start[cell], a + 1):
                twice = 1.0 if a == b else 2.0
                _add(variances, cell, twice * value[a] * value[b], inverse, slot[column[a], column[b]])
