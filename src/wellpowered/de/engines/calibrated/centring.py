"""Size factors that hold when reads are few, or most changes go one way.

A median of ratios rests on the genes that every sample has. In a thin table those are the ones that were lucky in the
shallow samples, which then seem deeper than they are. There the factors come from sums of counts instead.

Either is dragged towards the side on which more genes change, and all other genes then seem to move the other way.
Unchanged genes still make the densest cluster of effects, so the factors are tilted to put it at zero.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import special

from wellpowered.de.engines.calibrated.linear import Linearisation, pilot_genes
from wellpowered.de.engines.calibrated.means import WORKING_DISPERSION, Means, fit_means, over_blocks, row_means
from wellpowered.stats.least_squares import basis, estimator, outside, squares

#: Fewer well-counted genes show no cluster.
FEWEST_GENES = 100
#: A gene has a say up to the distance that this share of unchanged genes pass: 2.5 sds, for one contrast.
BEYOND_REACH = 0.0125
#: A tilt under this share of a precise gene's standard error changes no answer, and is left out.
NEGLIGIBLE = 0.125
MOST_ROUNDS, TOLERANCE = 25, 0.003
#: A table is thin if its middling pilot gene has fewer reads a sample, at the harmonic mean of the depths. Above it,
#: medians of ratios are off by about 0.01 log2 at most.
THIN_READS = 15.0
#: Sums depend on the last round's factors only through their weights, and values start close. So few are needed.
ROUNDS_OF_SUMS, ROUNDS_OF_VALUES = 3, 2
#: The effects of genes with fewer reads are lopsided where depths differ, and cluster away from their mean.
TELLING_READS = 4.0
#: In a thin table the tilt needs this many such genes, and must pass this many standard errors of their mean.
FEWEST_TELLING, BY_CHANCE = 20, 3.0


class Centred(NamedTuple):
    fit: Means
    #: What was added to the log of each sample's factor because more genes change one way than the other.
    tilt: np.ndarray


def recentred(fit: Means, null: np.ndarray, threads: int | None = 1) -> Centred:
    """The fit with its factors tilted along what the matrix `null` lacks, and first made anew if the table is thin."""
    rows, levels, negligible = pilot_genes(fit), fit.base_mean, NEGLIGIBLE
    untilted = np.zeros(len(null))
    if len(rows) < FEWEST_GENES:
        return Centred(fit, untilted)
    if is_thin := levels[rows[len(rows) // 2]] < THIN_READS * _per_read(fit, rows).mean():
        factors, levels = _by_sums(fit, threads)
        fit = fit_means(fit.counts, fit.matrix, _by_values(replace(fit, factors=factors), threads), threads)
    if not null.size or outside(np.ones((len(null), 1)), null)[0]:
        return Centred(fit, untilted)
    tested = basis(null, fit.matrix)[:, null.shape[1] :]
    if is_thin:
        rows = _telling_genes(fit, levels, tested)
        if len(rows) < FEWEST_TELLING:
            return Centred(fit, untilted)
        negligible = max(NEGLIGIBLE, BY_CHANCE / np.sqrt(len(rows)))
    precisions = 1 / (_per_read(fit, rows) / levels[rows] + fit.dispersions[rows])
    tilt = tested @ _densest(fit.coefficients[rows] @ (fit.matrix.T @ tested), precisions, negligible)
    if tilt.any():
        coefficients = fit.coefficients - tilt @ estimator(fit.matrix)
        fit = replace(fit, factors=fit.factors * np.exp(tilt), coefficients=coefficients)
    return Centred(fit, tilt)


def _per_read(fit: Means, rows: np.ndarray) -> np.ndarray:
    return (1 / fit.factors_of(rows)).mean(axis=-1)


def _by_sums(fit: Means, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Negative binomial estimates of the factors, and each gene's normalised level over all samples.

    A factor is a weighted sum of counts over that of their levels. Zeros count, and no log is taken, so it is unbiased
    however few the reads. The weights keep a strong gene from having more say than any other that is well counted.
    """
    dispersions = np.maximum(fit.dispersions, WORKING_DISPERSION)[:, None]
    scales = np.ones(fit.shape[1])

    def work(rows: slice) -> tuple[np.ndarray, ...]:
        counts, factors = fit.counts[fit.genes[rows]], fit.factors_of(rows) * scales
        levels = row_means(counts) / factors.mean(axis=-1, keepdims=True)
        weights = 1 / (1 + dispersions[rows] * levels * factors)
        levels = row_means(weights * counts) / row_means(weights * factors)
        expected = levels * factors
        weights = 1 / (1 + dispersions[rows] * expected)
        return levels[:, 0], *(np.einsum("ij,ij->j", weights, each)[None] for each in (counts, expected))

    for _ in range(ROUNDS_OF_SUMS):
        levels, seen, expected = over_blocks(work, fit.shape, threads)
        steps = np.log(seen.sum(axis=0) / expected.sum(axis=0))
        scales *= np.exp(steps - steps.mean())
    return fit.factors * scales, levels


def _by_values(fit: Means, threads: int | None) -> np.ndarray:
    """Factors under which the values that are tested have the same weighted mean in every sample.

    The sum of a few cells varies more than that of many. With equal sums of counts, its log-like values would be lower.
    """
    ones = np.ones(fit.shape[1])

    def work(how: Linearisation, rows: slice) -> list[np.ndarray]:
        block = how.block(rows)
        weights = 1 / (row_means(block.noise)[:, 0] + how.fit.trend[rows])
        return [weights, weights[None] @ block.errors]

    for _ in range(ROUNDS_OF_VALUES):
        weights, sums = over_blocks(partial(work, Linearisation(fit, ones[:, None], ones)), fit.shape, threads)
        steps = sums.sum(axis=0) / weights.sum()
        fit = replace(fit, factors=fit.factors * np.exp(steps - steps.mean()))
    return fit.factors


def _telling_genes(fit: Means, levels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """The rows that should have enough reads on every side of the comparison, whatever they do have."""
    parts, per_read = squares(tested), 1 / np.atleast_2d(fit.factors).mean(axis=0)
    # For two groups with the total depths a and b, this is 1 / (1 / a + 1 / b).
    depth = (np.sqrt(parts).sum() / 2) ** 2 / (parts @ per_read)
    return np.flatnonzero(levels * depth >= TELLING_READS)


def _densest(effects: np.ndarray, precisions: np.ndarray, negligible: float) -> np.ndarray:
    """Tukey's biweight centre of the rows, from zero, and zero if it stays near."""
    terms = effects.shape[1]
    centre, usual = np.zeros(terms), special.chdtri(terms, 0.5)
    for _ in range(MOST_ROUNDS):
        distances = squares(effects - centre) * precisions
        scale = np.partition(distances, len(distances) // 2)[len(distances) // 2] / usual + 1e-12
        weights = precisions * np.maximum(1 - distances / (scale * special.chdtri(terms, BEYOND_REACH)), 0) ** 2
        variance = scale / precisions.mean()
        step = weights @ effects / weights.sum() - centre
        centre += step
        if step @ step < TOLERANCE**2 * variance:
            break
    return centre * max(1 - negligible**2 * terms * variance / max(centre @ centre, 1e-300), 0)
