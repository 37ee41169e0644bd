"""Mean counts under a design, and how far counts scatter round them. Fold changes come from these means."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

from wellpowered.core.threads import Progress, even_blocks
from wellpowered.de.engines.calibrated.weighted import Space
from wellpowered.de.engines.tested import spread_out
from wellpowered.stats.bins import Bins
from wellpowered.stats.genewise import joined, rows_of
from wellpowered.stats.least_squares import estimator
from wellpowered.stats.moderation import moderate_locally

#: Half a read for each coefficient makes the log of a small count nearly unbiased, and keeps that of none finite.
PRIOR_READS = 0.5
#: It only weighs deep samples against shallow ones, so any typical value serves.
WORKING_DISPERSION = 0.1
#: Threads pass the GIL at every NumPy call, so smaller blocks gain nothing from them. Larger ones leave the cache.
BLOCK_VALUES = 120_000
SMALLEST_TREND, SMALLEST_DISPERSION = 1e-3, 1e-8
LONGEST_STEP, TOLERANCE, MOST_STEPS = 2.0, 0.02, 50


@dataclass(frozen=True, eq=False)
class Means:
    """Arrays have a row for each of `genes`, but for the first three."""

    counts: np.ndarray
    matrix: np.ndarray
    #: What counts are divided by: (samples,) or (all genes, samples).
    factors: np.ndarray
    #: The rows of the counts that are not all zero.
    genes: np.ndarray
    base_mean: np.ndarray
    #: Natural logs.
    coefficients: np.ndarray
    #: Dispersions: each gene's own by moments, the typical one at its mean, and the first pulled to the second.
    genewise: np.ndarray
    trend: np.ndarray
    dispersions: np.ndarray
    #: By the log of the mean.
    bins: Bins

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.genes), len(self.matrix)

    def factors_of(self, rows: slice | np.ndarray) -> np.ndarray:
        """Here and below, rows are places among `genes`."""
        return rows_of(self.factors, self.genes[rows])

    def normalised(self, rows: slice | np.ndarray) -> np.ndarray:
        return self.counts[self.genes[rows]] / self.factors_of(rows)

    def fitted(self, rows: slice | np.ndarray) -> np.ndarray:
        return np.exp(self.coefficients[rows] @ self.matrix.T)

    def spread(self, values: np.ndarray) -> np.ndarray:
        """With a row for every gene."""
        return spread_out(values, self.genes, len(self.counts))


def over_blocks(
    work: Callable[[slice], Sequence[np.ndarray]],
    shape: tuple[int, int],
    threads: int | None,
    progress: Progress | None = None,
) -> list[np.ndarray]:
    """Do `work` on blocks of genes that fit in the cache, and join each of the arrays that it returns."""
    most = max(BLOCK_VALUES // shape[1], 8)
    return joined(work, even_blocks(shape[0], most, alone=most // 4), threads, progress)


def row_means(values: np.ndarray) -> np.ndarray:
    """As a column. A product is several times quicker than `mean` over short rows."""
    return values @ np.full((values.shape[1], 1), 1 / values.shape[1])


def padding(factors: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    """What is added to each normalised count."""
    return PRIOR_READS * leverage / factors.mean(axis=-1, keepdims=True)


def fitted_means(normalised: np.ndarray, factors: np.ndarray, space: Space) -> np.ndarray:
    """Normalised means whose logs lie in the space, by negative binomial scoring."""
    padded = normalised + padding(factors, space.leverage)
    typical = row_means(padded)
    if space.is_one_way:
        return space.fitted(padded, factors / (1 + WORKING_DISPERSION * typical * factors))
    logs = np.log(padded + 0.05 * typical) @ space.basis @ space.basis.T
    active = np.arange(len(logs))
    for _ in range(MOST_STEPS):
        scales = rows_of(factors, active)
        expected, seen = np.exp(logs[active]) * scales, padded[active] * scales
        damping = 1 / (1 + WORKING_DISPERSION * expected)
        curvature = expected * (1 + WORKING_DISPERSION * seen) * damping * damping
        step = space.solve((seen - expected) * damping, curvature + 1e-10)
        length = np.abs(step).T.copy().max(axis=0)
        logs[active] += step * (LONGEST_STEP / np.maximum(length, LONGEST_STEP))[:, None]
        if not len(active := active[length > TOLERANCE]):
            break
    return np.exp(logs)


def fit_means(
    counts: np.ndarray,
    matrix: np.ndarray,
    factors: np.ndarray,
    threads: int | None = 1,
    progress: Progress | None = None,
) -> Means:
    """Fit counts (genes, samples) to a model matrix of full rank. Nothing is checked."""
    genes = np.flatnonzero(np.einsum("ij->i", counts) > 0)
    space, solve, df = Space(matrix), estimator(matrix), len(matrix) - matrix.shape[1]

    def work(block: slice) -> tuple[np.ndarray, ...]:
        scales = rows_of(factors, genes[block])
        normalised = counts[genes[block]] / scales
        means = fitted_means(normalised, scales, space)
        expected = means * scales
        poisson = 1 / (1 + WORKING_DISPERSION * expected)
        weights, errors = expected * poisson, normalised / means - 1
        scatter = np.einsum("ij,ij,ij->i", weights, errors, errors) / max(df, 1)
        return np.log(means) @ solve, scatter, *(row_means(each)[:, 0] for each in (normalised, poisson, weights))

    # The scatter is expected to be `poisson + slope * dispersion`.
    coefficients, scatter, base_mean, poisson, slope = over_blocks(work, (len(genes), len(matrix)), threads, progress)
    bins = Bins(np.log(base_mean))
    trend = _typical(bins, (scatter * max(df, 1) / special.chdtri(max(df, 1), 0.5) - poisson) / slope)
    expected = poisson + slope * trend
    moderated = expected * moderate_locally(scatter / expected, np.full(len(genes), float(df)), bins).variances
    genewise, dispersions = (np.maximum((each - poisson) / slope, SMALLEST_DISPERSION) for each in (scatter, moderated))
    return Means(counts, matrix, factors, genes, base_mean, coefficients, genewise, trend, dispersions, bins)


def _typical(bins: Bins, dispersions: np.ndarray) -> np.ndarray:
    """A running median. Weak genes show little of their dispersion, which is taken to be no less than others have."""
    medians = bins.medians(dispersions)
    of_strong = np.median(medians[bins.places >= min(bins.middle, bins.places[-1])])
    return np.exp(bins.curve(np.log(np.maximum(medians, max(of_strong / 2, SMALLEST_TREND)))))
