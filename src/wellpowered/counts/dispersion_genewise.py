"""Gene-wise dispersions that agree with DESeq2's.

Its gradient ascent does not always end at the maximum, and the trend is fitted to where it does end:
it may leap onto a plateau, stop short where the likelihood is flat, give up for a grid, or keep the
moment estimate for want of gain. Here only the long leaps are taken on the likelihood itself. Secant
steps then find the maximum, and the rest of the ascent is played out on a curve through what they saw.
"""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.counts.dispersion import RESOLVED, SMALLEST, Likelihood, climb, largest_dispersion

ASCENT_STEPS = 100
ASCENT_TOLERANCE = 1e-6
#: Under this slope the ascent never leaves the smallest dispersion.
LEVEL = 0.001
GRID_POINTS = 20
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
    value = first_value.copy()
    overshot, progress = _leap(likelihood, at, value, slope)
    genes = np.flatnonzero((at > low) | (slope > LEVEL))
    at, slope = at[genes], slope[genes]
    best, best_value, curvature = climb(likelihood, genes, at, slope, low, high)

    # Where the ascent ends, what it has gained by then, and whether it converged.
    ending = np.column_stack([best, best_value - first_value[genes], ~overshot[genes]])
    going = np.flatnonzero(~overshot[genes] & (best < high) & (slope != 0))
    played = np.column_stack([at[going], (value - first_value)[genes[going]], np.zeros(len(going))])
    _play_ascent(
        slope[going],
        np.where(best[going] > low, best[going], -np.inf),
        curvature[going],
        progress[genes[going]],
        played,
    )
    # The gain is known better at the maximum than along the curve.
    played[:, 1] = np.where(np.abs(played[:, 0] - best[going]) < 0.05, ending[going, 1], played[:, 1])
    ending[going] = played
    found = np.where(ending[:, 1] < NEGLIGIBLE_GAIN * np.abs(first_value[genes]), np.log(start[genes]), ending[:, 0])
    failed = np.flatnonzero((ending[:, 2] == 0) & (found > math.log(10 * SMALLEST)))
    found[failed] = _on_grid(likelihood, genes[failed], best[failed], low, high)
    estimates = np.full(len(start), SMALLEST)
    estimates[genes] = np.where(found > low, np.exp(np.minimum(found, high)), SMALLEST)
    return estimates


def _leap(
    likelihood: Likelihood, at: np.ndarray, value: np.ndarray, slope: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Backtracking gradient ascent, in place, while its steps are longer than 1.

    Returns the genes whose first leap would pass the smallest dispersion, which stay where they were,
    and each gene's rate of ascent, steps tried and steps taken.
    """
    progress, overshot = np.zeros((3, len(at))), np.zeros(len(at), bool)
    rate, tried, taken = progress
    rate[:] = 1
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
        tried[genes] += 1
        taken[moved] += 1
        genes = genes[(np.abs(rate[genes] * slope[genes]) > 1) & ~overshot[genes]]
    return overshot, progress.T


@kernel
def _play_ascent(
    slopes: np.ndarray, peaks: np.ndarray, curvatures: np.ndarray, progress: np.ndarray, ending: np.ndarray
) -> None:
    """Carry on from `ending` (log alpha, gain, converged), with a rate that is halved after each fifth step.

    With u = alpha / alpha at the peak, the slope in log alpha is taken as c u (1 - u) / (1 + b u)^2 times
    (1 + b)^2. That is exact for equal means without the adjustment; b is set by the slope at the start.
    """
    for gene in range(len(slopes)):
        at, slope, rate = ending[gene, 0], slopes[gene], progress[gene, 0]
        first, taken = at, int(progress[gene, 2])
        curvature, u = max(curvatures[gene], 1e-9), math.exp(min(at - peaks[gene], 50.0))
        ratio = math.sqrt(abs(curvature * u * (1.0 - u) / slope))  # (1 + b u) / (1 + b)
        for tried in range(int(progress[gene, 1]), ASCENT_STEPS - 1):
            step = rate * slope
            if peaks[gene] == -np.inf:
                new_slope = slopes[gene] * math.exp(min(at + step - first, 0.0))
            else:
                v = math.exp(min(at + step - peaks[gene], 50.0))
                bend = max(1.0 + (ratio - 1.0) * (v - 1.0) / (u - 1.0), 0.1 * min(ratio, 1.0)) if u != 1.0 else 1.0
                new_slope = curvature * v * (1.0 - v) / (bend * bend)
            gain = step * (slope + new_slope) / 2.0
            if gain < 1e-4 * step * slope:
                rate /= 2.0
                continue
            at, slope, taken = at + step, new_slope, taken + 1
            ending[gene, 1] += gain
            if gain < ASCENT_TOLERANCE:
                ending[gene, 2] = min(tried, 1)  # Stopping at the very first step counts as a failure.
                break
            rate = min(1.1 * rate, 1.0) / (2.0 if taken % 5 == 0 else 1.0)
        ending[gene, 0] = at


def _on_grid(likelihood: Likelihood, genes: np.ndarray, best: np.ndarray, low: float, high: float) -> np.ndarray:
    """The point next to the maximum on a fine grid, which spans the neighbours of the best point of a coarse one."""
    found, inside = best.copy(), np.flatnonzero((best > low) & (best < high))
    genes, best = genes[inside], best[inside]
    coarse = (high - math.log(SMALLEST)) / (GRID_POINTS - 1)
    under = high - coarse * np.ceil((high - best) / coarse)
    first = under - coarse * (likelihood(genes, under)[0] >= likelihood(genes, under + coarse)[0])
    fine = 2 * coarse / (GRID_POINTS - 1)
    found[inside] = first + fine * np.rint((best - first) / fine)
    return found
