"""Size factors that hold when most changes go one way.

A median of ratios is dragged towards the side on which more genes change, and all other genes then seem to move the
other way. Unchanged genes still make the densest cluster of effects, so the factors are tilted to put it at zero.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from wellpowered.de.engines.calibrated.linear import pilot_genes
from wellpowered.de.engines.calibrated.means import Means
from wellpowered.stats.least_squares import basis, estimator, outside, squares

#: Fewer well-counted genes show no cluster.
FEWEST_GENES = 100
#: A gene has a say up to the distance that this share of unchanged genes pass: 2.5 sds, for one contrast.
BEYOND_REACH = 0.0125
#: A tilt under this share of a precise gene's standard error changes no answer, and is left out.
NEGLIGIBLE = 0.125
MOST_ROUNDS, TOLERANCE = 25, 0.003


def recentred(fit: Means, null: np.ndarray) -> Means:
    """The fit with its factors tilted along what the matrix `null` lacks. Expected counts stay as they are."""
    rows = pilot_genes(fit)
    if len(rows) < FEWEST_GENES or not null.size or outside(np.ones((len(null), 1)), null)[0]:
        return fit
    tested = basis(null, fit.matrix)[:, null.shape[1] :]
    per_read = (1 / fit.factors_of(rows)).mean(axis=-1)
    precisions = 1 / (per_read / fit.base_mean[rows] + fit.dispersions[rows])
    centre = _densest(fit.coefficients[rows] @ (fit.matrix.T @ tested), precisions)
    tilt = tested @ centre
    if not tilt.any():
        return fit
    coefficients = fit.coefficients - tilt @ estimator(fit.matrix)
    return replace(fit, factors=fit.factors * np.exp(tilt), coefficients=coefficients)


def _densest(effects: np.ndarray, precisions: np.ndarray) -> np.ndarray:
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
    return centre * max(1 - NEGLIGIBLE**2 * terms * variance / max(centre @ centre, 1e-300), 0)
