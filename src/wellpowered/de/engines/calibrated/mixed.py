"""The default test's values in a model with a random intercept for each subject.

A gene with a few reads, all in the deep samples, hides how noisy the shallow ones are. So no standard error is less
than counting alone would give.
"""

from collections.abc import Callable

import numpy as np

from wellpowered.de.engines.calibrated.linear import (
    CLEARLY_DIFFERENT,
    MOST_PILOT_GENES,
    PRIOR_GENES,
    Block,
    Linearisation,
)
from wellpowered.de.engines.calibrated.means import Means, over_blocks
from wellpowered.de.engines.repeated import Effect, RepeatedFit, fit_repeated
from wellpowered.stats.least_squares import basis, estimator, residuals, squares
from wellpowered.stats.mixed.reml import ROUNDING
from wellpowered.stats.mixed.strata import within_basis, within_subjects

#: Subjects' mean weights are rounded to this step in their log. Equal ones share a stratum, which keeps the fit quick.
WEIGHT_STEP = 0.15
#: Mean counts. Below the first, noise is mostly that of counting; above the second, mostly that of the samples.
CLASS_EDGES, FEWEST_IN_CLASS = (2.0, 20.0), 200


def mixed_effect(how: Linearisation, weights: np.ndarray, subjects: np.ndarray) -> tuple[Effect, np.ndarray]:
    """The contrast, and what its estimate would be if each count were just its fitted mean."""
    values, noiseless, counting = _values(how, estimator(how.fit.matrix) @ weights[:, None])
    estimate, error, df = _by_class(how, values, subjects, lambda mixed: mixed.effect(weights, how.threads))
    return Effect(estimate, np.maximum(error, counting[:, 0]), df), noiseless[:, 0]


def mixed_joint(how: Linearisation, reduced: np.ndarray, subjects: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The F statistics, and their denominators' degrees of freedom."""
    readers = basis(reduced, how.fit.matrix)[:, how.null.rank :]

    def ask(mixed: RepeatedFit) -> tuple[np.ndarray, ...]:
        found = mixed.against(reduced, how.threads)
        errors = (mixed.effect(weights, how.threads).standard_error for weights in readers.T @ how.fit.matrix)
        return found.stat, found.df, *errors

    values, _, counting = _values(how, readers)
    stat, df, *errors = _by_class(how, values, subjects, ask)
    return stat / (np.maximum(counting.T / errors, 1) ** 2).mean(axis=0), df


def _values(how: Linearisation, readers: np.ndarray) -> list[np.ndarray]:
    """The values; and for each contrast, `values @ reader`, what the fitted means would give and its counting error."""

    def work(rows: slice) -> tuple[np.ndarray, ...]:
        block = how.block(rows)
        damping = _damping(block)
        precisions = 1 / (block.noise * damping * damping)
        counting = np.column_stack([how.full.variance(reader, precisions) for reader in readers.T])
        return block.errors * damping, (block.noiseless * damping) @ readers, np.sqrt(np.abs(counting))

    return over_blocks(work, how.fit.shape, how.threads)


def _by_class(
    how: Linearisation,
    values: np.ndarray,
    subjects: np.ndarray,
    ask: Callable[[RepeatedFit], tuple[np.ndarray, ...]],
) -> np.ndarray:
    """What `ask` finds, as rows. Each class of genes has its own weights, as weak ones follow depth more."""
    fit, classes, parts = how.fit, _classes(how.fit), []
    for rows in classes:
        own = values[rows]
        weights = sample_weights(own[:: -(-len(own) // MOST_PILOT_GENES)], how.null.basis, how.full.basis, subjects)
        parts.append(ask(fit_repeated(own, fit.matrix, subjects, np.log(fit.base_mean[rows]), how.threads, weights)))
    found = np.empty((len(parts[0]), len(values)))
    found[:, np.concatenate(classes)] = np.hstack(parts)
    return found


def _classes(fit: Means) -> list[np.ndarray]:
    """Genes in order of their mean count, cut at each of `CLASS_EDGES` that leaves enough on both sides."""
    means, order, cuts = fit.base_mean, fit.bins.order, [0]
    for cut in np.searchsorted(means[order], CLASS_EDGES).tolist():
        if min(cut - cuts[-1], len(means) - cut) >= FEWEST_IN_CLASS:
            cuts.append(cut)
    return np.split(order, cuts[1:])


def sample_weights(values: np.ndarray, null: np.ndarray, full: np.ndarray, subjects: np.ndarray) -> np.ndarray:
    """Low for a sample that is far from its subject's others in most genes. The models come as orthonormal columns.

    The distances are those that the null model leaves, so that no weight depends on how the labels fell. A subject's
    only sample shows nothing of its noise, and gets the weight 1, which stands for the average variance.
    """
    null, full, sizes = within_basis(null, subjects), within_basis(full, subjects), np.bincount(subjects)
    free = np.maximum(1 - 1 / sizes[subjects] - squares(null), 0)
    errors = residuals(within_subjects(values.T, subjects).T, null)
    total, left, tested = squares(errors), squares(residuals(errors, full)), full.shape[1] - null.shape[1]
    is_quiet = (total - left) * (free.sum() - tested) <= CLEARLY_DIFFERENT * left * max(tested, 1)
    used = is_quiet & (total > ROUNDING)
    seen = free.sum() * (1 / total[used]) @ np.square(errors[used])
    weights = (used.sum() * free + PRIOR_GENES) / (seen + PRIOR_GENES)
    logs = np.log(np.bincount(subjects, weights) / sizes)
    return weights * np.exp(WEIGHT_STEP * np.round(logs / WEIGHT_STEP) - logs)[subjects]


def _damping(block: Block) -> np.ndarray:
    """All genes share the model's weights, so a gene's values are damped where it is expected to have few counts."""
    return block.means / (block.means + block.offsets)
