"""Dispersions whose mean over genes is right with few replicates. Every gene must have a count.

Maximum likelihood forgets that the means were fitted, and is a third too low with three replicates. Cox and Reid's
adjustment mends that, but is several times too high for genes with few reads, where Pearson's statistic is not:

    E(Pearson) = sum((1 - h) * (1 + dispersion * (mean - h))),    with leverages h, to first order in the dispersion.

For separate groups it is exact with dispersion / (1 + h * dispersion) in place of the dispersion. Where
factors cross, as in pairs, Haldane's moments of a two-way table with N reads in n samples add c / (N - 1) to the 1 and
take 4 c / n from the last h; `_crossed_share` gives c.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.counts.glm import driver as glm
from wellpowered.counts.glm.dispersion import RESOLVED, maximise_dispersions
from wellpowered.counts.laws.likelihood import Fitted, fit_means
from wellpowered.stats.least_squares import basis

#: A fitted mean below this belongs to a group without counts.
VANISHED = 1e-4
#: Of spare reads: below the first a gene has no estimate, and from the second on Cox and Reid's is as good as unbiased.
FEWEST_READS, MANY_READS = 0.4, 50.0
GENES_IN_BAND, MOST_BANDS, FEWEST_GENES = 400, 12, 50
MOST_SHORTFALL = 0.5
#: With more samples than this, crossed factors make no difference.
MOST_CROSSED = 500


class Signed(NamedTuple):
    """By gene: an estimate that is negative where counts vary less than Poisson's, and how much it rests on."""

    dispersion: np.ndarray
    #: sum((1 - h) * (mean - h)), about the reads that are not used up in fitting the means.
    spare_reads: np.ndarray
    #: h where the estimate is one of dispersion / (1 + h * dispersion), and 0 for genes with many reads.
    leverage: np.ndarray


def pearson(counts: np.ndarray, means: np.ndarray) -> np.ndarray:
    return np.where(means > VANISHED, (counts - means) ** 2 / means, 0).sum(axis=1)


def free_shares(means: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """1 - h of a Poisson fit. A group without counts has no degrees of freedom to give."""
    return np.where(means > VANISHED, 1 - glm.leverages(means, matrix), 0)


def signed_dispersions(
    counts: np.ndarray, matrix: np.ndarray, offsets: np.ndarray, poisson: Fitted, nb: Fitted
) -> Signed:
    free = free_shares(poisson.means, matrix)
    (samples, size), degrees = matrix.shape, free.sum(axis=1)
    crossed = _crossed_share(matrix)
    spare = (free * (poisson.means + free - 1 + 4 * crossed / samples)).sum(axis=1)
    expected = degrees * (1 + crossed / np.maximum(counts.sum(axis=1) - 1, 1))
    excess = pearson(counts, poisson.means) - expected
    estimate = np.where(spare > FEWEST_READS, excess / np.maximum(spare, FEWEST_READS), np.nan)
    rows = np.flatnonzero(spare >= MANY_READS)
    start = np.maximum(np.maximum(estimate, nb.dispersion)[rows], 1e3 * RESOLVED)
    adjusted = maximise_dispersions(counts[rows], matrix, fit_means(counts[rows], matrix, offsets, start), start)
    estimate[rows] = np.where(adjusted > RESOLVED, _lifted(adjusted, *matrix.shape), np.minimum(estimate[rows], 0))
    return Signed(estimate, spare, (spare < MANY_READS) * max(size - 4 * crossed, 0) / samples)


def _crossed_share(matrix: np.ndarray) -> float:
    """c = n (sum(h^2) - sum(H^3)) / (2 f), for the hat matrix H and f residual degrees of freedom.

    With two crossed factors it is the share of f that their interaction has. It is 0 for groups, and small for a slope.
    """
    samples, size = matrix.shape
    if samples > MOST_CROSSED:
        return 0.0
    space = basis(matrix)
    hat = space @ space.T
    return float(samples * (np.sum(np.diag(hat) ** 2) - np.sum(hat * hat * hat)) / (2 * max(samples - size, 1)))


def _lifted(dispersion: np.ndarray, samples: int, coefficients: int) -> np.ndarray:
    """Cox and Reid's estimate is concave in the deviance, so with few degrees of freedom f it is low on average.

    For large counts the shortfall is n a^2 / (3 f (f + 2)) at a small estimate a, and p a / (2 f) at a large one.
    """
    free = max(samples - coefficients, 1)
    small, large = samples * dispersion / (3 * free * (free + 2)), coefficients / (2 * free)
    return dispersion * (1 + small * large / (small + large))


def with_extra_zeros(signed: Signed, counts: np.ndarray, matrix: np.ndarray, zinb: Fitted) -> Signed:
    """Genes with extra zeros take their likeliest dispersion, over the degrees of freedom of their other samples."""
    seen = np.count_nonzero(counts, axis=1)
    adjusted = zinb.dispersion * seen / np.maximum(seen - matrix.shape[1], 1)
    inflated = zinb.zero_inflation > 0
    return Signed(np.where(inflated, adjusted, signed.dispersion), signed.spare_reads, signed.leverage * ~inflated)


def unbiased_dispersions(signed: Signed) -> np.ndarray:
    """Negative estimates become 0, and genes of like counts give up as much, so that the mean stays.

    Each gives in proportion to its sampling error, so a gene with many reads keeps its own estimate.
    """
    result, known = np.maximum(signed.dispersion, 0), np.flatnonzero(~np.isnan(signed.dispersion))
    if len(known) < FEWEST_GENES:
        return result
    for band in _bands(known, signed.spare_reads[known]):
        values, error = signed.dispersion[band], 1 / np.maximum(signed.spare_reads[band], FEWEST_READS)
        if (is_low := signed.leverage[band] > 0).any():  # One gene's estimate is too noisy to undo this by.
            values[is_low] /= 1 - np.clip((values * signed.leverage[band])[is_low].mean(), 0, MOST_SHORTFALL)
        # If the first k genes stay positive, the kth of these cuts keeps the sum. The largest is the one that holds.
        order = np.argsort(-values / error, kind="stable")
        cuts = (np.cumsum(values[order]) - values.sum()) / np.cumsum(error[order])
        result[band] = np.maximum(values - max(cuts.max(), 0) * error, 0)
    return result


def _bands(genes: np.ndarray, reads: np.ndarray) -> list[np.ndarray]:
    """Genes of like reads. Ties share a band, since the rounding errors that part them follow the genes' scatter."""
    reads, count = reads.round(2), min(max(len(genes) // GENES_IN_BAND, 1), MOST_BANDS)
    band = np.searchsorted(np.quantile(reads, np.arange(1, count) / count), reads)
    return [genes[band == each] for each in np.unique(band)]
