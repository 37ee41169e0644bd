"""Shallow samples have noisier scores. Where they make up one side of a comparison, a pooled variance misleads.

A score's variance in sample j is taken to be in proportion to 1 + share * excess_j. The share is that of counting noise
in the set's variance, and 1 + excess_j is the worth of a read in the sample over its mean. Errors and degrees of
freedom follow as in Welch's test.
"""

import numpy as np

from wellpowered.de.engines.summaries import Answer, Hypothesis
from wellpowered.stats.least_squares import estimator, squares

#: Values level off, and so show about this much of the variance of their counts. Set on thinned real samples.
SHOWN_NOISE = 2 / 3


def allowing_for_depths(
    answer: Answer, hypothesis: Hypothesis, *, fitted: np.ndarray, counting: np.ndarray, per_read: np.ndarray
) -> Answer:
    """The orthonormal columns `fitted` leave the residuals. `counting` is each set's mean counting noise."""
    (effect, joint), reader = answer, estimator(hypothesis.matrix) @ hypothesis.weights
    share = np.minimum(SHOWN_NOISE * counting * (reader @ reader) / effect.standard_error**2, 1)
    excess, leverages = per_read / per_read.mean() - 1, squares(fitted)
    df = max(len(fitted) - fitted.shape[1], 1)
    # With R for the projection on the residuals and E for the excess: the traces of RE and RERE, over that of R.
    first = (1 - leverages) @ excess / df
    second = ((1 - 2 * leverages) @ excess**2 + squares(fitted.T * excess @ fitted).sum()) / df
    pooled = 1 + share * first
    kept_df = pooled**2 / (1 + 2 * share * first + share**2 * second)

    def understated(parts: np.ndarray) -> np.ndarray:
        """From each sample's part in what is tested. The share is too rough to make any variance smaller."""
        return np.maximum((1 + share * (parts @ excess) / parts.sum()) / pooled, 1)

    error = effect.standard_error * np.sqrt(understated(reader**2))
    if joint is not None:
        joint = joint._replace(stat=joint.stat / understated(squares(hypothesis.spaces()[1])), df=joint.df * kept_df)
    return Answer(effect._replace(standard_error=error, df=effect.df * kept_df), joint)
