"""Dispersions of the negative binomial GLM by Cox-Reid adjusted likelihood, with the means held fixed."""

import math

import numpy as np

from wellpowered.counts.glm import dispersion_kernels, driver as glm
from wellpowered.counts.glm.algebra import lane_count, pattern_of
from wellpowered.stats.genewise import over_genes

#: The likelihood of any gene that has a count peaks far below `LARGEST`.
SMALLEST, LARGEST = 1e-8, 1e9
#: Under this dispersion rounding error hides the slope of the likelihood, so the estimate is `SMALLEST`.
RESOLVED = 5e-7
TOLERANCE = 2e-4  # of the last step in log alpha; the error after it is far smaller
MOST_STEPS = 60


def largest_dispersion(samples: int) -> float:
    """DESeq2's cap, for callers that want it. No search here applies it unasked."""
    return max(10.0, samples)


class Likelihood:
    """The adjusted log-likelihood of log alpha for a block of genes, perhaps with a normal prior."""

    def __init__(
        self,
        counts: np.ndarray,
        matrix: np.ndarray,
        means: np.ndarray,
        prior_mean: np.ndarray | None = None,
        prior_variance: float = math.inf,
        adjusted: bool = True,
    ) -> None:
        self.adjusted = adjusted
        self.counts, self.means, self.pattern = glm.plain(counts), glm.plain(means), pattern_of(matrix)
        self.prior_mean, self.precision = prior_mean, 1 / prior_variance
        self.centres = np.zeros(len(counts)) if prior_mean is None else glm.plain(prior_mean)
        self.residual_df = max(matrix.shape[0] - matrix.shape[1], 1)
        self.typical_mean = self.means @ np.full(len(matrix), 1 / len(matrix))

    def __call__(self, genes: np.ndarray, log_alpha: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The value and the slope."""
        value, slope = self.table(genes, log_alpha).T
        return value, slope

    def table(self, genes: np.ndarray, log_alpha: np.ndarray) -> np.ndarray:
        """The value and the slope as two columns."""
        out, lanes = np.empty((len(genes), 2)), lane_count(self.pattern) if len(genes) > 256 else 16
        arrays = self.counts, self.means, self.centres, genes, glm.plain(log_alpha)
        dispersion_kernels.cox_reid(self.pattern, lanes, *arrays, self.precision, self.adjusted, out)
        return out

    def expected_curvature(self, genes: np.ndarray, log_alpha: np.ndarray) -> np.ndarray:
        excess = np.exp(log_alpha) * self.typical_mean[genes]
        return 0.5 * self.residual_df * (excess / (1 + excess)) ** 2 + self.precision


def climb(
    likelihood: Likelihood,
    genes: np.ndarray,
    at: np.ndarray,
    slope: np.ndarray,
    low: np.ndarray | float,
    high: np.ndarray | float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nearest maximum uphill from `at` within [low, high], and the value and curvature there.

    Secant steps on the slope, which grow until they bracket the maximum, and bisect where they leave it.
    """
    found, values, curvatures = at.copy(), np.empty(len(at)), np.empty(len(at))
    left = np.arange(len(at))
    low, high = np.zeros(len(at)) + low, np.zeros(len(at)) + high
    below, above = np.full(len(at), -np.inf), np.full(len(at), np.inf)
    step = np.clip(slope / (likelihood.expected_curvature(genes, at) + 1e-12), -1, 1)
    for _ in range(MOST_STEPS):
        if not len(left):
            break
        rising = slope > 0
        below, above = np.where(rising, at, below), np.where(rising, above, at)
        trial = at + step
        outside = np.flatnonzero((trial < below) | (trial > above))
        trial[outside] = (below[outside] + above[outside]) / 2
        trial = np.minimum(np.maximum(trial, low), high)
        value, new_slope = likelihood(genes[left], trial)
        moved = np.abs(trial - at)
        curvature = (slope - new_slope) * np.sign(trial - at) / np.maximum(moved, 1e-300)
        longest = np.maximum(2 * moved, 0.5)
        step = np.minimum(np.maximum(new_slope / np.maximum(curvature, 1e-100), -longest), longest)
        target = np.minimum(np.maximum(trial + step, low), high)
        # A short secant step proves nothing unless the secant itself was short.
        settled = (np.abs(step) < TOLERANCE) & (moved < 0.1)
        found[left], values[left], curvatures[left] = np.where(settled, target, trial), value, curvature
        going = np.flatnonzero(~settled & (target != trial) & (moved > 1e-7))
        left, at, slope, step, low, high, below, above = (
            each[going] for each in (left, trial, new_slope, step, low, high, below, above)
        )
    return found, values, curvatures


def maximise_dispersions(
    counts: np.ndarray,
    matrix: np.ndarray,
    means: np.ndarray,
    start: np.ndarray | float,
    *,
    adjusted: bool = True,
    largest: float = LARGEST,
) -> np.ndarray:
    """Each gene's dispersion at the maximum nearest `start`. Without `adjusted`, plain maximum likelihood."""
    likelihood, genes = Likelihood(counts, matrix, means, adjusted=adjusted), np.arange(len(counts))
    low, high = math.log(RESOLVED), math.log(largest)
    at = np.clip(np.log(np.maximum(np.broadcast_to(start, len(counts)), SMALLEST)), low, high)
    found = climb(likelihood, genes, at, likelihood(genes, at)[1], low, high)[0]
    return np.where(found > low, np.exp(found), SMALLEST)


def cox_reid_grid(
    counts: np.ndarray, matrix: np.ndarray, means: np.ndarray, grid: np.ndarray, *, threads: int | None = 1
) -> np.ndarray:
    """(genes, points): the adjusted log-likelihood at each dispersion of a grid, (points,) or (genes, points).

    It leaves out sum(y log mu - log y!), so add that to compare values that have different means.
    """
    points = np.broadcast_to(np.log(grid), (len(counts), np.shape(grid)[-1]))

    def work(block: slice) -> tuple[np.ndarray]:
        likelihood = Likelihood(counts[block], matrix, means[block])
        genes = np.arange(len(likelihood.counts))
        return (np.column_stack([likelihood(genes, point)[0] for point in points[block].T]),)

    return over_genes(work, counts.shape, threads)[0]


def adjusted_profile(counts: np.ndarray, matrix: np.ndarray, offsets: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """As `cox_reid_grid`, but with the means fitted anew at each dispersion, and leaving out only sum(log y!)."""
    columns = []
    for point in grid:
        means = glm.means(glm.fit_glm(counts, matrix, offsets, point).coefficients, matrix, offsets)
        columns.append(cox_reid_grid(counts, matrix, means, point[None])[:, 0] + (counts * np.log(means)).sum(axis=1))
    return np.column_stack(columns)
