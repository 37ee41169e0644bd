"""Multiple testing."""

import numpy as np


def benjamini_hochberg(pvalues: np.ndarray, doubt: float = 0.0) -> np.ndarray:
    """Adjusted p-values along the last axis: min over j >= i of m p_(j) / j. Missing values do not count.

    `doubt` multiplies each term by 1 + doubt / j, which asks more of a short list and leaves a long one as it is.
    """
    pvalues = np.asarray(pvalues, dtype=np.float64)
    order = np.argsort(pvalues, axis=-1)
    ordered = np.take_along_axis(pvalues, order, axis=-1)
    tests = np.count_nonzero(~np.isnan(pvalues), axis=-1, keepdims=True)
    ranks = np.arange(1, pvalues.shape[-1] + 1)
    ordered *= tests / (ranks / (1 + doubt / ranks))
    ordered = np.fmin.accumulate(ordered[..., ::-1], axis=-1)[..., ::-1]
    adjusted = np.empty_like(pvalues)
    np.put_along_axis(adjusted, order, np.minimum(ordered, 1.0), axis=-1)
    return adjusted
