"""The least p-value of a gene whose evidence rests on one sample.

In real tables, a few values in a thousand are far out for reasons of their own: another tissue, or one busy cell. Among
equals such a sample swells the variance, and nothing is called. One that is alone in its group, far along a slope, or
much deeper than its fellows leaves no residual to show it. If it is such an outlier, only the others give evidence. So

    p >= OUTLIER_CHANCE * (the p-value without the sample that gives the most evidence)
"""

import numpy as np
from scipy import special

from wellpowered.de.engines.calibrated.linear import Linearisation
from wellpowered.de.engines.calibrated.means import over_blocks

OUTLIER_CHANCE = 0.003
#: A sample with less freedom than this is fitted exactly, and leaves no residual.
NO_FREEDOM = 1e-9


def allowing_for_outliers(how: Linearisation, pvalue: np.ndarray, f_stat: np.ndarray, df: np.ndarray) -> np.ndarray:
    """`f_stat` is for all that the null model of `how` lacks."""
    rows, terms = np.flatnonzero(pvalue < OUTLIER_CHANCE), how.full.rank - how.null.rank
    if not rows.size:
        return pvalue

    def work(some: slice) -> list[np.ndarray]:
        genes = rows[some]
        return [special.fdtrc(terms, df[genes], f_stat[genes] * share_without_one(how, genes))]

    raised = pvalue.copy()
    without_one = over_blocks(work, (rows.size, len(how.quality)), how.threads)[0]
    raised[rows] = np.maximum(pvalue[rows], OUTLIER_CHANCE * without_one)
    return raised


def share_without_one(how: Linearisation, genes: np.ndarray) -> np.ndarray:
    """The least share of the tested sum of squares that is left when one sample is taken out.

    That takes its squared residual, over 1 less its leverage, off the sum of each model.
    """
    block = how.block(genes)
    errors, _, gained, left = how.squares(block)
    null_free, full_free = (np.maximum(1 - each.leverages(block.weights), NO_FREEDOM) for each in (how.null, how.full))
    lost = block.weights * errors * errors / null_free - left / full_free
    return np.clip(1 - lost.max(axis=1) / (gained + 1e-300), 0, 1)
