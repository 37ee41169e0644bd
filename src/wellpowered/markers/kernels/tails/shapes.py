"""The tail of a sum of ranks drawn at random, by a saddlepoint that follows their large ties.

Ranks are standardised. For a sum of k of them with mean y, Barndorff-Nielsen's statistic is
sqrt(k) a(y) + b(y) / sqrt(k), so one table of y, a and b serves every k. A table is (tail, point, column): the upper
tail, then the lower one mirrored, each starting from the mean.
"""

import math
from functools import cache

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.markers.kernels.entries import list_ties
from wellpowered.markers.kernels.tails.rows import Batch

MEAN, ROOT, CORRECTION = range(3)
POINTS = 28
FIRST_TILT, TILT_RATIO = 0.15, 1.42
#: A tie is large if this many would hold all raised cells. Smaller ones count as untied, which only widens the tails.
MOST_TIES = 24
#: The columns of a list of segments: ranges of the quantiles, each one tie or else evenly spread.
LOW, HIGH, IS_TIE = range(3)


@cache
def untied_shape() -> np.ndarray:
    """A stack of one table. Python makes it sooner than the kernel would compile."""
    table = np.zeros((1, 2, POINTS, 3))
    getattr(_tabulate, "py_func", _tabulate)(np.array([[[0.0, 1.0, 0.0]]]), np.ones(1, np.int64), table)
    return table


def tied_shapes(batch: Batch, genes: np.ndarray) -> np.ndarray:
    """A table for the raised cells of each gene."""
    segments, counts = np.empty((genes.size, 2 * MOST_TIES + 1, 3)), np.empty(genes.size, np.int64)
    ties = np.empty(min(batch.pooled.values.size, batch.strata.cells) + 1, np.int64)
    _find_segments(*batch.pooled, genes, batch.strata.cells, ties, segments, counts)
    tables = np.zeros((genes.size, 2, POINTS, 3))
    _tabulate(segments, counts, tables)
    return tables


@kernel
def _find_segments(
    bounds: np.ndarray,
    values: np.ndarray,
    order: np.ndarray,
    part_of: np.ndarray,
    genes: np.ndarray,
    cells: int,
    ties: np.ndarray,
    segments: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Split each gene's raised cells at their large ties."""
    for index in range(genes.size):
        start, stop, every = bounds[genes[index]], bounds[genes[index] + 1], int(np.int64(-1))  # No literal.
        found = list_ties(values, order, part_of, start, stop, every, every, cells, ties)
        raised, count, done, was_large = cells - ties[0], 0, 0, True
        for tie in range(1, found):
            is_large = (ties[tie] > 1) & (MOST_TIES * ties[tie] >= raised)
            if is_large | was_large:
                segments[index, count, LOW], segments[index, count, IS_TIE] = done / raised, is_large
                count += 1
            done, was_large = done + ties[tie], is_large
            segments[index, count - 1, HIGH] = done / raised
        counts[index] = count


@kernel
def _tabulate(segments: np.ndarray, counts: np.ndarray, tables: np.ndarray) -> None:
    """Fill `tables`, which are zero, for ranks in these segments (gene, segment, column)."""
    for gene in range(counts.size):
        variance = 1 / 12
        for index in range(counts[gene]):
            width = segments[gene, index, HIGH] - segments[gene, index, LOW]
            variance -= segments[gene, index, IS_TIE] * width * width * width / 12
        scale = 1 / math.sqrt(max(variance, 1e-12))
        for tail in range(2):
            tilt, sign, outermost = FIRST_TILT, 1.0 - 2.0 * tail, 0 if tail else counts[gene] - 1
            width = segments[gene, outermost, HIGH] - segments[gene, outermost, LOW]
            edge = scale * (0.5 - 0.5 * segments[gene, outermost, IS_TIE] * width)
            for point in range(1, POINTS):
                mass = first = second = 0.0  # Of the distance below the edge, under the tilt.
                for index in range(counts[gene]):
                    low, high = segments[gene, index, LOW], segments[gene, index, HIGH]
                    reach = scale * (high - low) * (1.0 - segments[gene, index, IS_TIE])
                    depth = max(edge - 0.5 * reach - sign * scale * (0.5 * (low + high) - 0.5), 0.0)
                    if tilt * depth > 40.0:
                        continue
                    weight, spread = (high - low) * math.exp(-tilt * depth), 0.0
                    if reach > 0.0:  # An exponential law, cut off at the segment's far end.
                        inside = -math.expm1(-tilt * reach)
                        weight *= inside / (tilt * reach)
                        depth += 1 / tilt - reach * (1 - inside) / inside
                        spread = 1 / (tilt * tilt) - reach * reach * (1 - inside) / (inside * inside)
                    mass, first = mass + weight, first + weight * depth
                    second += weight * (spread + depth * depth)
                depth = first / mass
                root = math.sqrt(max(-2 * (tilt * depth + math.log(mass)), 1e-12))
                standardised = tilt * math.sqrt(max(second / mass - depth * depth, 0.0))
                # Next to a tie at the edge the tilted variance vanishes, and the tail tends to Chernoff's bound.
                correction = math.log(max(standardised / root, 0.4 / max(root, 0.4))) / root
                tables[gene, tail, point, MEAN], tables[gene, tail, point, ROOT] = edge - depth, root
                tables[gene, tail, point, CORRECTION] = correction
                tilt *= TILT_RATIO
            tables[gene, tail, 0, CORRECTION] = tables[gene, tail, 1, CORRECTION]
