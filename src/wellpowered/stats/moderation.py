"""Variances of many genes, each pulled towards a trend that all of them share."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from wellpowered.stats.bins import Bins
from wellpowered.stats.smooth import natural_spline

MOST_PRIOR_DF = 100.0
#: Ties among small counts give variances near zero. They are raised to this quantile of their chi-squared law.
LOWEST_QUANTILE = 0.002
#: Under this many residual degrees of freedom, a prior is taken to rest on this many independent genes. Set on real
#: null studies.
ENOUGH_DF, INDEPENDENT_GENES = 3, 12.0


class Moderated(NamedTuple):
    variances: np.ndarray
    #: Of t and F statistics that use these variances: the gene's own and the prior's.
    df: np.ndarray
    prior: np.ndarray


def moderate(deviance: np.ndarray, df: np.ndarray, abundance: np.ndarray) -> tuple[np.ndarray, float]:
    """Posterior variances and the prior's degrees of freedom, from the moments of the log variances (Smyth 2004)."""
    use = df > 0
    if use.sum() < 3:
        return np.where(use, np.maximum(deviance, 1e-8) / np.maximum(df, 1), 1.0), 0.0
    variances, half = deviance[use] / df[use], df[use] / 2
    distinct, which = _distinct(half)
    logs = np.log(np.maximum(variances, 1e-5 * (np.median(variances) or 1.0)))
    logs += (np.log(distinct) - special.digamma(distinct))[which]
    basis = natural_spline(abundance, abundance[use])
    coefficients, _, rank, _ = np.linalg.lstsq(basis[use], logs, rcond=None)
    trend = basis @ coefficients
    excess = ((logs - trend[use]) ** 2).sum() / max(len(logs) - rank, 1) - special.zeta(2, distinct)[which].mean()
    if excess <= 1e-9:
        return np.exp(trend), math.inf
    half_prior = float(_inverse_trigamma(np.array(excess)))
    prior = np.exp(trend + special.digamma(half_prior) - math.log(half_prior))
    return (2 * half_prior * prior + deviance * use) / (2 * half_prior + df), float(2 * half_prior)


def moderate_locally(variances: np.ndarray, df: np.ndarray, bins: Bins, shrunk: np.ndarray | float = 1.0) -> Moderated:
    """As `moderate`, but the prior's degrees of freedom follow the abundance too.

    Weak genes all vary about as Poisson counts do, and strong ones each in their own way. One prior for both is too
    tight for the strong, and gives them false calls. A variance that is known to be `shrunk` by a factor counts
    towards the prior at its full size.
    """
    use = df > 0
    if (used := np.count_nonzero(use)) < 3:
        own = np.where(df > 0, np.maximum(variances, 1e-8), 1.0)
        return Moderated(own, df, own)
    bins, full = bins.among(use), variances / shrunk
    halves, which = _distinct(np.where(use, df, df.max()).round(2) / 2)
    lowest = (special.gammaincinv(halves, LOWEST_QUANTILE) / halves)[which] * bins.curve(bins.medians(full)) / 2
    logs = np.log(np.maximum(full, np.maximum(lowest, 1e-10)))
    logs += (np.log(halves) - special.digamma(halves))[which]
    levels = bins.means(logs)
    excess = (logs - bins.curve(levels)) ** 2 * used / (used - len(levels)) - special.zeta(2, halves)[which]
    spreads = bins.means(excess)
    # The spread of the prior is itself estimated, so one standard error is added to it.
    spreads += np.sqrt(np.maximum(bins.means(excess * excess) - spreads * spreads, 0) / bins.sizes)
    half_priors = _inverse_trigamma(np.maximum(spreads, 2 / MOST_PRIOR_DF))
    prior_df = 2 / bins.curve(1 / half_priors)
    prior = np.exp(bins.curve(levels + special.digamma(half_priors) - np.log(half_priors)))
    return Moderated((prior_df * prior + df * variances) / (prior_df + df), prior_df + df, prior)


def doubting_prior(df: np.ndarray, own_df: float) -> np.ndarray:
    """Moderated degrees of freedom, lessened where samples are very few.

    Genes vary together, so their prior is itself uncertain, however many of them estimate it.
    """
    doubt = max(1 / max(own_df, 1) - 1 / ENOUGH_DF, 0) / INDEPENDENT_GENES
    return df / (1 + doubt * df)


def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and which of them each one is. Most often there is only one, which needs no sorting."""
    if values.min() == values.max():
        return values[:1], np.zeros(len(values), np.intp)
    return np.unique(values, return_inverse=True)


def _inverse_trigamma(values: np.ndarray) -> np.ndarray:
    x = 0.5 + 1 / values
    for _ in range(30):  # Newton's method on 1 / trigamma, which is nearly straight.
        trigamma = special.zeta(2, x)
        step = trigamma * (trigamma / values - 1) / (2 * special.zeta(3, x))
        x = x + step
        if (np.abs(step) < 1e-10 * x).all():
            break
    return x
