"""Where one side of a comparison has few samples, skewed values give its statistic one long tail."""

import numpy as np

#: Past this t, the allowance grows no more.
FAR_TAIL = 5.0


def lopsidedness(weights: np.ndarray) -> np.ndarray:
    """The skewness of a sum of like values with the weights on the last axis, over that of one value."""
    squared = weights * weights
    return np.einsum("...j,...j", squared, weights) / (np.einsum("...j->...", squared) ** 1.5 + 1e-300)


def tail_stretch(skewness: np.ndarray, stat: np.ndarray) -> np.ndarray:
    """A factor on standard errors. By Cornish and Fisher, a skewness k stretches the quantile t by k t / 6.

    The short tail is left as it is.
    """
    return 1 + np.maximum(skewness * stat.clip(-FAR_TAIL, FAR_TAIL) / 6, 0)
