"""From a surveyed matrix to the columns of the table. Arrays only."""

from functools import partial
from typing import NamedTuple

import numpy as np

from wellpowered.core.threads import Progress, blocks, thread_map
from wellpowered.data.matrix.pieces import Matrix
from wellpowered.markers.depth import Detected, depth_ratios
from wellpowered.markers.kernels import columns
from wellpowered.markers.kernels.fields import COLUMNS, DETECTED, SCORE, TOTAL, VARIANCE
from wellpowered.markers.kernels.tally import T_TESTS, Test, tally
from wellpowered.markers.logistic.fit import fit_weights

ROWS_A_TASK = 2**17


class Ranking(NamedTuple):
    #: (column, row): each tested group's genes in order, and then room for a row for each skipped group.
    columns: np.ndarray
    genes: np.ndarray
    converged: bool
    #: How many groups have p-values that allow for their depth.
    uneven: int


def rank_matrix(
    matrix: Matrix, entries: list[np.ndarray], test: Test, detected: Detected | None, progress: Progress | None
) -> Ranking:
    """`detected` is needed if the tallies do not show depth."""
    comparison = test.comparison
    tested, genes, threads = len(comparison.names), matrix.shape[1], matrix.threads
    rows = tested * genes + len(comparison.skipped)
    # Spare rows make the last slot, or the skipped groups, part of one contiguous array of fields.
    storage = np.empty((len(COLUMNS), tested + max(1, -(-len(comparison.skipped) // genes)), genes))
    matrix.fill(partial(tally, test), entries, storage, progress)

    law, converged = columns.STUDENT if test.method in T_TESTS else columns.NORMAL, True
    if test.method == "logreg":
        law = columns.NO_LAW
        storage[SCORE, :tested], converged = fit_weights(matrix, test)
    elif law == columns.NORMAL and test.accurate:
        law = columns.SHUFFLED
    elif law == columns.NORMAL and not test.tie_correct:
        storage[VARIANCE, :tested] = comparison.untied_variance[:tested, None]

    against_rest = comparison.reference is None
    base = storage[DETECTED : TOTAL + 1, 0 if against_rest else tested : tested + 1].sum(axis=1)
    ratios = np.ones(tested)
    if test.allows_for_depth:
        ratios = depth_ratios(
            detected or Detected(storage[DETECTED, : tested + 1].sum(axis=1), base[DETECTED]), comparison
        )
    order = np.empty(rows, np.int16 if genes < 2**15 - 1 else np.int32)
    by_group = order[: tested * genes].reshape(tested, genes)

    def finish(slots: slice) -> None:
        columns.finish_groups(storage, slots, law, base, test, ratios, by_group)

    share = max(tested // (4 * threads - 3), min(ROWS_A_TASK // genes, -(-tested // threads)), 1)
    thread_map(finish, blocks(tested, share), threads if rows > ROWS_A_TASK // 4 else 1)
    return Ranking(storage.reshape(len(COLUMNS), -1)[:, :rows], order, converged, int(np.count_nonzero(ratios != 1)))
