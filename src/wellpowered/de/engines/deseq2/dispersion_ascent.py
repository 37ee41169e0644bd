"""Dispersions that agree with DESeq2's.

Its gradient ascent does not always end at the maximum, and the trend is fitted to where it does end:
it may leap onto a plateau, stop short where the likelihood is flat, give up for a grid, or keep the
moment estimate for want of gain. Here only its first steps are taken on the likelihood itself. Where it
goes on, secant steps find the maximum, and the rest is played out on a curve through what they saw.
"""

import math

import numpy as np

from wellpowered.core.jit import kernel
from wellpowered.counts.glm.dispersion import RESOLVED, SMALLEST, Likelihood, climb

ASCENT_STEPS = 100
RUNNING, FAILED = 0.0, -1.0
#: Most ascents end within these steps. With many samples they end so near the maximum that one is enough.
FOLLOWED_STEPS, MANY_DEGREES_OF_FREEDOM = 14, 40
ASCENT_TOLERANCE = 1e-6
ENOUGH_GAIN = 1e-4  # Armijo's share of what the slope promises
TRIAL_RANGE = (-30.0, 10.0)
#: Under this slope the ascent never leaves the smallest dispersion.
LEVEL = 0.001
GRID_POINTS = 20
NEGLIGIBLE_GAIN = 1e-6
#: DESeq2 caps dispersions at this, or at the number of samples if that is larger.
CAP = 10.0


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
    return np.clip(np.minimum(within, overall), SMALLEST, max(CAP, samples))


def genewise_dispersions(counts: np.ndarray, matrix: np.ndarray, means: np.ndarray, start: np.ndarray) -> np.ndarray:
    return _ascend(Likelihood(counts, matrix, means), start, RESOLVED)


def shrunken_dispersions(
    counts: np.ndarray, matrix: np.ndarray, means: np.ndarray, genewise: np.ndarray, trend: np.ndarray, variance: float
) -> np.ndarray:
    """The posterior mode under log alpha ~ N(log trend, variance)."""
    start = np.maximum(np.where(genewise > 0.1 * trend, genewise, trend), SMALLEST)
    return _ascend(Likelihood(counts, matrix, means, np.log(trend), variance), start, SMALLEST)


def _ascend(likelihood: Likelihood, start: np.ndarray, lowest: float) -> np.ndarray:
    low, high = math.log(lowest), math.log(max(CAP, likelihood.counts.shape[1]))
    at = np.log(start)
    first_value, slope = (each.copy() for each in likelihood(np.arange(len(at)), at))
    value, is_resolved = first_value.copy(), (at > low) | (slope > LEVEL)
    last_step, progress = _first_steps(likelihood, np.flatnonzero(is_resolved), at, value, slope)
    is_genewise = likelihood.prior_mean is None
    if is_genewise:  # Stopping at the very first step counts as a failure.
        last_step[last_step == 1] = FAILED
    genes = np.flatnonzero(is_resolved & (last_step <= RUNNING) & ((at > low) | (slope > LEVEL)))
    best = at.copy()
    best[genes], best_value, curvature = climb(likelihood, genes, at[genes], slope[genes], low, high)

    ending, peaks = np.column_stack([at[genes], value[genes], last_step[genes]]), best[genes]
    _play_ascent(slope[genes], np.where(peaks > low, peaks, -np.inf), curvature, progress[genes], ending)
    ending[peaks == high] = high, 0.0, ASCENT_STEPS
    # Near the maximum, the value there is better known than that along the curve.
    is_near = (np.abs(ending[:, 0] - peaks) < 0.05) | (ending[:, 2] == FAILED)
    at[genes], value[genes], last_step[genes] = ending[:, 0], np.where(is_near, best_value, ending[:, 1]), ending[:, 2]
    if is_genewise:
        at = np.where(value - first_value < NEGLIGIBLE_GAIN * np.abs(first_value), np.log(start), at)
    failed = genes[(last_step[genes] <= RUNNING) & (at[genes] > math.log(10 * SMALLEST))]
    at[failed] = _on_grid(likelihood, failed, best[failed], low, high)
    return np.where(at > low, np.exp(np.minimum(at, high)), SMALLEST)


