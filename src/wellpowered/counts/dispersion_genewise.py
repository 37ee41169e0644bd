"""Gene-wise dispersions that agree with DESeq2's.

Its gradient ascent does not always end at the maximum, and the trend is fitted to where it does end.
So this search shares three of its habits: it takes the same first long leaps, it rests where the
likelihood is flat, and it keeps the moment estimate where the gain is negligible. Everywhere else
both reach the maximum, and secant steps get there sooner.
"""

import math

import numpy as np

from wellpowered.counts.dispersion import RESOLVED, SMALLEST, Likelihood, climb, largest_dispersion

#: Under this slope the ascent counts as converged, having moved about `REACH` times the slope.
FLAT, REACH = 0.009, 20.0
#: Under this slope its very first step counts as a failure, and it searches the whole range instead.
LEVEL = 0.001
#: It takes this much curvature to converge in the steps that the ascent has.
CURVED = 0.1
NEGLIGIBLE_GAIN = 1e-6


def moment_dispersions(normalised: np.ndarray, fitted: np.ndarray, residual_df: int, poisson: float) -> np.ndarray:
    """The smaller of the moment estimates around least-squares `fitted` values and around the overall mean.

    `poisson` is the mean reciprocal size factor: the variance of a normalised Poisson count over its mean.
    """
    samples = normalised.shape[1]
    inverse = 1 / np.maximum(fitted, 1.0)
    relative = normalised * inverse - 1
    within = (np.einsum("ij,ij->i", relative, relative) - np.einsum("ij->i", inverse)) / residual_df
    mean = np.einsum("ij->i", normalised) / samples
    centred = normalised - mean[:, None]
    overall = (np.einsum("ij,ij->i", centred, centred) / (samples - 1) - poisson * mean) / mean**2
    return np.clip(np.minimum(within, overall), SMALLEST, largest_dispersion(samples))


def genewise_dispersions(counts: np.ndarray, matrix: np.ndarray, means: np.ndarray, start: np.ndarray) -> np.ndarray:
    likelihood = Likelihood(counts, matrix, means)
    low, high = math.log(RESOLVED), math.log(largest_dispersion(len(matrix)))
    at = np.log(start)
    first_value, slope = (each.copy() for each in likelihood(np.arange(len(at)), at))
    searches_all = (np.abs(slope) < LEVEL) & (start > 10 * SMALLEST)
    searches_all |= _leap(likelihood, at, first_value.copy(), slope)

    reach = np.where((np.abs(slope) < FLAT) & ~searches_all, REACH * np.abs(slope), np.inf)
    genes = np.flatnonzero((at > low) | (slope > FLAT))
    lowest, highest = (np.clip(at[genes] + sign * reach[genes], low, high) for sign in (-1, 1))
    found, value, curvature = climb(likelihood, genes, at[genes], slope[genes], lowest, highest)

    converges = ~searches_all[genes] & ((curvature > CURVED) | np.isfinite(reach[genes]))
    no_gain = value - first_value[genes] < NEGLIGIBLE_GAIN * np.abs(first_value[genes])
    estimates = np.full(len(at), SMALLEST)
    estimates[genes] = np.where(converges & no_gain, start[genes], np.where(found > low, np.exp(found), SMALLEST))
    return estimates


def _leap(likelihood: Likelihood, at: np.ndarray, value: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Backtracking gradient ascent, in place, while its steps are longer than 1.

    Returns the genes whose first leap would pass the smallest dispersion. They stay where they were.
    """
    rate, overshot = np.ones(len(at)), np.zeros(len(at), bool)
    genes = np.flatnonzero(np.abs(slope) > 1)
    for leap in range(40):
        if not len(genes):
            break
        trial = np.clip(at[genes] + rate[genes] * slope[genes], -30, 10)
        step = trial - at[genes]
        new_value, new_slope = likelihood(genes, np.maximum(trial, math.log(SMALLEST)))
        better = new_value >= value[genes] + 1e-4 * step * slope[genes]
        rate[genes] = np.minimum(step / slope[genes] * np.where(better, 1.1, 0.5), 1)
        if leap == 0:
            overshot[genes] = better & (trial < math.log(SMALLEST / 10))
            better &= ~overshot[genes]
        moved = genes[better]
        at[moved], value[moved], slope[moved] = trial[better], new_value[better], new_slope[better]
        genes = genes[(np.abs(rate[genes] * slope[genes]) > 1) & ~overshot[genes]]
    return overshot
