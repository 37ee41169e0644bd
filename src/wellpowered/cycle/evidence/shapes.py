"""A closed curve and its rivals, fitted to a few principal components. Arrays only."""

from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wellpowered.cycle.em.basis import TURN, Basis, grid
from wellpowered.cycle.evidence.shape_kernel import BLUR, DIMENSIONS, fit_shape, room_for

CLASSES = 24
#: An open trajectory's ends are at least this share of its length apart, as those of a circle less 80 degrees are.
GAP = 0.32
MOST_CLUSTERS = 4
SCOUT_ITERATIONS, ITERATIONS = 5, 40

ELLIPSE, LOOP = (np.hstack([np.ones((CLASSES, 1)), Basis(harmonics)(grid(CLASSES))]) for harmonics in (1, 2))
PATH = np.ascontiguousarray(np.polynomial.legendre.legvander(np.linspace(-1, 1, CLASSES), 5))
PLANES = list(combinations(range(DIMENSIONS), 2))


class Shape(NamedTuple):
    loglik: float
    sums: np.ndarray
    means: np.ndarray
    factor: np.ndarray
    free_shares: bool

    def draw(self, cells: int, used: int, rng: np.random.Generator) -> np.ndarray:
        """(cell, dimension): new points from the fitted shape."""
        shares = self.sums[:, 0] if self.free_shares else np.ones(len(self.means))
        factor = np.tril(self.factor)[:used, :used]
        noise = np.linalg.cholesky(factor @ factor.T - 0.999 * BLUR * np.eye(used))
        chosen = np.repeat(np.arange(len(shares)), rng.multinomial(cells, shares / shares.sum()))
        return self.means[chosen, :used] + rng.standard_normal((cells, used)) @ noise.T


def whiten(scores: np.ndarray) -> np.ndarray:
    """(dimension, cell), with unit covariance and rows of zeros to make up the dimensions. Axes keep their order."""
    centred = scores - scores.mean(axis=0)
    points = np.zeros((DIMENSIONS, len(scores)))
    covariance = centred.T @ centred / len(scores) + 1e-12 * np.eye(scores.shape[1])
    points[: scores.shape[1]] = np.linalg.inv(np.linalg.cholesky(covariance)) @ centred.T
    return points


def _sums(points: np.ndarray, classes: np.ndarray, count: int) -> np.ndarray:
    return np.stack([np.bincount(classes, row, count) for row in (np.ones(len(classes)), *points)], axis=1)


def _best(
    points: np.ndarray, table: np.ndarray, starts: Iterable[np.ndarray], *, free: bool = False, gap: float = 0.0
) -> Shape:
    """A few steps from each start, then many from the most promising."""
    room = room_for(points, table)

    def fitted(sums: np.ndarray, iterations: int) -> Shape:
        sums, means, factor = sums.copy(), np.empty((len(table), DIMENSIONS)), np.zeros((DIMENSIONS, DIMENSIONS))
        loglik = fit_shape(points, table, sums, free, gap, iterations, means, factor, room)
        return Shape(loglik, sums, means, factor, free)

    scouts = [fitted(sums, SCOUT_ITERATIONS) for sums in starts]
    return fitted(max(scouts, key=lambda shape: shape.loglik).sums, ITERATIONS)


def _by_rank(values: np.ndarray, count: int) -> np.ndarray:
    classes = np.empty(len(values), np.int64)
    classes[np.argsort(values)] = np.arange(len(values)) * count // len(values)
    return classes


def _around(points: np.ndarray, plane: tuple[int, int]) -> np.ndarray:
    return (np.arctan2(points[plane[0]], points[plane[1]]) * (CLASSES / TURN) + CLASSES).astype(np.int64) % CLASSES


def loop(points: np.ndarray) -> Shape:
    """A closed curve of two harmonics."""
    planes = [plane for plane in PLANES if points[plane[1], 0] != 0] or PLANES[:1]
    ellipse = _best(points, ELLIPSE, [_sums(points, _around(points, plane), CLASSES) for plane in planes])
    return _best(points, LOOP, [ellipse.sums])


def cloud(points: np.ndarray, closed: Shape) -> Shape:
    return _best(points, np.eye(1), [_sums(points, np.zeros(points.shape[1], np.int64), 1)], free=True)


def clusters(points: np.ndarray, closed: Shape) -> Shape:
    """Up to four, started from arcs of the loop and from slices of each axis."""
    turned = (np.roll(closed.sums, turn, axis=0) for turn in (0, 2, 4))
    arcs = [sums.reshape(MOST_CLUSTERS, -1, DIMENSIONS + 1).sum(axis=1) for sums in turned]
    slices = [_sums(points, _by_rank(axis, MOST_CLUSTERS), MOST_CLUSTERS) for axis in points[:2]]
    return _best(points, np.eye(MOST_CLUSTERS), arcs + slices, free=True)


def trajectory(points: np.ndarray, closed: Shape) -> Shape:
    """An open curve of degree five, started from the loop cut at its thinnest and elsewhere, and from axes."""
    mass = closed.sums[:, 0] / (np.linalg.norm(np.roll(closed.means, 1, axis=0) - closed.means, axis=1) + 1e-9)
    thinnest = int((mass + np.roll(mass, 1) + np.roll(mass, -1)).argmin())
    cuts = [np.roll(closed.sums, -thinnest - turn, axis=0) for turn in range(0, CLASSES, CLASSES // 3)]
    along = [_sums(points, _by_rank(axis, CLASSES), CLASSES) for axis in points[:2]]
    return _best(points, PATH, cuts + along, gap=GAP)


RIVALS = {"cloud": cloud, "clusters": clusters, "trajectory": trajectory}
