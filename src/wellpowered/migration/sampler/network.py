"""Weighted least squares for level = plate + treatment, by a sparse Cholesky factor. Every model uses it.

Plates and treatments are the nodes of a graph, and each group joins two of them. Nodes with few neighbours are
eliminated first, so the work is linear in the plates, whether they repeat a few treatments or each bring new ones.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from wellpowered.core.jit import kernel
from wellpowered.migration.sampler.wells import Layout


class Network(NamedTuple):
    """Nodes are numbered in the order of elimination. The factor L is held by columns, each with its diagonal first."""

    node: np.ndarray  # of each plate, then of each treatment
    columns: np.ndarray  # where each starts among the entries of L
    rows: np.ndarray
    group_plate: np.ndarray  # as nodes
    group_treatment: np.ndarray
    group_entry: np.ndarray
    #: One node of each connected part. Plates could rise as treatments fall, and a unit prior here settles that.
    anchors: np.ndarray


class Contrasts(NamedTuple):
    """Rows of coefficients over the nodes. Each row also lists, in order, the nodes that L^-1 spreads it to."""

    bounds: np.ndarray
    nodes: np.ndarray
    coefficients: np.ndarray


def network_of(layout: Layout) -> Network:
    count = layout.plates + layout.treatments
    ends = np.array([layout.group_plate, layout.plates + layout.group_treatment])
    node = np.argsort(np.argsort(np.bincount(ends.ravel()), kind="stable"))
    early, late = np.sort(node[ends], axis=0)
    below: list[set[int]] = [set() for _ in range(count)]
    for column, row in zip(early.tolist(), late.tolist(), strict=True):
        below[column].add(row)
    rows: list[int] = []
    for column, filled in enumerate(below):
        ordered = sorted(filled)
        rows += [column, *ordered]
        if ordered:  # Eliminating a node joins its neighbours to each other.
            below[ordered[0]].update(ordered[1:])
    sizes = np.array([len(filled) + 1 for filled in below])
    entries = np.searchsorted(np.repeat(np.arange(count), sizes) * count + rows, early * count + late)
    fields = node, np.r_[0, np.cumsum(sizes)], rows, *node[ends], entries, np.flatnonzero(sizes == 1)
    return Network(*(np.array(each, np.uint32) for each in fields))  # Kernels then check for no negative index.


def parents_of(network: Network) -> np.ndarray:
    """The first node that each is eliminated into, or -1."""
    parent = np.append(network.rows, -1)[network.columns[:-1] + 1]
    parent[network.anchors] = -1
    return parent


def contrasts_of(network: Network, matrix: sparse.csr_array) -> Contrasts:
    """`matrix` has a column for each plate, then for each treatment."""
    parents, given, values = parents_of(network).tolist(), network.node[matrix.indices].tolist(), matrix.data.tolist()
    bounds, entries = [0], []
    for start, stop in zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True):
        row = dict(zip(given[start:stop], values[start:stop], strict=True))
        for node in given[start:stop]:
            while (node := parents[node]) >= 0 and node not in row:
                row[node] = 0.0
        entries += sorted(row.items())
        bounds.append(len(entries))
    nodes, coefficients = zip(*entries, strict=True)
    return Contrasts(np.array(bounds), np.array(nodes, np.uint32), np.array(coefficients, np.float64))


@kernel
def eliminate(columns: np.ndarray, rows: np.ndarray, factor: np.ndarray, values: np.ndarray) -> None:
    """Overwrite the matrix in `factor` with its L, and the head of `values` with L^-1 values."""
    for node in range(columns.size - 1):
        first, stop = columns[node], columns[node + 1]
        factor[first] = math.sqrt(factor[first])
        inverse = 1.0 / factor[first]
        values[node] *= inverse
        for entry in range(first + 1, stop):
            factor[entry] *= inverse
            values[rows[entry]] -= factor[entry] * values[node]
        for entry in range(first + 1, stop):
            target = columns[rows[entry]]
            for other in range(entry, stop):
                while rows[target] != rows[other]:
                    target += 1
                factor[target] -= factor[entry] * factor[other]


@kernel
def substitute_back(columns: np.ndarray, rows: np.ndarray, factor: np.ndarray, values: np.ndarray) -> None:
    """Overwrite the head of `values` with L'^-1 values."""
    for node in range(columns.size - 2, -1, -1):
        rest = values[node]
        for entry in range(columns[node] + 1, columns[node + 1]):
            rest -= factor[entry] * values[rows[entry]]
        values[node] = rest / factor[columns[node]]


@kernel
def solve(network: Network, level: np.ndarray, weight: np.ndarray, factor: np.ndarray, values: np.ndarray) -> float:
    """Fill `factor` with L and `values` with the nodes' estimates. Return the weighted sum of squares."""
    columns, plates, treatments = network.columns, network.group_plate, network.group_treatment
    for entry in range(factor.size):
        factor[entry] = 0.0
    for node in range(values.size):
        values[node] = 0.0
    for index in range(network.anchors.size):
        factor[columns[network.anchors[index]]] = 1.0
    for group in range(level.size):
        factor[network.group_entry[group]] = weight[group]
        factor[columns[plates[group]]] += weight[group]
        factor[columns[treatments[group]]] += weight[group]
        values[plates[group]] += weight[group] * level[group]
        values[treatments[group]] += weight[group] * level[group]
    eliminate(columns, network.rows, factor, values)
    substitute_back(columns, network.rows, factor, values)
    squares = 0.0
    for group in range(level.size):
        residual = level[group] - values[plates[group]] - values[treatments[group]]
        squares += weight[group] * residual * residual
    return squares


@kernel
def contrast(
    network: Network, contrasts: Contrasts, row: int, factor: np.ndarray, values: np.ndarray, zeros: np.ndarray
) -> tuple[float, float]:
    """A contrast's estimate, and its variance for unit residual variance. `zeros` is scratch, and is left as found."""
    estimate = variance = 0.0
    for index in range(contrasts.bounds[row], contrasts.bounds[row + 1]):
        node, coefficient = contrasts.nodes[index], contrasts.coefficients[index]
        estimate += coefficient * values[node]
        solved = (zeros[node] + coefficient) / factor[network.columns[node]]
        zeros[node] = 0.0
        variance += solved * solved
        for entry in range(network.columns[node] + 1, network.columns[node + 1]):
            zeros[network.rows[entry]] -= factor[entry] * solved
    return estimate, variance
