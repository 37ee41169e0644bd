"""EM for the shapes that the cycle test compares. Each is a mixture of normals in four dimensions, with one
covariance, whose means are linear in a table of functions of the class."""

import math
from typing import NamedTuple

import numpy as np

from wellpowered.core.jit import VECTORISE, kernel
from wellpowered.stats.cholesky import cholesky, solve_lower, solve_transposed
from wellpowered.stats.special import exp, log

DIMENSIONS = 4
#: Added to the covariance of whitened points, so that no shape is thinner than its classes are apart.
BLUR = 0.02
#: An end of an open curve is the mean of this many classes. One alone could be flung out at little cost.
END = 3


class Room(NamedTuple):
    """What a climb works in. Arrays that a kernel makes for itself take long to compile."""

    moments: np.ndarray  # of the points
    work: np.ndarray
    scaled: np.ndarray  # the means, whitened by the noise
    gram: np.ndarray
    vector: np.ndarray
    shares: np.ndarray
    pull: np.ndarray


def room_for(points: np.ndarray, table: np.ndarray) -> Room:
    classes, functions = table.shape
    return Room(
        moments=points @ points.T,
        work=np.empty((classes + DIMENSIONS + 1, points.shape[1])),
        scaled=np.empty((classes, DIMENSIONS)),
        gram=np.empty((functions, functions)),
        vector=np.empty(functions),
        shares=np.empty(classes),
        pull=np.empty((classes, 1)),
    )


@kernel(fastmath=VECTORISE)
def _weigh(
    points: np.ndarray, means: np.ndarray, factor: np.ndarray, shares: np.ndarray, work: np.ndarray, sums: np.ndarray
) -> float:
    """sums[k] = the weight of class k, then its weighted sum of points. Returns the log-likelihood less constants."""
    cells, classes = points.shape[1], len(shares)
    a, b, c, d, total = work[classes], work[classes + 1], work[classes + 2], work[classes + 3], work[classes + 4]
    for row in range(len(points)):  # Whiten by the noise, so that a density is a plain distance.
        whitened, scale = work[classes + row], 1.0 / factor[row, row]
        for cell in range(cells):
            whitened[cell] = points[row, cell] * scale
        for inner in range(row):
            earlier, slope = work[classes + inner], factor[row, inner] * scale
            for cell in range(cells):
                whitened[cell] -= slope * earlier[cell]
    for cell in range(cells):
        total[cell] = 1e-100
    for k in range(classes):
        m0, m1, m2, m3, share, weights = means[k, 0], means[k, 1], means[k, 2], means[k, 3], shares[k], work[k]
        for cell in range(cells):
            distance = (a[cell] - m0) ** 2 + (b[cell] - m1) ** 2 + (c[cell] - m2) ** 2 + (d[cell] - m3) ** 2
            weights[cell] = share * exp(-0.5 * min(distance, 400.0))
        for cell in range(cells):
            total[cell] += weights[cell]
    loglik = 0.0
    for cell in range(cells):
        loglik += log(total[cell])
        total[cell] = 1.0 / total[cell]
    for k in range(classes):
        weights = work[k]
        mass = s0 = s1 = s2 = s3 = 0.0
        for cell in range(cells):
            weight = weights[cell] * total[cell]
            mass += weight
            s0 += weight * points[0, cell]
            s1 += weight * points[1, cell]
            s2 += weight * points[2, cell]
            s3 += weight * points[3, cell]
        sums[k, 0], sums[k, 1], sums[k, 2], sums[k, 3], sums[k, 4] = mass, s0, s1, s2, s3
    return loglik


@kernel
def _between_ends(table: np.ndarray, column: int) -> float:
    total, last = 0.0, table.shape[0] - 1
    for k in range(min(END, last)):
        total += table[last - k, column] - table[k, column]
    return total / END


@kernel
def fit_shape(
    points: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
    free_shares: bool,
    gap: float,
    iterations: int,
    means: np.ndarray,
    factor: np.ndarray,
    room: Room,
) -> float:
    """Climb from the class sums in `sums`, and return the log-likelihood less a constant.

    `points` is (dimension, cell) and `table` (class, function). The two ends are held at least `gap` times the
    curve's length apart. Leaves the new `sums`, the classes' `means` and the Cholesky `factor` of the noise.
    """
    moments, work, scaled, gram, vector, shares, pull = room
    # Loops of a constant length would be unrolled, which takes long to compile.
    (dimensions, cells), (classes, functions) = points.shape, table.shape
    loglik, stretch = -1e300, 0.0
    for iteration in range(iterations):
        for row in range(functions):
            for column in range(row + 1):
                product = 1e-6 * (row == column)
                for k in range(classes):
                    product += sums[k, 0] * table[k, row] * table[k, column]
                gram[row, column] = product
        cholesky(gram)
        for target in range(dimensions + 1):  # The last is the cheapest way to move the two ends apart.
            for row in range(functions):
                vector[row] = _between_ends(table, row) if target == dimensions else 0.0
                for k in range(classes * (target < dimensions)):
                    vector[row] += table[k, row] * sums[k, target + 1]
            solve_lower(gram, vector)
            solve_transposed(gram, vector)
            for k in range(classes):
                pull[k, 0] = 0.0
                for row in range(functions):
                    pull[k, 0] += table[k, row] * vector[row]
                if target < dimensions:
                    means[k, target] = pull[k, 0]
        for attempt in range(2):
            for row in range(dimensions):
                for column in range(row + 1):
                    scatter = moments[row, column]
                    for k in range(classes):
                        scatter += means[k, row] * (sums[k, 0] * means[k, column] - sums[k, column + 1])
                        scatter -= sums[k, row + 1] * means[k, column]
                    factor[row, column] = scatter / cells + BLUR * (row == column)
            log_determinant = cholesky(factor)
            length = 0.0
            for k in range(classes):
                for row in range(dimensions):
                    scaled[k, row] = means[k, row]
                solve_lower(factor, scaled[k])
                squares = 0.0
                for row in range(dimensions):
                    squares += (scaled[k, row] - scaled[max(k - 1, 0), row]) ** 2
                length += math.sqrt(squares)
            squares = 1e-24
            for row in range(dimensions):
                squares += _between_ends(scaled, row) ** 2
            stretch = gap * length / math.sqrt(squares) - 1.0
            if attempt or stretch <= 0.0:
                break
            for row in range(dimensions):
                shift = stretch * _between_ends(means, row) / _between_ends(pull, pull.shape[1] - 1)
                for k in range(classes):
                    means[k, row] += shift * pull[k, 0]
        for k in range(classes):
            shares[k] = sums[k, 0] / cells if free_shares else 1.0 / classes
        previous, loglik = loglik, _weigh(points, scaled, factor, shares, work, sums) - cells * log_determinant
        if iteration and abs(loglik - previous) < 1e-4 * cells:
            break
    return loglik
