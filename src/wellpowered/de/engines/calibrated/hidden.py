"""Hidden factors of counts, as more columns for the design."""

from dataclasses import replace

import numpy as np

from wellpowered.core.threads import serial_blas
from wellpowered.de.engines.calibrated.linear import Linearisation, pilot_genes
from wellpowered.de.engines.calibrated.means import Means
from wellpowered.stats.bins import Bins
from wellpowered.stats.hidden.confounding import Factors, find_factors
from wellpowered.stats.least_squares import basis, independent_columns, residuals, squares
from wellpowered.stats.moderation import moderate_locally

MOST_GENES = 5000


@serial_blas()
def hidden_factors(fit: Means, count: int | None = None) -> Factors:
    """Each is centred, and has a standard deviation of 1."""
    rows, how = pilot_genes(fit, MOST_GENES), Linearisation(fit, fit.matrix)
    block = how.block(rows)
    # A sample that is merely noisy gets a low weight in the test, and should not use up a factor.
    scales = np.sqrt(block.weights.mean(axis=0))
    terms = np.column_stack([np.ones(len(scales)), fit.matrix])
    matrix = terms[:, independent_columns(terms)] * scales[:, None]
    values = (np.log(block.means) + block.errors) * scales
    variances = squares(residuals(values, basis(matrix))) / how.df
    moderated = moderate_locally(variances, np.full(len(rows), float(how.df)), Bins(np.log(fit.base_mean[rows])))
    found = find_factors(values / np.sqrt(moderated.variances)[:, None], matrix, count)
    scores = found.scores / scales[:, None]
    scores = (scores - scores.mean(axis=0)) / scores.std(axis=0)
    return found._replace(scores=scores * np.where((scores**3).sum(axis=0) < 0, -1, 1))


def quality_without_factors(fit: Means, null: np.ndarray, hidden: int, threads: int | None) -> np.ndarray:
    """Sample weights for a test against `null`, from the two models without their last `hidden` columns.

    Factors were chosen to fit the noisiest samples, which would then pass for the best.
    """
    known = replace(fit, matrix=fit.matrix[:, :-hidden], coefficients=fit.coefficients[:, :-hidden])
    return Linearisation(known, null[:, :-hidden], threads=threads).quality
