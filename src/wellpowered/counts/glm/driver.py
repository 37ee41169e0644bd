"""The negative binomial GLM on arrays: y ~ NB(mu, alpha) with log mu = offset + X beta.

Counts are (genes, samples). Offsets are natural logs, (samples,) or (genes, samples). Dispersions are
one number or (genes,); 0 is the Poisson law.
"""

import math
from typing import NamedTuple

import numpy as np

from wellpowered.counts.glm import kernels
from wellpowered.counts.glm.algebra import lane_count, pattern_of
from wellpowered.stats.genewise import over_genes, rows_of
from wellpowered.stats.least_squares import estimator

#: Keeps coefficients finite where a group has no counts.
SMALLEST_MEAN = 1e-6
NEARLY_POISSON = 1e-30


class GlmFit(NamedTuple):
    coefficients: np.ndarray  # (genes, p), natural logs
    converged: np.ndarray
    objective: np.ndarray  # the log-likelihood and log prior, less what does not depend on the coefficients


def plain(array: np.ndarray) -> np.ndarray:
    """The one type of array that the kernels are compiled for."""
    array = np.ascontiguousarray(array, np.float64)
    return array if array.flags.writeable else array.copy()


def cell_sums(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """(genes, cells): sums over the samples that share a row of the model matrix."""
    cell = pattern_of(matrix).cell
    cells = cell.max() + 1
    if cells == len(cell):
        return values
    if cells <= 64:
        return values @ (cell[:, None] == np.arange(cells)).astype(np.float64)
    return np.add.reduceat(values[:, np.argsort(cell)], np.searchsorted(np.sort(cell), np.arange(cells)), axis=1)


def fit_glm(
    counts: np.ndarray,
    matrix: np.ndarray,
    offsets: np.ndarray,
    dispersions: np.ndarray | float,
    *,
    groups: np.ndarray | None = None,
    start: np.ndarray | None = None,
    floor: float = SMALLEST_MEAN,
    ridge: np.ndarray | float = 0.0,
    cauchy: np.ndarray | float = 0.0,
    threads: int | None = 1,
) -> GlmFit:
    """Maximise each gene's likelihood. A mean under `floor` counts as that mean, as in DESeq2.

    With `groups`, a code for each sample, the dispersions are (genes, groups).
    A coefficient with a `ridge` has a normal prior of that precision; one with a `cauchy` scale has a
    Cauchy prior, and ends at the mode that is uphill from `start`.
    """
    pattern, size = pattern_of(matrix), matrix.shape[1]
    by_group = np.broadcast_to(dispersions, len(counts))[:, None] if groups is None else dispersions
    alphas = np.maximum(by_group, NEARLY_POISSON, dtype=np.float64)
    codes = np.zeros(len(matrix), np.int64) if groups is None else np.array(groups, np.int64)
    offsets = np.asarray(offsets, np.float64)
    ridges, scales = np.zeros(size) + ridge, np.zeros(size) + cauchy
    if start is None:
        solver = cell_sums(estimator(matrix).T, matrix).T

    def work(genes: slice) -> GlmFit:
        block, shifts = plain(counts[genes]), rows_of(offsets, genes)
        if start is None:
            cell_means = cell_sums((block + 0.1) * np.exp(-shifts), matrix) / np.bincount(pattern.cell)
            coefficients = np.log(cell_means) @ solver
        else:
            coefficients = np.array(start[genes], np.float64, order="C")
        objective, running = np.full((len(block), 1), -1e300), np.ones((len(block), 1))
        both = np.stack([alphas[genes], 1 / alphas[genes]], axis=2).reshape(len(block), 2 * alphas.shape[1])
        data = block, plain(np.atleast_2d(shifts)), plain(both), codes, math.log(floor)
        kernels.maximise(pattern, lane_count(pattern), *data, ridges, scales, coefficients, objective, running)
        return GlmFit(coefficients, running[:, 0] == 0, objective[:, 0])

    return GlmFit(*over_genes(work, counts.shape, threads))


def means(coefficients: np.ndarray, matrix: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The fitted means, (genes, samples)."""
    predictor = coefficients @ matrix.T
    predictor += offsets
    return np.exp(np.clip(predictor, -300, 300, out=predictor), out=predictor)


def fisher_weights(fitted: np.ndarray, dispersions: np.ndarray) -> np.ndarray:
    return fitted / (1 + dispersions[:, None] * fitted)


def unit_deviance(counts: np.ndarray, fitted: np.ndarray, dispersions: np.ndarray | float) -> np.ndarray:
    """2 (y log(y / mu) - (y + 1 / alpha) log((1 + alpha y) / (1 + alpha mu))) for each count."""
    alpha = np.maximum(dispersions if np.ndim(dispersions) == 2 else np.reshape(dispersions, (-1, 1)), NEARLY_POISSON)
    excess = np.maximum(alpha * (counts - fitted) / (1 + alpha * fitted), 1e-16 - 1)
    saturated = counts * np.log(np.maximum(counts, 1e-100) / fitted)
    return 2 * np.maximum(saturated - (counts + 1 / alpha) * np.log1p(excess), 0.0)


def contrast_variance(weights: np.ndarray, matrix: np.ndarray, contrast: np.ndarray) -> np.ndarray:
    """c' (X'WX)^-1 c for each gene."""
    return _invert(weights, matrix, plain(contrast[None]), matrix.shape[1]) @ contrast


def leverages(weights: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """The diagonal of the hat matrix, (genes, samples)."""
    cell = pattern_of(matrix).cell
    return weights * _invert(weights, matrix, np.empty((0, matrix.shape[1])), cell.max() + 1).take(cell, axis=1)


def _invert(weights: np.ndarray, matrix: np.ndarray, vectors: np.ndarray, width: int) -> np.ndarray:
    pattern, out = pattern_of(matrix), np.empty((len(weights), width))
    kernels.invert_information(pattern, lane_count(pattern), plain(cell_sums(weights, matrix)), vectors, out)
    return out
