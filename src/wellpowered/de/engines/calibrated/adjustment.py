"""Adjusted p-values that spend the error rate on the genes where it buys the most calls.

Weights that average 1 and are independent of the p-values keep the false discovery rate of Benjamini and Hochberg's
method. They follow each gene's moderated standard error, of which its moderated t is independent.
"""

import numpy as np
from scipy import special

from wellpowered.stats.multitest import benjamini_hochberg

#: The sd of the changes that the weights expect, in natural logs.
TYPICAL_CHANGE = 0.5
#: The weights suit a list that ends where a statistic is this many times likelier with a change than without.
EVIDENCE = 15.0
#: The share of the error rate that all genes get alike, and so the least weight.
EVEN_SHARE = 0.05
KNOTS = 64
#: A short list rests on the far tail, where real counts give two to four times as many small p-values as Student's
#: law. So a list of k genes must pass at the level over 1 + DOUBT / k.
DOUBT = 5.0


def weighted_padj(pvalues: np.ndarray, errors: np.ndarray, df: np.ndarray) -> np.ndarray:
    """Every gene with a p-value gets one, which is no smaller."""
    is_tested, weights = ~np.isnan(pvalues), np.ones(len(pvalues))
    if is_tested.any():
        weights[is_tested] = power_weights(errors[is_tested], float(np.median(df[is_tested])))
    return np.maximum(benjamini_hochberg(pvalues / weights, DOUBT), pvalues)


def power_weights(errors: np.ndarray, df: float) -> np.ndarray:
    """In proportion to the p-value at which a gene with this standard error reaches `EVIDENCE`.

    A change widens the law of t by s = sqrt(1 + (typical change / error)^2), so the likelihood ratio is

        ((df + t^2) / (df + t^2 / s^2))^((df + 1) / 2) / s

    Noisy genes never reach it and very precise ones pass it with room to spare, so those between gain.
    """
    logs = np.log(errors.clip(1e-3 * TYPICAL_CHANGE, 1e2 * TYPICAL_CHANGE))
    knots = np.linspace(logs.min(), logs.max(), KNOTS)
    widening = 1 + (TYPICAL_CHANGE / np.exp(knots)) ** 2
    ratio = (EVIDENCE * np.sqrt(widening)) ** (2 / (df + 1))
    needed = np.sqrt(df * (ratio - 1) / np.maximum(1 - ratio / widening, 1e-9))
    tails = np.interp(logs, knots, special.stdtr(df, -needed)) + 1e-300
    return EVEN_SHARE + (1 - EVEN_SHARE) * tails / tails.mean()
