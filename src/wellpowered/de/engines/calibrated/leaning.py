"""How far a log fold change leans when a gene has few reads and does not differ.

Shallow samples often have no read of such a gene, so their log is too low on average. Given the gene's reads in two
groups, those in either are binomial, which gives the lean as a short sum. Other contrasts have no such sum, so reads
are dealt to the samples and fitted.
"""

import numpy as np

from wellpowered.de.engines.calibrated.means import fitted_means, padding
from wellpowered.de.engines.calibrated.weighted import Space

#: Once the shallower group expects this many reads, the lean falls as one over the reads. The sum stops at the second.
AMPLE_READS, MOST_READS = 30, 80
KNOTS = 64
#: Dealing costs a fit for each of these totals and deals.
DEALT_KNOTS, DEALS = 12, 256
#: No gene has more reads than this, however shallow one sample is.
MOST_DEALT = 1e12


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
    # Each binomial chance from the one before, as scipy.stats is slow to import.
    chances = np.column_stack([(1 - share) ** knots, steps]).cumprod(axis=1)
    leans = (chances * np.log((shallow + padded_reads[0]) / (deep + padded_reads[1]) / odds)).sum(axis=1)
    return _between_knots(totals, knots, leans)


def lean_by_dealing(totals: np.ndarray, reader: np.ndarray, factors: np.ndarray, space: Space) -> np.ndarray:
    """In natural logs, for a slope or any other contrast without sides, from each gene's reads in all samples."""
    depths = np.atleast_2d(factors).mean(axis=0)
    shares = depths / depths.sum()
    ample = min(AMPLE_READS / shares.min(), MOST_DEALT)
    knots = np.unique(np.geomspace(1, ample, DEALT_KNOTS).astype(np.int64))
    # A fixed seed and order give the same answer in every run, however the samples are listed.
    rng, order = np.random.default_rng(0), np.lexsort([reader, depths])

    def lean_at(total: int) -> float:
        dealt = rng.multinomial(total, shares[order], DEALS)[:, order.argsort()]
        changes = np.log(fitted_means(dealt / depths, depths, space)) @ reader
        # The part that is linear in the reads averages zero, so taking it out removes most of the chance.
        linear = (dealt - total * shares) @ space.solve(reader[None], shares[None])[0]
        return np.linalg.lstsq(np.column_stack([np.ones(DEALS), linear]), changes)[0][0]

    return _between_knots(totals, knots, np.array([lean_at(total) for total in knots]))


def _between_knots(totals: np.ndarray, knots: np.ndarray, leans: np.ndarray) -> np.ndarray:
    return np.interp(totals, knots, leans * (knots + 1)) / (totals + 1)
