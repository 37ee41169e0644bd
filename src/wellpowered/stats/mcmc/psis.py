"""Pareto-smoothed importance sampling (Vehtari et al. 2024; Zhang and Stephens 2009), for leaving cells out."""

import math

import numpy as np

from wellpowered.core.jit import VECTORISE, kernel
from wellpowered.stats.special import exp, log

#: Where a quarter of the tail is no further above its start, next to the largest weight, no law is fitted.
LEAST_QUARTILE = 1e-30
LEAST_SHAPE = 5e-4  # Nearer to 0, the law's quantiles would be lost to rounding.
LOG_RANGE = 690.0  # of a double, either way
LOG_LEAST_TERM = 7.0  # No 1 - theta x of the grid is under e to minus this.


def leave_out(ratios: np.ndarray) -> np.ndarray:
    """Rows of (log predictive density, Pareto k), for rows of -log likelihood by draw, which are overwritten.

    Single precision is enough, and twice as fast, if the rows are near 0.
    """
    cells, draws = ratios.shape
    tail = math.ceil(min(draws / 5, 3 * math.sqrt(draws)))
    ratios.partition(draws - tail - 1)
    top = np.sort(ratios[:, draws - tail - 1 :])
    largest = top[:, -1:]
    body = ratios[:, : draws - tail]
    np.exp(np.subtract(ratios, largest, out=ratios), out=ratios)
    weights = np.exp(top - largest)
    cut, raw = weights[:, :1], weights[:, 1:]

    points = 30 + int(math.sqrt(tail))
    steps, fits = (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3, np.empty((cells, 2))
    _fit_pareto(raw - cut, steps, np.empty((3, points)), fits)
    shape, scale = np.hsplit(fits.astype(ratios.dtype), 2)
    shape[np.abs(shape) < LEAST_SHAPE] = LEAST_SHAPE
    survival = np.log1p(-(np.arange(tail, dtype=ratios.dtype) + 0.5) / tail)
    with np.errstate(all="ignore"):  # Rows without a law keep their raw weights.
        smoothed = np.minimum(cut + scale / shape * (np.exp(-shape * survival) - 1), 1)
        is_fitted = np.isfinite(fits[:, 0])
        # Weight times likelihood is constant for the draws that are left as they are.
        densities = np.where(is_fitted, draws - tail + (smoothed / raw).sum(axis=1), draws)
    total = np.einsum("ij->i", body) + np.where(is_fitted, smoothed.sum(axis=1), raw.sum(axis=1))
    return np.column_stack([np.log(densities / total) - largest[:, 0], fits[:, 0]])


@kernel(fastmath=VECTORISE)
def _fit_pareto(excesses: np.ndarray, steps: np.ndarray, work: np.ndarray, fits: np.ndarray) -> None:
    """Shape and scale of a generalised Pareto for each sorted row, averaging theta = -shape / scale on a grid."""
    thetas, products, logs, size = work[0], work[1], work[2], excesses.shape[1]
    for row in range(excesses.shape[0]):
        quartile = excesses[row, (size + 2) // 4 - 1]
        if not quartile > LEAST_QUARTILE:
            fits[row, 0], fits[row, 1] = math.inf, 0.0
            continue
        for point in range(steps.size):
            thetas[point] = 1.0 / excesses[row, size - 1] + steps[point] / quartile
            products[point], logs[point] = 1.0, 0.0
        # A logarithm is taken only where the product of the terms might leave the range of a double.
        widest, used = math.log(1.0 - thetas[0] * excesses[row, size - 1]), 0.0
        widest = widest if widest > LOG_LEAST_TERM else LOG_LEAST_TERM
        for draw in range(size):
            excess, used = excesses[row, draw], used + widest
            for point in range(steps.size):
                products[point] *= 1.0 - thetas[point] * excess
            if used + widest > LOG_RANGE or draw == size - 1:
                used = 0.0
                for point in range(steps.size):
                    products[point], logs[point] = 1.0, logs[point] + log(products[point])
        best = -math.inf
        for point in range(steps.size):
            shape = logs[point] / size
            logs[point] = size * (log(-thetas[point] / shape) - shape - 1.0)
        for point in range(steps.size):
            best = logs[point] if logs[point] > best else best
        total = theta = shape = 0.0
        for point in range(steps.size):
            weight = exp(logs[point] - best)
            total += weight
            theta += weight * thetas[point]
        theta /= total
        for draw in range(size):
            shape += log(1.0 - theta * excesses[row, draw])
        # The shape is drawn weakly towards 1/2.
        fits[row, 0], fits[row, 1] = (shape + 5.0) / (size + 10.0), -shape / size / theta
