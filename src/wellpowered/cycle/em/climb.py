"""EM for the marginal likelihood, with parameter expansion and squared extrapolation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np

from wellpowered.core.threads import thread_map
from wellpowered.cycle.em.basis import tables
from wellpowered.cycle.em.model import Block, Model, condition, weigh

SMALLEST_VARIANCE = 1e-4
CLASSES_PER_SD = 0.8
CLASSES_FOR_GIVEN_ANGLES = 720


class Sums(NamedTuple):
    """Expected sums over cells, where v = (x, b(t), z)."""

    loglik: float
    cells: int
    terms: np.ndarray  # v v'
    cross: np.ndarray  # y v'
    squares: np.ndarray  # y^2


class Climb(NamedTuple):
    model: Model
    trace: list[float]  # the log-likelihood at each iteration; the last is the model's
    converged: bool

    @property
    def loglik(self) -> float:
        return self.trace[-1]


@dataclass(frozen=True)
class Problem:
    blocks: Sequence[Block]
    #: By feature, the phase that it is held at, or NaN.
    held: np.ndarray | None = None
    classes: int | None = None
    threads: int = 1

    def step(self, model: Model) -> tuple[float, Model]:
        """The log-likelihood of `model`, and a better model."""
        work = partial(_expect, model, self.classes)
        parts = map(work, self.blocks) if self.threads == 1 else thread_map(work, self.blocks, self.threads)
        sums = reduce(lambda total, part: Sums._make(map(add, total, part)), parts)
        return float(sums.loglik), _maximise(model, sums, self.held)


def _expect(model: Model, classes: int | None, block: Block) -> Sums:
    given = condition(model, block)
    cells, size, known = len(block.values), model.basis.size, model.known
    if classes is None:
        classes = given.classes(model.basis, CLASSES_PER_SD) if block.angles is None else CLASSES_FOR_GIVEN_ANGLES
    loglik, weights, means = weigh(model.basis, given, classes, block.angles, by_cell=block.missing is not None)

    # The covariance of (b, z) given y: summed over cells, or by cell if values are missing.
    covariance = (weights @ tables(model.basis, classes).products.T).reshape(-1, size, size)
    covariance -= means.T @ means if block.missing is None else means[:, :, None] * means[:, None]
    latent = means
    if given.factors.shape[1]:
        latent = np.concatenate([means, given.factors_at(means)], axis=1)
        lift = np.empty((len(covariance), latent.shape[1], size))
        lift[:, :size], lift[:, size:] = np.eye(size), -given.tilt
        covariance = lift @ covariance @ lift.mT
        covariance[:, size:, size:] += given.spread * (cells / len(covariance))
    design = np.concatenate([block.known, latent], axis=1) if known else latent
    terms = design.T @ design
    terms[known:, known:] += covariance.sum(axis=0)
    if block.missing is None:
        return Sums(loglik, cells, terms, block.values.T @ design, block.sums[0])

    filled = np.where(block.missing, design @ model.loadings.T, block.values)
    loadings = model.loadings[:, known:]
    unseen = (block.missing.T @ covariance.reshape(cells, -1)).reshape(-1, *covariance.shape[1:])
    extra = np.einsum("gij,gj->gi", unseen, loadings)
    cross = filled.T @ design
    cross[:, known:] += extra
    squares = (filled**2).sum(axis=0) + (extra * loadings).sum(axis=1) + block.missing.sum(axis=0) * model.variance
    return Sums(loglik, cells, terms, cross, squares)


def _maximise(model: Model, sums: Sums, held: np.ndarray | None) -> Model:
    width = model.loadings.shape[1]
    free, first_factor = width - model.sized, model.curve_terms.stop
    # The ridge only matters where terms are collinear, as when few given angles meet many harmonics.
    terms = sums.terms + np.eye(width) * (1e-10 * sums.cells)
    loadings = model.loadings.copy()
    target = sums.cross[:, :free] - loadings[:, free:] @ terms[free:, :free] if model.sized else sums.cross
    inverse = np.linalg.inv(terms[:free, :free])
    loadings[:, :free] = target @ inverse
    if held is not None:
        _hold_phases(loadings[:, :free], inverse, held, model.known)
    variance = (sums.squares + ((loadings @ terms - 2 * sums.cross) * loadings).sum(axis=1)) / sums.cells

    if first_factor < width:
        # Parameter expansion: fit z a mean and a covariance too, and fold them back into the loadings. Plain EM
        # crawls along these directions. The triangular factor leaves the last column in proportion.
        base = first_factor if held is None else model.known
        slopes = np.linalg.solve(terms[:base, :base], terms[:base, first_factor:])
        covariance = (terms[first_factor:, first_factor:] - terms[first_factor:, :base] @ slopes) / sums.cells
        loadings[:, :base] += loadings[:, first_factor:] @ slopes.T
        loadings[:, first_factor:] = loadings[:, first_factor:] @ np.linalg.cholesky(covariance)
    return replace(model, loadings=loadings, variance=np.maximum(variance, SMALLEST_VARIANCE))


def _hold_phases(loadings: np.ndarray, inverse: np.ndarray, held: np.ndarray, cosine: int) -> None:
    """Least squares under (cos, sin) loadings = amplitude (sin phase, cos phase), with amplitude >= 0."""
    pair, rows = slice(cosine, cosine + 2), np.flatnonzero(~np.isnan(held))
    along = np.stack([np.sin(held[rows]), np.cos(held[rows])], axis=1)
    metric = np.linalg.inv(inverse[pair, pair])
    weighted = along @ metric
    amplitude = np.maximum((weighted * loadings[rows, pair]).sum(axis=1), 0) / (weighted * along).sum(axis=1)
    loadings[rows] += (amplitude[:, None] * along - loadings[rows, pair]) @ metric @ inverse[pair]


def _pack(model: Model) -> np.ndarray:
    return np.concatenate([model.loadings.ravel(), np.log(model.variance)])


def _unpack(vector: np.ndarray, like: Model) -> Model:
    size = like.loadings.size
    variance = np.exp(vector[size:].clip(np.log(SMALLEST_VARIANCE), 5))
    return replace(like, loadings=vector[:size].reshape(like.loadings.shape), variance=variance)


def climb(problem: Problem, start: Model, iterations: int, tolerance: float) -> Climb:
    """SQUAREM (Varadhan and Roland 2008): two EM steps, a leap along them, and a third step if the leap paid.

    Stops when an iteration gains less than `tolerance` a cell.
    """
    enough = tolerance * sum(len(block.values) for block in problem.blocks)
    # The first step meets any constraints that the start does not.
    model, longest, trace = problem.step(start)[1], 4.0, []
    while True:
        loglik, first = problem.step(model)
        trace.append(loglik)
        converged = len(trace) > 1 and trace[-1] - trace[-2] < enough
        if converged or len(trace) >= iterations:
            return Climb(model, trace, converged)
        first_loglik, second = problem.step(first)
        here, next_point = _pack(model), _pack(first)
        move = next_point - here
        bend = _pack(second) - next_point - move
        length = min(max(np.sqrt(move @ move / (bend @ bend + 1e-300)), 1.0), longest)
        leap_loglik, landed = problem.step(_unpack(here + 2 * length * move + length**2 * bend, model))
        if leap_loglik >= first_loglik:
            model, longest = landed, longest * (4 if length == longest else 1)
        else:
            model, longest = second, max(length / 4, 2.0)