def _first_steps(
    likelihood: Likelihood, genes: np.ndarray, at: np.ndarray, value: np.ndarray, slope: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Backtracking gradient ascent, in place, for a few steps and for as long as they are longer than 1.

    Returns the step at which each gene converged, or RUNNING, or FAILED if its first would pass the smallest
    dispersion; and each gene's rate of ascent, steps tried and steps taken.
    """
    progress, last_step = np.zeros((len(at), 3)), np.full(len(at), RUNNING)
    progress[:, 0] = 1
    followed = FOLLOWED_STEPS if likelihood.residual_df < MANY_DEGREES_OF_FREEDOM else 1
    genes = genes[slope[genes] != 0]
    trial = np.clip(at[genes] + slope[genes], *TRIAL_RANGE)
    for number in range(1, ASCENT_STEPS):
        if not len(genes):
            break
        seen = likelihood.table(genes, np.maximum(trial, math.log(SMALLEST)))
        shortest = 0.0 if number < followed else 1.0
        going = _step(genes, trial, seen, shortest, at, value, slope, progress, last_step)
        genes, trial = genes[:going], trial[:going]
    return last_step, progress


@kernel(inline=True)
def _next_rate(rate: float, is_taken: bool, taken: float) -> float:
    if not is_taken:
        return rate / 2.0
    return min(1.1 * rate, 1.0) / (2.0 if np.int64(taken) % 5 == 0 else 1.0)


@kernel
def _step(
    genes: np.ndarray,
    trial: np.ndarray,
    seen: np.ndarray,
    shortest: float,
    at: np.ndarray,
    value: np.ndarray,
    slope: np.ndarray,
    progress: np.ndarray,
    last_step: np.ndarray,
) -> int:
    """Take or refuse each trial. Genes that go on, and their next trials, move to the front; return how many."""
    going = 0
    for row in range(len(genes)):
        gene = genes[row]
        gain, step = seen[row, 0] - value[gene], trial[row] - at[gene]
        is_taken = gain >= ENOUGH_GAIN * step * slope[gene]
        progress[gene, 1] += 1.0
        if is_taken and progress[gene, 1] == 1.0 and trial[row] < math.log(SMALLEST / 10):
            last_step[gene] = FAILED
            continue
        progress[gene, 2] += 1.0 if is_taken else 0.0
        progress[gene, 0] = _next_rate(step / slope[gene], is_taken, progress[gene, 2])
        if is_taken:
            at[gene], value[gene], slope[gene] = trial[row], seen[row, 0], seen[row, 1]
            if gain < ASCENT_TOLERANCE or slope[gene] == 0.0:
                last_step[gene] = progress[gene, 1]
                continue
        step = progress[gene, 0] * slope[gene]
        if abs(step) > shortest:
            genes[going], trial[going] = gene, min(max(at[gene] + step, TRIAL_RANGE[0]), TRIAL_RANGE[1])
            going += 1
    return going


@kernel
def _play_ascent(
    slopes: np.ndarray, peaks: np.ndarray, curvatures: np.ndarray, progress: np.ndarray, ending: np.ndarray
) -> None:
    """Carry on from `ending` (log alpha, value, last step).

    With u = alpha / alpha at the peak, the slope in log alpha is taken as c u (1 - u) / (1 + b u)^2 times
    (1 + b)^2. That is exact for equal means without the adjustment; b is set by the slope at the start.
    """
    for gene in range(len(slopes)):
        if ending[gene, 2] == FAILED:
            continue
        at, slope, rate = ending[gene, 0], slopes[gene], progress[gene, 0]
        first, taken = at, progress[gene, 2]
        curvature, u = max(curvatures[gene], 1e-9), math.exp(min(at - peaks[gene], 50.0))
        ratio = math.sqrt(abs(curvature * u * (1.0 - u)) / max(abs(slope), 1e-300))  # (1 + b u) / (1 + b)
        for tried in range(np.int64(progress[gene, 1]), ASCENT_STEPS - 1):
            step = rate * slope
            if peaks[gene] == -np.inf:
                new_slope = slopes[gene] * math.exp(min(at + step - first, 0.0))
            else:
                v = math.exp(min(at + step - peaks[gene], 50.0))
                bend = max(1.0 + (ratio - 1.0) * (v - 1.0) / (u - 1.0), 0.1 * min(ratio, 1.0)) if u != 1.0 else 1.0
                new_slope = curvature * v * (1.0 - v) / (bend * bend)
            gain = step * (slope + new_slope) / 2.0
            is_taken = not gain < ENOUGH_GAIN * step * slope
            if is_taken:
                at, slope, taken = at + step, new_slope, taken + 1
                ending[gene, 1] += gain
                if gain < ASCENT_TOLERANCE:
                    ending[gene, 2] = tried + 1
                    break
            rate = _next_rate(rate, is_taken, taken)
        ending[gene, 0] = at


def _on_grid(likelihood: Likelihood, genes: np.ndarray, best: np.ndarray, low: float, high: float) -> np.ndarray:
    """The point next to the maximum on a fine grid, which spans the neighbours of the best point of a coarse one."""
    found, inside = best.copy(), np.flatnonzero((best > low) & (best < high))
    genes, best = genes[inside], best[inside]
    coarse = (high - math.log(SMALLEST)) / (GRID_POINTS - 1)
    under = high - coarse * np.ceil((high - best) / coarse)
    first = under - coarse * (likelihood(genes, under)[0] >= likelihood(genes, under + coarse)[0])
    fine = 2 * coarse / (GRID_POINTS - 1)
    under = first + fine * np.floor((best - first) / fine)
    found[inside] = under + fine * (likelihood(genes, under)[0] < likelihood(genes, under + fine)[0])
    return found
