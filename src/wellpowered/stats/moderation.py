"""Variances of many genes, each pulled towards a trend that all of them share."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import special

from wellpowered.stats.smooth import natural_spline

GENES_IN_BIN, MOST_BINS = 500, 16
#: A bin that spans more than this in log abundance is halved, while each half keeps enough genes.
WIDEST_BIN, FEWEST_IN_BIN = 1.0, 30
MOST_PRIOR_DF = 100.0
#: Ties among small counts give variances near zero. They are raised to this quantile of their chi-squared law.
LOWEST_QUANTILE = 0.002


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
    distinct, which = np.unique(half, return_inverse=True)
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


def moderate_locally(
    variances: np.ndarray, df: np.ndarray, abundance: np.ndarray, shrunk: np.ndarray | float = 1.0
) -> Moderated:
    """As `moderate`, but the prior's degrees of freedom follow the abundance too.

    Weak genes all vary about as Poisson counts do, and strong ones each in their own way. One prior for both is too
    tight for the strong, and gives them false calls. A variance that is known to be `shrunk` by a factor counts
    towards the prior at its full size.
    """
    use = np.flatnonzero(df > 0)
    if len(use) < 3:
        own = np.where(df > 0, np.maximum(variances, 1e-8), 1.0)
        return Moderated(own, df, own)
    bins, x, full = abundance_bins(abundance[use]), abundance[use], (variances / shrunk)[use]
    places = np.array([x[each].mean() for each in bins])

    def smooth(values: np.ndarray, at: np.ndarray) -> np.ndarray:
        return np.interp(at, places, [values[each].mean() for each in bins])

    halves, which = np.unique(df[use].round(2) / 2, return_inverse=True)
    typical = np.interp(x, places, [np.median(full[each]) for each in bins])
    lowest = (special.gammaincinv(halves, LOWEST_QUANTILE) / halves)[which] * typical / 2
    logs = np.log(np.maximum(full, np.maximum(lowest, 1e-10)))
    logs += (np.log(halves) - special.digamma(halves))[which]
    excess = (logs - smooth(logs, x)) ** 2 * len(use) / (len(use) - len(bins)) - special.zeta(2, halves)[which]
    # The spread of the prior is itself estimated, so one standard error is added to it.
    spreads = np.array([excess[each].mean() + excess[each].std() / math.sqrt(len(each)) for each in bins])
    half_priors = _inverse_trigamma(np.maximum(spreads, 2 / MOST_PRIOR_DF))
    prior_df = 2 / np.interp(abundance, places, 1 / half_priors)
    shift = np.interp(abundance, places, special.digamma(half_priors) - np.log(half_priors))
    prior = np.exp(smooth(logs, abundance) + shift)
    return Moderated((prior_df * prior + df * variances) / (prior_df + df), prior_df + df, prior)


def local_mean(values: np.ndarray, abundance: np.ndarray, at: np.ndarray) -> np.ndarray:
    """The mean of the values of genes whose abundance is near each of `at`."""
    places, means = np.array([(abundance[each].mean(), values[each].mean()) for each in abundance_bins(abundance)]).T
    return np.interp(at, places, means)


def abundance_bins(abundance: np.ndarray) -> list[np.ndarray]:
    """The places of genes, from weak to strong, in bins of like abundance. Ties share a bin.

    In a small or sparse table the strong genes are few. They get bins of their own, or would pass for weak ones.
    """
    order = np.argsort(abundance)
    ordered, count = abundance[order].round(9), min(max(len(order) // GENES_IN_BIN, 1), MOST_BINS)

    def halved(start: int, end: int) -> list[int]:
        middle = int(np.searchsorted(ordered, ordered[(start + end) // 2]))
        if ordered[end - 1] - ordered[start] <= WIDEST_BIN or min(middle - start, end - middle) < FEWEST_IN_BIN:
            return [start]
        return halved(start, middle) + halved(middle, end)

    starts = np.unique(np.searchsorted(ordered, ordered[np.arange(count) * len(order) // count])).tolist()
    return np.split(order, [each for edges in pairwise([*starts, len(order)]) for each in halved(*edges)][1:])


def _inverse_trigamma(values: np.ndarray) -> np.ndarray:
    x = 0.5 + 1 / values
    for _ in range(30):  # Newton's method on 1 / trigamma, which is nearly straight.
        trigamma = special.zeta(2, x)
        x = x + trigamma * (trigamma / values - 1) / (2 * special.zeta(3, x))
    return x
