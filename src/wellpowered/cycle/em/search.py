"""Starts, the choice of nuisance terms, and the best of the climbs. Arrays only."""

from copy import copy
from dataclasses import dataclass, replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from wellpowered.core.random import Seed, spawn, thin
from wellpowered.core.threads import Progress, thread_map
from wellpowered.cycle.em.basis import SINE, Basis, grid
from wellpowered.cycle.em.climb import SMALLEST_VARIANCE, Climb, Problem, climb
from wellpowered.cycle.em.model import Block, Model, condition, split, weigh
from wellpowered.stats.least_squares import estimator
from wellpowered.stats.pca import components

#: Starts are compared on this many cells, or on half as many if they have over 200 features. The best climbs on all.
SEARCH_CELLS = 4000
#: This many starts are the same for every seed, so the default answer is too.
FIXED_STARTS = 20
#: Below this many values, a step is mostly Python's overhead, and threads would only queue for it.
VALUES_FOR_THREADS = 200_000
#: Choosing the nuisance terms needs only rough fits.
TRIAL_ITERATIONS, TRIAL_TOLERANCE = 10, 2e-4
SAME_OPTIMUM = 0.01  # in log-likelihood


class Nuisance(NamedTuple):
    sized: bool
    factors: int  # with free loadings


@dataclass(frozen=True)
class Settings:
    basis: Basis
    candidates: list[Nuisance]
    starts: int
    iterations: int
    tolerance: float
    classes: int | None
    stochastic: bool
    held: np.ndarray | None


class Found(NamedTuple):
    best: Climb  # on all cells
    runs: list[Climb]  # on the cells of the search
    searched: list[Block]
    given_times: list[float]  # of the stochastic method: each run's log-likelihood at its drawn times
    trials: list[tuple[bool, int, float, float]]  # a Nuisance, its log-likelihood and its BIC


