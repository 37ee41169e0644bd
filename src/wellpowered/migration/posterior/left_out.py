"""The log predictive density of single cells when each is left out of its well, and their Pareto k.

Both depend on a cell only through its value, and smoothly. So in a large screen a few cells of each well are worked out
from every draw. To second order, a cell's density is the mean of its log likelihood over the draws, less half the
variance. For the other cells that mean and variance are exact, and the share of the variance to take off, like k, is
interpolated between the cells on either side.
"""

from itertools import pairwise

import numpy as np

from wellpowered.core.errors import WellpoweredError
from wellpowered.core.threads import Progress, blocks, thread_map
from wellpowered.migration.posterior.summaries import by_quantity
from wellpowered.migration.repeats.families import FAMILIES, Family
from wellpowered.migration.result import Fit
from wellpowered.stats.mcmc.psis import leave_out

FEWEST_DRAWS = 100
MOST_IN_FULL = 50_000  # cells
#: Past that, these quantiles of each well are worked out in full, and its two lowest and two highest cells.
ANCHORS = np.array([0.07, 0.25, 0.5, 0.75, 0.93])
#: So are all between two of those if either has a larger k, so that no cell is flagged on an interpolated one.
DOUBTFUL_K = 0.5
CELLS_AT_ONCE = 256
LEAST_VARIANCE = 1e-12


def inner_range(fit: Fit) -> tuple[float, float]:
    """The extreme values inside the family's range. Cells on its ends, such as stationary ones, are censored there."""
    values = fit.cells["v"].to_numpy()
    inside = values[~np.isin(values, FAMILIES[fit.family].ends)]
    return (float(inside.min()), float(inside.max())) if inside.size else (0.5, 0.5)


def left_out(
    fit: Fit, well: np.ndarray, values: np.ndarray, threads: int | None, progress: Progress | None = None
) -> np.ndarray:
    """Rows of (elpd, Pareto k) for some cells of the fit."""
    levels, log_kappas = (by_quantity(fit.draws_of(name)) for name in ("log_mu", "log_kappa"))
    if (draws := levels.shape[1]) < FEWEST_DRAWS:
        raise WellpoweredError(f"Leave-one-out needs {FEWEST_DRAWS} draws, and this fit has {draws}. Fit with more.")
    family, ends, in_full = FAMILIES[fit.family], inner_range(fit), well.size <= MOST_IN_FULL
    counts, by_well = np.bincount(well), np.argsort(well, kind="stable")
    bounds = np.r_[0, np.cumsum(counts)]
    out = np.empty((well.size, 2))

    def fill(wells: slice) -> None:
        rows = by_well[bounds[wells.start] : bounds[wells.stop]]
        rows = rows[np.lexsort((values[rows], well[rows]))]
        cells = _Cells(family, ends, values[rows], counts[wells], levels[wells], log_kappas[wells])
        out[rows] = cells.in_full(np.arange(rows.size)) if in_full else cells.interpolated()

    work = np.cumsum(counts if in_full else np.minimum(counts, ANCHORS.size + 4)) // CELLS_AT_ONCE
    edges = np.flatnonzero(np.diff(work, prepend=-1, append=-1))
    thread_map(fill, [slice(*pair) for pair in pairwise(edges)], threads, progress)
    return out


class _Cells:
    """Those of some wells, well after well and in order of value. -log likelihood = offset + features @ terms."""

    def __init__(
        self,
        family: Family,
        ends: tuple[float, float],
        values: np.ndarray,
        counts: np.ndarray,
        levels: np.ndarray,
        log_kappas: np.ndarray,
    ) -> None:
        self.family, self.counts, self.starts = family, counts, np.cumsum(counts) - counts
        self.well, self.clipped = np.repeat(np.arange(counts.size), counts), np.clip(values, *ends)
        self.side = np.sign(values - self.clipped)  # -1 or 1 where a cell is censored
        self.levels, self.kappas = levels.astype(np.float64, "C"), np.exp(log_kappas.astype(np.float64, "C"))
        terms = -np.stack(family.coefficients(self.levels, self.kappas), axis=1)
        features = np.column_stack([np.ones(values.size), *family.features(self.clipped)])
        # Measured from the mean draw and a well's median cell, single precision is enough.
        centres, typical = terms.mean(axis=2), features[self.starts + counts // 2]
        self.offsets = np.einsum("cf,cf->c", features, centres[self.well])
        terms -= centres[..., None]
        terms[:, :1] = typical[:, None] @ terms
        features[:, 1:] -= typical[self.well, 1:]
        self.features, self.terms = features.astype(np.float32), terms.astype(np.float32)

    def in_full(self, chosen: np.ndarray) -> np.ndarray:
        """Rows of (elpd, Pareto k) for cells in rising order, from every draw."""
        found = np.empty((chosen.size, 2))
        for block in blocks(chosen.size, 2 * CELLS_AT_ONCE):
            cells = chosen[block]
            well, features, offsets = self.well[cells], self.features[cells], self.offsets[cells]
            ratios = np.empty((cells.size, self.terms.shape[2]), np.float32)
            for start, stop in pairwise(np.flatnonzero(np.diff(well, prepend=-1, append=-1))):
                np.matmul(features[start:stop], self.terms[well[start]], out=ratios[start:stop])
            for row in np.flatnonzero(self.side[cells]):
                below = self.family.cdf(self.clipped[cells[row]], self.levels[well[row]], self.kappas[well[row]])
                censored = -np.log(np.maximum(below if self.side[cells[row]] < 0 else 1 - below, 1e-300))
                ratios[row], offsets[row] = censored - censored.mean(), censored.mean()
            found[block] = leave_out(ratios)
            found[block, 0] -= offsets
        return found

    def interpolated(self) -> np.ndarray:
        """As `in_full` for all cells."""
        found, last = np.empty((self.well.size, 2)), self.counts[:, None] - 1
        ranks = np.column_stack([np.rint(last * ANCHORS).astype(np.int64), np.minimum([0, 1], last), last - [1, 0]])
        turns = np.flatnonzero(np.diff(self.side))  # Nothing is interpolated from a censored cell to another kind.
        anchors = np.unique(np.r_[(self.starts[:, None] + ranks.clip(0)).ravel(), turns, turns + 1])
        found[anchors] = self.in_full(anchors)
        is_doubtful = ~(found[anchors, 1] <= DOUBTFUL_K)
        is_full = np.repeat(is_doubtful | np.r_[is_doubtful[1:], False], np.diff(anchors, append=self.well.size))
        is_full[anchors] = False
        found[is_full] = self.in_full(np.flatnonzero(is_full))
        is_full[anchors] = True

        covariances = self.terms @ self.terms.transpose(0, 2, 1) / self.terms.shape[2]
        variances = np.einsum("cf,cfg,cg->c", self.features, covariances[self.well], self.features)
        known, others = np.flatnonzero(is_full), np.flatnonzero(~is_full)
        shares = (found[known, 0] + self.offsets[known]) / np.maximum(variances[known], LEAST_VARIANCE)
        found[others, 0] = variances[others] * np.interp(others, known, shares) - self.offsets[others]
        found[others, 1] = np.interp(others, known, found[known, 1])
        return found
