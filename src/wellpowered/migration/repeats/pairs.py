"""The tests of `Comparison.sample` for all pairs of treatments at once.

A treatment's lambda scales all of its weights alike. So given the lambdas, its estimate is its own weighted mean,
less a fixed combination a_t of the plates' estimates, and a pair has the variance

    tau^2 (lambda_i / weight_i + lambda_j / weight_j + (a_i - a_j)' S^-1 (a_i - a_j))

where S is the precision of the plates. That is one matrix product for all pairs.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from wellpowered.core.threads import blocks, serial_blas, thread_map
from wellpowered.migration.repeats.chain import INFLATIONS, Trace
from wellpowered.migration.repeats.effects import Comparison, Tests, against_control

WARMUP, DRAWS = 50, 4000
#: Large screens use fewer draws of the lambdas, to stay near this many multiplications.
WORK, FEWEST_DRAWS = 6e9, 50
MOST_THINNING = 4
PAIR_WORK = 30  # A pair's logarithm and sums cost as much as this many.
VALUES_AT_ONCE = 2**18


class _Solutions(NamedTuple):
    """A row for each distinct draw of the lambdas."""

    chances: np.ndarray
    estimates: np.ndarray  # (draw, treatment)
    #: Over `unit`, a pair's variance is both treatments' `own`, plus the squared distance of their `points`.
    own: np.ndarray
    points: np.ndarray  # (draw, treatment, plate)
    unit: float


def pair_tests(comparison: Comparison, chosen: np.ndarray, threads: int | None) -> Tests:
    """Each of the `chosen` treatments against each earlier one, in the order of `np.triu_indices`."""
    trace, drawn = _sample(comparison)
    with serial_blas():
        solutions = _solve(comparison, *_distinct(drawn), chosen)
    earlier, later = np.triu_indices(chosen.size, 1)
    means = solutions.chances @ solutions.estimates
    deviations = solutions.estimates - means
    covariance = deviations.T * solutions.chances @ deviations
    scatter = covariance[earlier, earlier] + covariance[later, later] - 2 * covariance[earlier, later]
    error, log_error = _errors(solutions, threads)[:, earlier, later]
    mean, columns = means[later] - means[earlier], np.column_stack([chosen[earlier], chosen[later]]).ravel()
    contrasts = sparse.csr_array(
        (np.tile([-1.0, 1.0], mean.size), columns, 2 * np.arange(mean.size + 1)),
        (mean.size, comparison.layout.treatments),
    )
    return comparison.tests(np.array([mean, mean**2 + scatter, error, log_error]), contrasts, trace)


def _sample(comparison: Comparison) -> tuple[Trace, np.ndarray]:
    """A chain, and as many of its draws of the lambdas as there is time for. They depend on the screen alone."""
    plates, treatments = comparison.layout.plates, comparison.layout.treatments
    work = treatments**2 * (plates + PAIR_WORK) / 2 + plates**2 * (plates + treatments)
    count = int(np.clip(WORK / work, FEWEST_DRAWS, DRAWS))
    thinning = min(DRAWS // count, MOST_THINNING)
    streams = [np.random.default_rng(0)]
    _, trace = comparison.sample(against_control(treatments)[:1], WARMUP, count * thinning, streams, keep_nodes=False)
    return trace, trace.inflation[0, ::thinning]


def _distinct(drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct draws of the lambdas, and the share of each."""
    _, firsts, counts = np.unique(drawn.copy().view(f"V{drawn.shape[1]}"), return_index=True, return_counts=True)
    return INFLATIONS[drawn[firsts]], counts / len(drawn)


def _solve(comparison: Comparison, inflations: np.ndarray, chances: np.ndarray, chosen: np.ndarray) -> _Solutions:
    layout, groups = comparison.layout, comparison.groups
    weight, level = np.zeros((2, layout.treatments, layout.plates))
    where = layout.group_treatment, layout.group_plate
    weight[where], level[where] = groups.weight, groups.level
    totals = weight.sum(axis=1)
    shares = weight / totals[:, None]
    means = (shares * level).sum(axis=1)
    centred = level - means[:, None]
    pulls = weight * centred
    # Each treatment is taken at the mean plate of its part, whose own level no contrast then depends on.
    plate_part, treatment_part = np.split(layout.parts, [layout.plates])
    sizes = np.bincount(plate_part)[plate_part]
    together = (plate_part[:, None] == plate_part) / sizes
    loads = shares[chosen] - (treatment_part[chosen, None] == plate_part) / sizes

    estimates, variance = np.empty((chances.size, chosen.size)), np.empty(chances.size)
    points = np.empty((chances.size, chosen.size, layout.plates), np.float32)
    for block in blocks(chances.size, max(VALUES_AT_ONCE // weight.size, 1)):
        precision = 1 / inflations[block]
        matrix = together - (weight.T * precision[:, None]) @ shares
        matrix += (precision @ weight)[..., None] * np.eye(layout.plates)
        whitening = np.linalg.inv(np.linalg.cholesky(matrix)).swapaxes(1, 2)
        pull, whitened = (precision @ pulls)[:, None] @ whitening, loads @ whitening
        squares = precision @ (pulls * centred).sum(axis=1) - (pull**2).sum(axis=(1, 2))
        variance[block] = (np.maximum(squares, 0) + groups.added_squares) / groups.degrees
        estimates[block], points[block] = means[chosen] - (whitened * pull).sum(axis=2), whitened
    unit = float(chances @ variance)
    points *= np.sqrt(variance / unit)[:, None, None]
    return _Solutions(
        chances, estimates, variance[:, None] / unit * inflations[:, chosen] / totals[chosen], points, unit
    )


def _errors(solutions: _Solutions, threads: int | None) -> np.ndarray:
    """The means over draws of each pair's standard error and of its log, above the diagonals of two squares."""
    points, chances = solutions.points, solutions.chances.astype(np.float32)
    draws, count, _ = points.shape
    halves = ((np.einsum("dtp,dtp->dt", points, points) + solutions.own) / 2).astype(np.float32)
    moments = np.ones((2, count, count))

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        variances = halves[:, rows, None] + halves[:, None, columns]
        variances -= points[:, rows] @ points[:, columns].swapaxes(1, 2)
        shape, errors = variances.shape[1:], np.sqrt(variances, out=variances).reshape(draws, -1)
        mean = chances @ errors
        errors /= mean  # Near 1, single precision keeps the small gap between the two means.
        moments[:, rows, columns] = mean.reshape(shape), (chances @ np.log(errors, out=errors)).reshape(shape)

    sides = blocks(count, int(np.sqrt(VALUES_AT_ONCE / draws)))
    thread_map(fill, [(rows, columns) for index, rows in enumerate(sides) for columns in sides[index:]], threads)
    moments[0] *= np.sqrt(2 * solutions.unit)
    moments[1] += np.log(moments[0])
    return moments
