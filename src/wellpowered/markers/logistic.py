"""Multinomial logistic regression with a ridge penalty, fitted by passes over the pieces of a matrix.

    minimise  sum_i -log softmax(b + x_i W)[group of i]  +  penalty / 2 |W|^2

With two classes the penalty is doubled, which makes the difference of their weights the usual binary fit.
"""

from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import minimize

from wellpowered.core.errors import check_limit
from wellpowered.markers.fields import LIBRARY
from wellpowered.markers.groups import Comparison
from wellpowered.markers.layouts import Block, as_sparse
from wellpowered.markers.matrix import Matrix, Place
from wellpowered.markers.scale import Scale

MOST_WEIGHTS = 5_000_000
MOST_SCORES = 100_000_000
MOST_ITERATIONS = 2000
TOLERANCE = 1e-5
#: A guess at the share of the curvature at the start that is left at the end, when most cells are well classified.
CURVATURE = 3e-4
AXES = 32


def check_size(cells: int, genes: int, groups: int) -> None:
    remedy = "Choose fewer groups or genes, or another method."
    check_limit("Groups times genes for logreg", groups * genes, MOST_WEIGHTS, remedy)
    check_limit("Groups times cells for logreg", groups * cells, MOST_SCORES, remedy)


def fit_weights(matrix: Matrix, comparison: Comparison, scale: Scale, penalty: float) -> tuple[np.ndarray, bool]:
    """Each tested group's weights (slot, gene), less the reference's if there is one; and whether they converged."""
    (cells, genes), slot = matrix.shape, comparison.slot_of_cell
    sizes = comparison.sizes[comparison.sizes > 0]
    classes, used = sizes.size, np.flatnonzero(slot >= 0)
    penalty *= 2 if classes == 2 else 1

    def back(weights: np.ndarray, power: int = 1) -> np.ndarray:
        total = np.zeros((genes, weights.shape[1]))
        for place, product in matrix.each(partial(_backward, scale.libraries, power, weights)):
            total[place.genes] += product
        return total

    def forward(weights: np.ndarray) -> np.ndarray:
        scores = np.tile(-mean @ weights, (cells, 1))
        for place, product in matrix.each(partial(_forward, scale.libraries, weights)):
            scores[place.cells] += product
        return scores

    # Centring, and evening out the curvature by gene and along the main axes, changes the path and not the answer.
    share = (slot >= 0)[:, None] / used.size
    mean = back(share)[:, 0]
    curvature = CURVATURE * used.size / classes
    by_gene = 1 / np.sqrt(curvature * np.maximum(back(share, 2) - mean[:, None] ** 2, 0) + penalty)
    axes = np.random.default_rng(0).normal(size=(genes, min(AXES, genes, 2 * classes + 8)))
    for _ in range(2):
        axes, variances, _ = np.linalg.svd(by_gene * back(share * forward(by_gene * axes)), full_matrices=False)
    shrinkage = 1 / np.sqrt(1 + curvature * variances[:, None]) - 1
    intercept_step = 1 / np.sqrt(curvature)

    def even_out(vectors: np.ndarray) -> np.ndarray:
        return vectors + axes @ (shrinkage * (axes.T @ vectors))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        unknowns = point.reshape(-1, classes)
        weights = by_gene * even_out(unknowns[:-1])
        scores = forward(weights)
        scores += intercept_step * unknowns[-1] + np.log(sizes)
        scores -= scores.max(axis=1, keepdims=True)
        own = scores[used, slot[used]]
        totals = np.exp(scores, out=scores).sum(axis=1)
        scores *= ((slot >= 0) / totals)[:, None]
        scores[used, slot[used]] -= 1
        residual = scores.sum(axis=0)
        gradient = even_out(by_gene * (back(scores) - np.outer(mean, residual) + penalty * weights))
        return (np.log(totals[used]) - own).sum() + penalty / 2 * np.square(weights).sum(), np.append(
            gradient, intercept_step * residual
        )

    options = {"maxiter": MOST_ITERATIONS, "gtol": TOLERANCE, "ftol": 0.0}
    fit = minimize(loss, np.zeros((genes + 1) * classes), jac=True, method="L-BFGS-B", options=options)
    weights = (by_gene * even_out(fit.x.reshape(-1, classes)[:-1])).T
    if classes == 2:
        weights = weights - weights[::-1]
    elif comparison.reference is not None:
        weights = weights - weights[-1]
    return weights[: len(comparison.names)], bool(np.abs(fit.jac).max() < 100 * TOLERANCE)


def _predictors(libraries: np.ndarray, place: Place, block: Block) -> Any:
    """The values that are tested, as doubles."""
    if isinstance(block, np.ndarray):
        return np.log1p(block / libraries[place.cells, None] * LIBRARY) if libraries.size else block.astype(np.float64)
    values = block.values.astype(np.float64)
    if libraries.size:
        values /= libraries[block.indices] if block.by_gene else libraries[place.cells].repeat(np.diff(block.starts))
        np.log1p(values * LIBRARY, out=values)
    return as_sparse(block._replace(values=values))


def _forward(libraries: np.ndarray, weights: np.ndarray, place: Place, block: Block) -> np.ndarray:
    return _predictors(libraries, place, block) @ weights[place.genes]


def _backward(libraries: np.ndarray, power: int, residuals: np.ndarray, place: Place, block: Block) -> np.ndarray:
    predictors = _predictors(libraries, place, block)
    return (predictors if power == 1 else predictors**power).T @ residuals[place.cells]
