"""The quasi-likelihood F-test of Lund, Nettleton, McCarthy and Smyth (2012), as in edgeR.

The variance is sigma_i^2 (mu + alpha mu^2), where alpha follows a trend. Each gene's sigma^2 is its
deviance over its degrees of freedom, moderated towards a second trend, and the F law allows for its error.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from wellpowered.core.threads import serial_blas
from wellpowered.counts.glm import driver as glm
from wellpowered.counts.glm.dispersion import cox_reid_grid
from wellpowered.de.engines.deseq2.model import Model
from wellpowered.de.engines.tested import spread_out
from wellpowered.stats.genewise import over_genes
from wellpowered.stats.least_squares import basis, squares
from wellpowered.stats.moderation import moderate
from wellpowered.stats.smooth import neighbour_weights
from wellpowered.stats.spline import peaks

LOG_GRID = math.log(0.1) + math.log(2) * np.arange(-10, 11)
MOST_FOR_TREND = 3000
TREND_KNOTS = 24
FEWEST_READS = 5
PRIOR_COUNT = 2.0
ZERO_MEAN = 1e-4
#: edgeR's filter: a count at the median depth, a total, and the share of a large group's further samples that need it.
KEPT_COUNT, KEPT_TOTAL, LARGE_GROUP, LARGE_SHARE = 10, 15, 10, 0.7


class QuasiTest(NamedTuple):
    stat: np.ndarray
    pvalue: np.ndarray
    dispersions: np.ndarray
    converged: np.ndarray


def well_counted(model: Model) -> np.ndarray:
    """The genes with a fair count in as many samples as the smallest group has. Weaker ones spoil the prior."""
    depths, group = model.counts.sum(axis=0), 1 / squares(basis(model.matrix)).max()
    needed = min(group, LARGE_GROUP + LARGE_SHARE * (group - LARGE_GROUP))
    counted = np.count_nonzero(model.counts >= KEPT_COUNT * depths / np.median(depths), axis=1)
    return (counted >= needed - 1e-9) & (model.counts.sum(axis=1) >= KEPT_TOTAL)


@serial_blas()
def quasi_test(
    model: Model,
    reduced: np.ndarray,
    threads: int | None,
    dispersions: np.ndarray | None = None,
    among: np.ndarray | None = None,
) -> QuasiTest:
    """The F statistic for what `reduced` lacks, in the mask `among`. `dispersions` replaces the first trend."""
    matrix, expressed = model.matrix, np.flatnonzero(model.base_mean > 0 if among is None else among)
    abundance = np.log(model.base_mean + PRIOR_COUNT / model.factors.mean())
    alphas = trended_dispersions(model, expressed, abundance, threads) if dispersions is None else dispersions

    def compare(genes: np.ndarray, alpha: np.ndarray) -> tuple[np.ndarray, ...]:
        counts, offsets = model.fitted_counts(genes), model.offsets(genes)
        full = glm.fit_glm(counts, matrix, offsets, alpha, start=model.coefficients[genes])
        null = glm.fit_glm(counts, reduced, offsets, alpha)
        fitted = glm.means(full.coefficients, matrix, offsets)
        gain = np.maximum(2 * (full.objective - null.objective), 0)
        deviance = np.einsum("ij->i", glm.unit_deviance(counts, fitted, alpha))
        df = _residual_df((counts == 0) & (fitted < ZERO_MEAN), matrix)
        return gain, deviance, df, fitted.T.min(axis=0), full.converged & null.converged

    found = over_genes(lambda at: compare(expressed[at], alphas[expressed[at]]), (len(expressed), len(matrix)), threads)
    gain, deviance, df, least, converged = (spread_out(each, expressed, len(alphas)) for each in found)
    variances, prior_df = moderate(deviance[expressed], df[expressed], abundance[expressed])
    variances = spread_out(variances, expressed, len(gain))
    tested = matrix.shape[1] - reduced.shape[1]
    stat = gain / tested / variances
    pvalue = special.fdtrc(tested, np.minimum(prior_df + df, len(expressed) * np.subtract(*matrix.shape)), stat)
    # No gene is more significant than it would be if its counts were Poisson.
    under = np.flatnonzero(variances * (1 + alphas * least) < 1)
    if len(under):
        shape = len(under), len(matrix)
        [poisson] = over_genes(lambda block: compare(under[block], np.zeros(1))[:1], shape, threads)
        pvalue[under] = np.maximum(pvalue[under], special.chdtrc(tested, poisson))
    return QuasiTest(stat, pvalue, np.where(model.base_mean > 0, alphas, np.nan), converged)


def trended_dispersions(model: Model, tested: np.ndarray, abundance: np.ndarray, threads: int | None) -> np.ndarray:
    """At each abundance, the dispersion that maximises the adjusted likelihood of the genes near it."""
    genes = tested[np.einsum("ij->i", model.counts)[tested] >= FEWEST_READS]
    genes = genes if len(genes) else tested
    span = min(0.25 + 0.75 * math.sqrt(50 / len(genes)), 1.0)
    ranks = np.linspace(0, len(genes) - 1, min(len(genes), MOST_FOR_TREND)).astype(int)
    # Rounding keeps ties in one order whatever the order of the samples.
    genes = genes[np.argsort(abundance[genes].round(9), kind="stable")[ranks]]
    counts, offsets, x = model.fitted_counts(genes), model.offsets(genes), abundance[genes]
    start = model.coefficients[genes]
    fitted = glm.fit_glm(counts, model.matrix, offsets, model.dispersions[genes], start=start, threads=threads)
    means = glm.means(fitted.coefficients, model.matrix, offsets)
    curves = cox_reid_grid(counts, model.matrix, means, np.exp(LOG_GRID), threads=threads)
    knots = np.unique(np.quantile(x, np.linspace(0, 1, TREND_KNOTS)))
    smoothed = (neighbour_weights(x, knots, span) + 1e-12) @ (curves - curves.mean(axis=1, keepdims=True))
    return np.exp(np.interp(abundance, knots, LOG_GRID[0] + math.log(2) * peaks(smoothed)))


def _residual_df(is_zero: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Samples that are fitted exactly at zero say nothing about the variance."""
    df = np.full(len(is_zero), float(np.subtract(*matrix.shape)))
    genes = np.unique(np.flatnonzero(is_zero) // len(matrix))
    if len(genes):
        # The leverages of the other samples add up to the rank of their rows.
        kept = ~is_zero[genes]
        rank = (glm.leverages(kept + 1e-9, matrix) * kept).sum(axis=1)
        df[genes] = kept.sum(axis=1) - np.rint(rank)
    return df
