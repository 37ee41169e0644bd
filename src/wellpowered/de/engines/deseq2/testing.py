"""The parts of DESeq2's tests, on arrays."""

import numpy as np

from wellpowered.counts.glm import driver as glm
from wellpowered.counts.glm.algebra import pattern_of
from wellpowered.de.engines.deseq2 import outliers
from wellpowered.de.engines.deseq2.coefficients import MEAN_FLOOR, fit_coefficients
from wellpowered.de.engines.deseq2.model import Model
from wellpowered.de.engines.tested import LOG2, absences, reads_in


def likelihood_ratio(model: Model, reduced: np.ndarray, threads: int | None) -> list[np.ndarray]:
    """Twice the gain in log-likelihood over the reduced model, and whether that converged."""
    is_constant = reduced.shape[1] == 1 and np.ptp(reduced) == 0

    def work(genes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        counts, offsets, dispersions = model.fitted_counts(genes), model.offsets(genes), model.dispersions[genes]
        if is_constant:  # DESeq2 takes the mean of the normalised counts for this fit.
            null, converged = model.base_mean[genes, None] * np.exp(offsets), np.ones(len(genes), bool)
        else:
            coefficients, converged, is_unstable, *_ = fit_coefficients(counts, reduced, offsets, dispersions)
            null = _floor_unstable(glm.means(coefficients, reduced, offsets), is_unstable)
        full = _floor_unstable(glm.means(model.coefficients[genes], model.matrix, offsets), model.is_unstable[genes])
        gain = glm.unit_deviance(counts, null, dispersions) - glm.unit_deviance(counts, full, dispersions)
        return gain.sum(axis=1), converged

    return model.over_expressed(work, threads)


def _floor_unstable(means: np.ndarray, is_unstable: np.ndarray) -> np.ndarray:
    """DESeq2 takes the likelihood of genes that it fitted without the floor at their floored means."""
    means[is_unstable] = np.maximum(means[is_unstable], MEAN_FLOOR)
    return means


def count_outliers(model: Model, cutoff: float | None = None) -> np.ndarray:
    """Genes with a Cook's distance over the cutoff. With two groups, not if three counts exceed the suspect one."""
    flagged = model.cooks > (outliers.cooks_cutoff(model.matrix) if cutoff is None else cutoff)
    if pattern_of(model.matrix).cell.max() == 1:
        genes = np.flatnonzero(flagged)
        suspect = model.counts[genes, model.most_influential[genes]]
        flagged[genes] = (model.counts[genes] > suspect[:, None]).sum(axis=1) < 3
    return flagged


def errors_and_absences(
    model: Model, contrast: np.ndarray, groups: tuple[np.ndarray, ...], threads: int | None
) -> list[np.ndarray]:
    """The log2 standard error; the genes that some but not all `groups` lack; those that all of them lack."""

    def work(genes: np.ndarray) -> tuple[np.ndarray, ...]:
        means = np.maximum(glm.means(model.coefficients[genes], model.matrix, model.offsets(genes)), MEAN_FLOOR)
        variance = glm.contrast_variance(glm.fisher_weights(means, model.dispersions[genes]), model.matrix, contrast)
        return np.sqrt(variance) / LOG2, *absences(reads_in(model.fitted_counts(genes), groups))

    return model.over_expressed(work, threads)
