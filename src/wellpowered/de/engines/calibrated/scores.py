"""The default test's statistics where samples are independent: t for a contrast, and F for several terms."""

from typing import NamedTuple

import numpy as np

from wellpowered.de.engines.calibrated.linear import Linearisation
from wellpowered.de.engines.calibrated.means import over_blocks
from wellpowered.de.engines.calibrated.variances import Spread, moderate, spread_of
from wellpowered.stats.least_squares import basis
from wellpowered.stats.skew import lopsidedness, tail_stretch

#: Few samples understate a skewness, and the far tail belongs to the most skewed genes. Set on real 3 v 9 studies.
SKEW_MARGIN = 2.5


class Score(NamedTuple):
    """A contrast on the scale of the values, by gene."""

    estimate: np.ndarray
    error: np.ndarray
    df: np.ndarray
    #: What the estimate would be if each count were just its fitted mean.
    noiseless: np.ndarray


class Joint(NamedTuple):
    stat: np.ndarray
    df: np.ndarray


def contrast_score(how: Linearisation, reader: np.ndarray) -> Score:
    """`values @ reader` is the contrast, for values that the model fits exactly."""

    def work(rows: slice) -> tuple[np.ndarray, ...]:
        block = how.block(rows)
        fitted = how.full.fitted(block.errors, block.weights)
        squared = block.weights * (block.errors - fitted) ** 2
        # Each sample's share in the estimate, over its weight.
        shares = how.full.solve(np.broadcast_to(reader, fitted.shape), block.weights)
        pulls = shares * block.weights
        noiseless = np.einsum("ij,ij->i", pulls, block.noiseless)
        return fitted @ reader, shares @ reader, noiseless, *spread_of(how, block, squared, pulls * shares)

    estimate, variance, noiseless, *spread = over_blocks(work, how.fit.shape, how.threads)
    moderated = moderate(how, Spread(*spread))
    return Score(estimate, np.sqrt(variance * moderated.variances), moderated.df, noiseless)


def allowing_for_skew(how: Linearisation, reader: np.ndarray, score: Score) -> Score:
    if abs(lopsided := lopsidedness(reader)) < 1e-6:
        return score
    stretch = tail_stretch(SKEW_MARGIN * lopsided * how.skewness(), score.estimate / score.error)
    return score._replace(error=score.error * stretch)


def joint_score(how: Linearisation, reduced: np.ndarray) -> Joint:
    terms = how.full.rank - how.null.rank
    if terms == 1:
        reader = basis(reduced, how.fit.matrix)[:, -1]
        score = allowing_for_skew(how, reader, contrast_score(how, reader))
        return Joint((score.estimate / score.error) ** 2, score.df)
    pulls = how.full.leverage - how.null.leverage

    def work(rows: slice) -> tuple[np.ndarray, ...]:
        block = how.block(rows)
        _, gain, gained, left = how.squares(block)
        return gained, lopsidedness(gain), *spread_of(how, block, left, np.broadcast_to(pulls, left.shape))

    gained, lopsided, *spread = over_blocks(work, how.fit.shape, how.threads)
    moderated = moderate(how, Spread(*spread))
    # The root of this is the t statistic of the contrast that suits the gene best.
    squared = gained / moderated.variances
    stretch = tail_stretch(SKEW_MARGIN * lopsided * how.skewness(), np.sqrt(squared))
    return Joint(squared / terms / stretch**2, moderated.df)
