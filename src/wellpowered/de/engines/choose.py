"""Any of the tests on a bare table of counts, for simulations."""

import numpy as np

from wellpowered.counts.size_factors import estimate
from wellpowered.de.engines.calibrated.means import fit_means
from wellpowered.de.engines.calibrated.testing import test_contrast
from wellpowered.de.engines.tested import DEFAULT, Question, Tested


def test_counts(
    counts: np.ndarray, matrix: np.ndarray, question: Question, test: str = DEFAULT, factors: np.ndarray | None = None
) -> Tested:
    """Fit counts (genes, samples) and answer the question, on one thread. Nothing is checked."""
    counts = np.ascontiguousarray(counts, np.float64)
    if factors is None:
        factors, question = estimate(counts).factors, question._replace(may_recentre=True)
    if test == DEFAULT:
        return test_contrast(fit_means(counts, matrix, factors), question)
    from wellpowered.de.engines.deseq2.model import fit_model
    from wellpowered.de.engines.likelihood import test_model

    return test_model(fit_model(counts, matrix, factors), question, test)
