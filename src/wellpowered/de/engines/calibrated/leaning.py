"""How far the log ratio of two groups' means leans when a gene has few reads and does not differ.

The shallower group often has no read of such a gene, so its log is too low on average. Given the gene's reads in both
groups, those in either are binomial, which gives the lean as a short sum.
"""

import numpy as np

from wellpowered.de.engines.calibrated.means import padding

#: Once the shallower group expects this many reads, the lean falls as one over the reads. The sum stops at the second.
AMPLE_READS, MOST_READS = 30, 80
KNOTS = 64


def lean_of_contrast(
    reads: np.ndarray, groups: tuple[np.ndarray, ...], reader: np.ndarray, factors: np.ndarray, leverage: np.ndarray
) -> np.ndarray:
    """In natural logs, from each gene's `reads` in each of `groups`. These come in twos: an interaction has four."""
    depths = np.atleast_2d(factors).mean(axis=0)
    padded_reads, lean = padding(depths, leverage) * depths, np.zeros(len(reads))
    for first in range(0, len(groups), 2):
        sides = np.array(sorted(groups[first : first + 2], key=lambda side: side @ depths), np.float64)
        if sides.any(axis=1).all():
            totals, direction = reads[:, first] + reads[:, first + 1], np.sign(reader @ (sides[0] - sides[1]))
            lean += direction * _lean_of_shallower(totals, sides @ depths, sides @ padded_reads)
    return lean


def _lean_of_shallower(totals: np.ndarray, depths: np.ndarray, padded_reads: np.ndarray) -> np.ndarray:
    """`depths` and `padded_reads` are those of the shallower group and of the deeper."""
    share, odds = depths[0] / depths.sum(), depths[0] / depths[1]
    knots = np.unique(np.geomspace(1, AMPLE_READS / share, KNOTS).round() - 1)
    shallow = np.arange(MOST_READS + 1)
    deep = np.maximum(knots[:, None] - shallow, 0)
    steps = odds * deep[:, :-1] / shallow[1:]
    chances = np.column_stack([(1 - share) ** knots, steps]).cumprod(axis=1)
    leans = (chances * np.log((shallow + padded_reads[0]) / (deep + padded_reads[1]) / odds)).sum(axis=1)
    return np.interp(totals, knots, leans * (knots + 1)) / (totals + 1)