def without_known(values: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Residuals of least squares on the known terms, with 0 for what is missing, and the coefficients."""
    filled = np.nan_to_num(values)
    shifts = filled.T @ estimator(known)
    return np.where(np.isnan(values), 0.0, filled - known @ shifts.T), shifts


class Starts:
    """The first starts put the ring on each pair of principal axes. The rest put it on random planes."""

    def __init__(self, values: np.ndarray, known: np.ndarray, angles: np.ndarray | None, nuisance: Nuisance) -> None:
        residuals, self.shifts = without_known(values, known)
        self.nuisance, self.total = nuisance, np.maximum((residuals**2).mean(axis=0), SMALLEST_VARIANCE)
        sizes = residuals.mean(axis=1, keepdims=True)
        self.size = np.full((values.shape[1], int(nuisance.sized)), sizes.std() + 1e-3)
        residuals -= nuisance.sized * sizes
        self.ring = None
        if angles is not None:
            given = ~np.isnan(angles)
            self.ring = residuals[given].T @ estimator(SINE(angles[given]))
            residuals = residuals[given] - SINE(angles[given]) @ self.ring.T
        # (feature, axis), times their sds. Few cells give too few axes, and the rest stay near 0.
        self.axes = np.full((values.shape[1], min(nuisance.factors + 3, values.shape[1])), 1e-4)
        axes = components(residuals, self.axes.shape[1], exact=False).scores
        self.axes[:, : axes.shape[1]] = axes / np.sqrt(len(residuals))
        self.pairs = [(0, 1)] if angles is not None else sorted(combinations(range(nuisance.factors + 2), 2), key=max)

    def __call__(self, number: int, rng: np.random.Generator) -> Model:
        used = self.nuisance.factors + 2
        if number < len(self.pairs):
            pair = self.pairs[number]
            axes = self.axes[:, [*pair, *(axis for axis in range(used) if axis not in pair)]]
        else:
            width, rng = self.axes.shape[1], np.random.default_rng(number) if number < FIXED_STARTS else rng
            axes = (self.axes @ np.linalg.qr(rng.normal(size=(width, width)))[0])[:, :used]
        ring, factors = (1.2 * axes[:, :2], axes[:, 2:]) if self.ring is None else (self.ring, axes[:, :-2])
        loadings = np.hstack([self.shifts, ring, factors, self.size])
        return Model(loadings, self.total / 2, SINE, self.shifts.shape[1], self.nuisance.sized)


def search(
    values: np.ndarray,
    known: np.ndarray,
    angles: np.ndarray | None,
    settings: Settings,
    rng: Seed,
    threads: int,
    progress: Progress | None,
) -> Found:
    rows = thin(len(values), SEARCH_CELLS if values.shape[1] <= 200 else SEARCH_CELLS // 2)
    if angles is not None:
        given = np.flatnonzero(~np.isnan(angles))
        rows = np.union1d(rows, given[thin(len(given), SEARCH_CELLS // 10)])
    sample = (values[rows], known[rows], None if angles is None else angles[rows])
    problem = Problem(split(*sample), settings.held, settings.classes)
    workers = threads if sample[0].size >= VALUES_FOR_THREADS else 1

    def from_start(start: Model, iterations: int, tolerance: float = settings.tolerance) -> Climb:
        if settings.held is not None and angles is None:
            start = start.turned_to(np.nan_to_num(np.exp(1j * settings.held))).rebased(SINE)
        return climb(problem, start, iterations, tolerance)

    options = thread_map(lambda nuisance: Starts(*sample, nuisance), settings.candidates, workers)
    trials, streams = [], spawn(rng, settings.starts + 1)
    tried = options if len(options) > 1 else []
    planes = [option(number, streams[0]) for option in tried for number in range(len(option.pairs))]
    rough = iter(thread_map(lambda start: from_start(start, TRIAL_ITERATIONS, TRIAL_TOLERANCE), planes, workers))
    for option in tried:
        loglik = max(next(rough).loglik for _ in option.pairs)
        parameters = option.nuisance.sized + option.nuisance.factors * values.shape[1]
        trials.append((*option.nuisance, loglik, parameters * np.log(len(rows)) - 2 * loglik))
    starts = options[int(np.argmin([bic for *_, bic in trials])) if trials else 0]

    def run(numbered: tuple[int, np.random.Generator]) -> tuple[Climb, float]:
        if settings.stochastic:
            return _wander(problem, starts(*numbered).rebased(settings.basis), settings.iterations, numbered[1])
        return from_start(starts(*numbered), settings.iterations), np.nan

    def bend(sine: Climb) -> Climb:
        # A fixed orientation makes the knots meet the curves at the same place, whichever start found them.
        model = sine.model.upright() if angles is None and settings.held is None else sine.model
        return climb(problem, model.rebased(settings.basis), settings.iterations, settings.tolerance)

    outcomes = thread_map(run, enumerate(streams[:-1]), workers, progress)
    runs = [outcome for outcome, _ in outcomes]
    if settings.basis != SINE and not settings.stochastic:
        # Each start finds a sine first. Starts that found the same one go on as one.
        leaders = [
            next(i for i, other in enumerate(runs) if abs(other.loglik - each.loglik) < SAME_OPTIMUM) for each in runs
        ]
        distinct = sorted(set(leaders))
        bent = dict(zip(distinct, thread_map(bend, [runs[i] for i in distinct], workers), strict=True))
        runs = [bent[i]._replace(trace=each.trace + bent[i].trace) for i, each in zip(leaders, runs, strict=True)]
    best = max(runs, key=lambda each: each.loglik)
    if len(rows) < len(values):
        whole = replace(problem, blocks=split(values, known, angles), threads=threads)
        if settings.stochastic:
            best = _wander(whole, best.model, settings.iterations, streams[-1], scatter=False)[0]
        else:
            best = climb(whole, best.model, settings.iterations, settings.tolerance)
    return Found(best, runs, list(problem.blocks), [loglik for _, loglik in outcomes], trials)


def _wander(
    problem: Problem, model: Model, iterations: int, rng: np.random.Generator, *, scatter: bool = True
) -> tuple[Climb, float]:
    """cellcycleR's scheme: fit the curves to the cells' classes, draw each class from its posterior, and repeat."""
    assert problem.classes is not None
    times = grid(problem.classes)
    drawn = [copy(block) for block in problem.blocks]
    at_times, trace = replace(problem, blocks=drawn), []
    for iteration in range(iterations + 1):
        loglik = 0.0
        for block in drawn:
            posterior = weigh(model.basis, condition(model, block), times.size, None, by_cell=True)
            loglik += posterior.loglik
            weights = np.ones_like(posterior.weights) if scatter and not iteration else posterior.weights
            running = weights.cumsum(axis=1)
            block.angles = times[(running < rng.random((len(running), 1)) * running[:, -1:]).sum(axis=1)]
        trace.append(loglik)
        given_times, following = at_times.step(model)
        if iteration < iterations:
            model = following
    return Climb(model, trace[1:], False), given_times
