"""Coefficients as DESeq2 reports them.

Its Fisher scoring treats a mean under 0.5 as 0.5. Where the scoring diverges, it maximises the
likelihood with no floor instead, which puts a group without counts some 20 doublings down, and it keeps
the scoring's last weights for Cook's distances. Newton's method does the fitting here; the scoring is
run only on genes that could diverge, to learn which do.
"""

from typing import NamedTuple

import numpy as np

from wellpowered.counts import glm
from wellpowered.counts.glm_algebra import pattern_of

#: Smaller fitted means count as this, which keeps estimates finite where a group has no counts.
MEAN_FLOOR = 0.5
#: Leaves a group without counts where DESeq2's ridge does, whichever level is the reference.
FALLBACK_FLOOR = 4e-5
DIVERGED = 30.0
SCORING_STEPS = 100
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
    fails, weights = _score(counts[genes], matrix, glm.rows_of(offsets, genes), dispersions[genes], has_floor[genes])
    failed = genes[fails]
    genes, is_unstable = failed[has_floor[failed]], np.zeros(len(counts), bool)
    if len(genes):
        shifts = glm.rows_of(offsets, genes)
        again = glm.fit_glm(
            counts[genes], matrix, shifts, dispersions[genes], start=values[genes], floor=FALLBACK_FLOOR
        )
        values[genes], converged[genes], is_unstable[genes] = again.coefficients, again.converged, True
    return Coefficients(values, converged, is_unstable, failed, weights[fails])


def _score(
    counts: np.ndarray, matrix: np.ndarray, offsets: np.ndarray, dispersions: np.ndarray, has_floor: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whether undamped Fisher scoring from the log counts runs away or never settles, and its last weights."""
    failed, last_weights, genes = np.ones(len(counts), bool), np.empty(counts.shape), np.arange(len(counts))
    if not len(genes):
        return failed, last_weights
    coefficients = np.log(counts * np.exp(-offsets) + 0.1) @ np.linalg.pinv(matrix).T
    effects, starts = _effects(matrix)
    for _ in range(SCORING_STEPS):
        predictor = coefficients @ matrix.T + glm.rows_of(offsets, genes)
        floored = np.clip(predictor, np.log(MEAN_FLOOR), 300)
        means = np.exp(floored)
        weights = last_weights[genes] = glm.fisher_weights(means, dispersions[genes])
        score = (weights * (floored - predictor + counts[genes] / means - 1)) @ matrix
        step = glm.solve_information(weights, matrix, score)
        coefficients = coefficients + step
        sizes = effects.T @ coefficients.T
        widest = (np.maximum.reduceat(sizes, starts) - np.minimum.reduceat(sizes, starts)).max(axis=0)
        # Without a floor, a short step shows that the worst is over.
        is_short = np.abs(matrix @ step.T).max(axis=0) < 1
        settled = (np.einsum("ij,ij->i", score, step) < 1e-5) | (is_short & ~has_floor[genes])
        failed[genes[settled]] = False
        going = ~settled & (widest <= DIVERGED)
        genes, coefficients = genes[going], coefficients[going]
        if not len(genes):
            break
    return failed, last_weights


def _effects(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A map from coefficients to the effects of each factor's levels, and where each factor starts.

    Divergence is judged by the range of these, which no choice of reference level changes. A factor is a
    run of 0/1 columns that share no sample; where each cell has its own coefficient, the cells are the factor.
    """
    cell, size = pattern_of(matrix).cell, matrix.shape[1]
    if cell.max() + 1 == size:
        return matrix[np.unique(cell, return_index=True)[1]].T, np.zeros(1, int)
    columns, starts, taken = [np.zeros(size)], [0], np.zeros(len(matrix))
    for unit, column in zip(np.eye(size), matrix.T, strict=True):
        if ((column == 0) | (column == 1)).all() and not column.all():
            if taken @ column:
                starts.append(len(columns))
                columns.append(np.zeros(size))
                taken[:] = 0
            columns.append(unit)
            taken += column
    return np.array(columns).T, np.array(starts)
