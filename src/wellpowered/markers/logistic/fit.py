"""Multinomial logistic regression with a ridge penalty, fitted by passes over the pieces of a matrix.

    minimise  sum_i -log softmax(b + x_i W)[group of i]  +  penalty / 2 |W|^2

With two classes the penalty is doubled, which makes the difference of their weights the usual binary fit.
"""

from functools import partial

import numpy as np

from wellpowered.core.errors import check_limit
from wellpowered.data.matrix.pieces import Matrix
from wellpowered.markers.kernels.tally import Test
from wellpowered.markers.logistic.descent import Directions, search_line
from wellpowered.markers.logistic.products import Design

MOST_WEIGHTS = 5_000_000
MOST_SCORES = 100_000_000
MOST_ITERATIONS = 2000
#: Roughly, how far a weight may be from its best value.
TOLERANCE = 1e-4
#: Genes with values past those of logs have smaller weights, and get a smaller tolerance.
LARGEST_LOG = 5.0
#: A guess at the share of the curvature at the start that is left at the end, when most cells are well classified.
CURVATURE = 3e-4
AXES = 32


def check_size(cells: int, genes: int, groups: int) -> None:
    remedy = "Choose fewer groups or genes, or another method."
    check_limit("Groups times genes for logreg", groups * genes, MOST_WEIGHTS, remedy)
    check_limit("Groups times cells for logreg", groups * cells, MOST_SCORES, remedy)


def fit_weights(matrix: Matrix, test: Test) -> tuple[np.ndarray, bool]:
    """Each tested group's weights (slot, gene), less the reference's if there is one; and whether they converged."""
    comparison = test.comparison
    sizes = comparison.sizes[comparison.sizes > 0]
    design = Design(matrix, test.transform.libraries, np.flatnonzero(comparison.slot_of_cell >= 0))
    penalty = test.penalty * (2 if sizes.size == 2 else 1)
    found, converged = _descend(design, comparison.slot_of_cell[design.cells], sizes, penalty)
    weights = np.zeros((sizes.size, matrix.shape[1]))
    weights[:, design.genes] = found
    if sizes.size == 2:
        weights = weights - weights[::-1]
    elif comparison.reference is not None:
        weights = weights - weights[-1]
    return weights[: len(comparison.names)], converged


class _Preconditioner:
    """Evens out the curvature by gene and along the main axes of the data. That changes the path, not the answer."""

    def __init__(self, design: Design, classes: int, penalty: float) -> None:
        cells, genes = design.cells.size, design.genes.size
        by_gene = 1 / np.sqrt(CURVATURE * cells / classes * design.variances + penalty)
        # Rough axes will do, and the matrix may be on disk, so this is two passes and not the PCA of stats/.
        axes = np.random.default_rng(0).normal(size=(min(AXES, genes, classes + 6), genes))
        for _ in range(2):
            product = by_gene * design.back(design.forward(by_gene * axes) / cells)
            _, self.variances, axes = np.linalg.svd(product, full_matrices=False)
        self.axes: np.ndarray = np.pad(axes * by_gene, ((0, 0), (0, 1))).astype(design.precision)
        self.diagonal: np.ndarray = np.append(by_gene**2, 0).astype(design.precision)

    def __call__(self, curvature: float, gradient: np.ndarray) -> np.ndarray:
        """`curvature` is that of a score, added up over the cells. The last column is the intercepts'."""
        rest = 1 + curvature * self.variances[-1] / 2
        shrinkage = np.minimum(rest / (1 + curvature * self.variances), 1) - 1
        self.diagonal[-1] = rest / curvature
        step = (gradient @ self.axes.T * shrinkage).astype(gradient.dtype) @ self.axes
        step += gradient * self.diagonal
        return step


class _Scores:
    """The score of each class and cell. They are linear in the weights, so a search along a line needs no pass."""

    def __init__(self, slots: np.ndarray, sizes: np.ndarray) -> None:
        self.own = slots, np.arange(slots.size)
        self.values = np.log(sizes)[:, None].repeat(slots.size, axis=1)
        self.chances = np.exp(self.values) / sizes.sum()

    def residuals(self) -> np.ndarray:
        residuals = self.chances.copy()
        residuals[self.own] -= 1
        return residuals

    def curvature(self) -> float:
        return max(float(np.vdot(self.chances, 1 - self.chances)) / (len(self.chances) - 1), 1e-9)

    def advance(self, change: np.ndarray, first_slope: float, ridge_slope: float, ridge_curvature: float) -> float:
        """Move by the best multiple of `change`, given the penalty's derivatives along it, and return the multiple."""
        change = change - change[self.own]

        def derivatives(length: float) -> tuple[float, float]:
            chances = np.add(self.values, length * change, out=self.chances)
            chances -= chances.max(axis=0)
            chances /= np.exp(chances, out=chances).sum(axis=0)
            weighted = chances * change
            means = weighted.sum(axis=0)
            curvature = np.vdot(weighted, change) - means @ means + ridge_curvature
            return float(means.sum() + ridge_slope + length * ridge_curvature), float(curvature)

        length = search_line(derivatives, first_slope)
        self.values += length * change
        return length


def _with_last_class(rows: np.ndarray) -> np.ndarray:
    """Weights, residuals and their products add up to 0 over the classes, so the last needs no product."""
    return np.vstack([rows, -rows.sum(axis=0, dtype=np.float64)])


def _descend(design: Design, slots: np.ndarray, sizes: np.ndarray, penalty: float) -> tuple[np.ndarray, bool]:
    """The weights (class, gene), and whether they converged. An iteration is two passes over the matrix."""
    scores, guess = _Scores(slots, sizes), _Preconditioner(design, sizes.size, penalty)
    point = np.zeros((sizes.size, design.genes.size + 1))  # The last column is the intercepts.
    directions, ridge = Directions(point.size, design.precision), np.append(np.full(design.genes.size, penalty), 0.0)
    # The penalty alone bounds a weight's curvature. A hundredth of the data's is counted, to stay clear of rounding.
    counted, typical = np.append(design.squares / 100, 1.0), np.sqrt(np.append(design.squares, 1.0))
    step = previous = point
    for _ in range(MOST_ITERATIONS):
        residuals, curvature = scores.residuals(), scores.curvature()
        gradient = _with_last_class(np.column_stack([design.back(residuals[:-1]), residuals[:-1].sum(axis=1)]))
        gradient += ridge * point
        distance = np.abs(gradient).max(axis=0) / (ridge + curvature * counted)
        if (distance * np.maximum(typical / LARGEST_LOG, 1)).max() < TOLERANCE:
            break
        directions.learn(step, gradient - previous)
        step, previous = _with_last_class(directions.downhill(gradient, partial(guess, curvature))[:-1]), gradient
        if not (slope := float(np.vdot(gradient, step))) < 0:
            break
        change, pull = _with_last_class(design.forward(step[:-1, :-1])) + step[:, -1:], ridge * step
        step *= scores.advance(change, slope, float(np.vdot(pull, point)), float(np.vdot(pull, step)))
        point = point + step
    return point[:, :-1], bool(distance.max() < 100 * TOLERANCE)
