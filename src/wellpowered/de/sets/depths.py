"""Shallow samples have noisier scores. Where they make up one side of a comparison, a pooled variance misleads.

A score's variance in sample j is taken to be in proportion to 1 + share * excess_j. The share is that of counting noise
in the set's variance, and 1 + excess_j is the worth of a read in the sample over its mean. Errors and degrees of
freedom follow as in Welch's test.

Noise also lowers the mean of a log. The values give back what counting takes, but a sum of few cells varies more than
counting does, and more in some sets than in others. That bias does not shrink with more samples, so its square is
added to the variance.
"""

import numpy as np

from wellpowered.de.engines.calibrated.linear import Block
from wellpowered.de.engines.calibrated.means import Means
from wellpowered.de.engines.summaries import Answer, Hypothesis
from wellpowered.stats.least_squares import estimator, squares

#: Values level off, and so show about this much of the variance of their counts. Set on thinned real samples.
SHOWN_NOISE = 2 / 3
#: Depths whose excess has a smaller variance than this are too even to show what they do.
EVEN = 0.05


def excess_of(fit: Means) -> np.ndarray:
    per_read = 1 / np.atleast_2d(fit.factors).mean(axis=0)
    return per_read / per_read.mean() - 1


def lean_of(block: Block, excess: np.ndarray) -> np.ndarray:
    """For each gene, the slope against the excess of what scatter takes off its values."""
    return (block.errors - block.noiseless) @ excess / (excess @ excess + EVEN * len(excess))


def allowing_for_depths(
    answer: Answer,
    hypothesis: Hypothesis,
    *,
    fitted: np.ndarray,
    counting: np.ndarray,
    lean: np.ndarray,
    excess: np.ndarray,
) -> Answer:
    """The orthonormal columns `fitted` leave the residuals. `counting` (noise) and `lean` are means for each set."""
    (effect, joint), reader = answer, estimator(hypothesis.matrix) @ hypothesis.weights
    share = np.minimum(SHOWN_NOISE * counting * (reader @ reader) / effect.standard_error**2, 1)
    leverages, df = squares(fitted), max(len(fitted) - fitted.shape[1], 1)
    # With R for the projection on the residuals and E for the excess: the traces of RE and RERE, over that of R.
    first = (1 - leverages) @ excess / df
    second = ((1 - 2 * leverages) @ excess**2 + squares(fitted.T * excess @ fitted).sum()) / df
    pooled = 1 + share * first
    kept_df = pooled**2 / (1 + 2 * share * first + share**2 * second)

    def understated(parts: np.ndarray) -> np.ndarray:
        """From each sample's part in what is tested. The share is too rough to make any variance smaller."""
        return np.maximum((1 + share * (parts @ excess) / parts.sum()) / pooled, 1)

    # The square of the bias that an excess of 1 brings, over the variance of one sample.
    slant = lean**2 * (reader @ reader) / effect.standard_error**2
    error = effect.standard_error * np.sqrt(understated(reader**2) + slant * (reader @ excess) ** 2 / (reader @ reader))
    if joint is not None:
        tested = hypothesis.spaces()[1]
        inflation = understated(squares(tested)) + slant * np.mean((excess @ tested) ** 2)
        joint = joint._replace(stat=joint.stat / inflation, df=joint.df * kept_df)
    return Answer(effect._replace(standard_error=error, df=effect.df * kept_df), joint)
