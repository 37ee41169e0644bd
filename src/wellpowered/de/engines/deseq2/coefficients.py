"""Coefficients as DESeq2 reports them.

Its Fisher scoring treats a mean under 0.5 as 0.5. Where the scoring diverges, it maximises the
likelihood with no floor instead, which puts a group without counts some 20 doublings down, and it keeps
the scoring's last weights for Cook's distances. Newton's method does the fitting here; the scoring is
run only on genes that could diverge, to learn which do.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.counts.glm import driver as glm
from wellpowered.counts.glm.algebra import pattern_of
from wellpowered.de.engines.deseq2 import scoring
from wellpowered.stats.genewise import rows_of
from wellpowered.stats.least_squares import estimator

#: Smaller fitted means count as this, which keeps estimates finite where a group has no counts.
MEAN_FLOOR = 0.5
#: Leaves a group without counts where DESeq2's ridge does, whichever level is the reference.
FALLBACK_FLOOR = 4e-5
#: Smaller counts cannot throw the scoring that far, nor can less dispersed ones that are above the floor.
COUNT_TO_DIVERGE, DISPERSION_TO_DIVERGE = 8, 0.5


class Coefficients(NamedTuple):
    values: np.ndarray
    converged: np.ndarray
    #: Fitted without the floor.
    is_unstable: np.ndarray
    #: The genes whose scoring failed, and its last weights for them.
    failed: np.ndarray
    last_weights: np.ndarray


def fit_coefficients(
    counts: np.ndarray,
    matrix: np.ndarray,
    offsets: np.ndarray,
    dispersions: np.ndarray,
    start: np.ndarray | None = None,
) -> Coefficients:
    values, converged, _ = glm.fit_glm(counts, matrix, offsets, dispersions, start=start, floor=MEAN_FLOOR)
    # Counting by a product is much faster than `any` along short rows.
    ones = np.ones(len(matrix), np.float32)
    has_floor = (values @ matrix.T + offsets < np.log(MEAN_FLOOR)) @ ones > 0
    is_dispersed = dispersions > DISPERSION_TO_DIVERGE
    genes = np.flatnonzero((has_floor | is_dispersed) & ((counts >= COUNT_TO_DIVERGE) @ ones > 0))
    fails, weights = scoring_fails(counts[genes], matrix, rows_of(offsets, genes), dispersions[genes], has_floor[genes])
    failed = genes[fails]
    genes, is_unstable = failed[has_floor[failed]], np.zeros(len(counts), bool)
    if len(genes):
        shifts = rows_of(offsets, genes)
        again = glm.fit_glm(
            counts[genes], matrix, shifts, dispersions[genes], start=values[genes], floor=FALLBACK_FLOOR
        )
        values[genes], converged[genes], is_unstable[genes] = again.coefficients, again.converged, True
    return Coefficients(values, converged, is_unstable, failed, weights)


def scoring_fails(
    counts: np.ndarray, matrix: np.ndarray, offsets: np.ndarray, dispersions: np.ndarray, has_floor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether the scoring, from least squares on the log counts, fails; and its last weights where it does."""
    coefficients = np.log(counts * np.exp(-offsets) + 0.1) @ estimator(matrix)
    # Without a floor, a step under 1 shows that the worst is over.
    states = np.column_stack([np.full(len(counts), scoring.RUNNING), dispersions, ~has_floor])
    arrays = glm.plain(counts), glm.plain(np.atleast_2d(offsets)), np.log(MEAN_FLOOR), *_effects(matrix)
    scoring.score(pattern_of(matrix), *arrays, coefficients, states)
    fails = states[:, 0] != scoring.SETTLED
    means = np.maximum(glm.means(coefficients[fails], matrix, rows_of(offsets, fails)), MEAN_FLOOR)
    return fails, glm.fisher_weights(means, dispersions[fails])


def _effects(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The effects of each factor's levels, coded for `scoring.score`, and where each factor starts.

    Divergence is judged by the range of these, which no choice of reference level changes. A factor is a
    run of 0/1 columns that share no sample; where each cell has its own coefficient, the cells are the factor.
    """
    size = matrix.shape[1]
    if pattern_of(matrix).cell.max() + 1 == size:
        return size + np.arange(size), np.array([0, size])
    effects, starts, taken = [-1], [0], np.zeros(len(matrix))
    for index in np.flatnonzero(((matrix == 0) | (matrix == 1)).all(axis=0) & ~matrix.all(axis=0)):
        if taken @ matrix[:, index]:
            starts.append(len(effects))
            effects.append(-1)
            taken[:] = 0
        effects.append(int(index))
        taken += matrix[:, index]
    return np.array(effects), np.array([*starts, len(effects)])
