"""The least p-value that a contrast can have, while one of its treatments may be erratic and only look steady.

Three repeats of an erratic treatment now and then agree by luck. That is too rare to widen an interval much, but it
is most of a tail of 1 in 1,000, which no single t describes and on which the hits of a screen turn.
"""

import numpy as np
from scipy import sparse, special

from wellpowered.migration.repeats.chain import INFLATIONS, Groups, Trace

#: With fewer, tau is too uncertain to be taken as known, and no hit needs so small a p-value.
FEWEST_TREATMENTS = 9
#: The floor stays below this, so that p-values agree with intervals of up to 99%.
HIGHEST_FLOOR = 0.01


def least_pvalues(groups: Groups, trace: Trace, contrasts: sparse.csr_array, estimates: np.ndarray) -> np.ndarray:
    """Over each treatment and each lambda above 1: its chance, times the normal tails were the rest all steady.

    `trace` is of stacked chains.
    """
    if contrasts.shape[1] < FEWEST_TREATMENTS:
        return np.zeros(estimates.size)
    steady = np.exp(np.log(trace.variance).mean()) / np.add.reduceat(groups.weight, groups.treatment_bounds[:-1])
    entries = contrasts.tocoo()
    row, own = entries.row, entries.data**2 * steady[entries.col]
    whole, sizes, tails = np.bincount(row, own)[row], np.abs(estimates)[row], np.zeros(own.size)
    for inflation, chances in zip(INFLATIONS[1:], trace.chances.mean(axis=0).T[1:], strict=True):
        tails += chances[entries.col] * special.erfc(sizes / np.sqrt(2 * (whole + (inflation - 1) * own)))
    return HIGHEST_FLOOR * np.tanh(np.bincount(row, tails, estimates.size) / HIGHEST_FLOOR)
