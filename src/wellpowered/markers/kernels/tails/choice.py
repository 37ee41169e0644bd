"""Which rows get which approximation. Those that few data need are compiled only when they are met."""

import numpy as np

from wellpowered.markers.kernels.tails.dealing import deal
from wellpowered.markers.kernels.tails.mixture import add_up
from wellpowered.markers.kernels.tails.rows import ROW, Batch, count_raised, describe
from wellpowered.markers.kernels.tails.shapes import tied_shapes, untied_shape
from wellpowered.markers.kernels.tails.strata import find_laws

#: Under this |z| the p-value is above 0.05 and cannot be called, so the normal one stays.
SMALLEST_Z = 1.9
#: Under this one, the shape that ties give to W hardly matters.
SHAPED_Z = 2.5
#: A row with the p-value p may take STEPS_AT_ONE / p steps of dealing, so that chance rows cost little in all.
STEPS_AT_ONE = 20
#: The most steps for a row that is only lumpy; for one that is strained, or has strata; and for tiny strata.
FEW_STEPS, MANY_STEPS, STEPS_IN_TINY_STRATA = 800, 15_000, 100_000
#: Rows are not dealt if they would be called after any adjustment, or have more raised cells than this.
SMALLEST_DEALT, MOST_DEALT = 1e-12, 60
#: Up to this many raised cells, ties make the sum of their ranks lumpy.
MOST_LUMPY = 20
#: From these strains on, the smooth law is doubted: with ties or strata, and without.
MILD_STRAIN, HARD_STRAIN = 0.5, 20.0
#: Strata of more cells than this are pooled unless the p-value is far out.
TINY_STRATUM, FAR_OUT = 25, 2e-3
NO_LAWS = np.empty((1, 1))


def shuffled_pvalues(
    batch: Batch, slots: np.ndarray, genes: np.ndarray, excess: np.ndarray, variance: np.ndarray
) -> np.ndarray:
    """P(|U - E[U]| >= |excess|) of some rows."""
    strata, (bounds, values, _, _) = batch.strata, batch.pooled
    rows = np.zeros(slots.size, ROW)
    rows["slot"], rows["gene"], rows["excess"], rows["variance"] = slots, genes, excess, variance
    in_base, shifted = count_raised(batch)
    describe(rows, batch.sums, in_base, strata.parts, strata.parts_by_slot, strata.slot_bounds, bounds, values)
    laws = find_laws(batch, rows, in_base) if strata.base.size > 1 else NO_LAWS
    if shifted.any():  # Zeros that are not the lowest value are a tie like any other.
        rows["tied"] += (strata.cells - rows["values"]) * shifted[genes]
    shapes = untied_shape()
    is_shaped = (rows["tied"] >= np.maximum(rows["values"] / 6, 3)) & (excess * excess > SHAPED_Z**2 * variance)
    if is_shaped.any():
        chosen, places = np.unique(genes[is_shaped], return_inverse=True)
        rows["shape"][is_shaped], shapes = 1 + places, np.concatenate([shapes, tied_shapes(batch, chosen)])
    add_up(rows, batch.log_factorials, laws, shapes)
    doubtful = np.flatnonzero(_is_doubtful(rows, strata.base.size))
    if doubtful.size:
        budgets = _budgets(rows[doubtful], strata.base.size)
        if (dealt := doubtful[budgets > 0]).size:
            rows["pvalue"][dealt] = deal(batch, rows[dealt], budgets[budgets > 0])
    return rows["pvalue"]


def _is_doubtful(rows: np.ndarray, strata: int) -> np.ndarray:
    """Where the smooth law of W may be out by half or more."""
    seen, pool, strain = rows["seen"], rows["pool"], rows["strain"]
    is_tied = rows["tied"] >= np.maximum(rows["values"] / 4, 2)  # Normalised counts have a chance pair now and then.
    is_lumpy, is_strained = is_tied & (np.minimum(seen, pool - seen) <= MOST_LUMPY), strain > MILD_STRAIN
    if strata == 1:
        doubtful = is_lumpy | (is_tied & is_strained)
        if (is_extreme := strain > HARD_STRAIN).any():  # The group has the very highest ranks, and many of the pool.
            doubtful |= is_extreme & (8 * seen > pool) & (8 * pool > rows["cells"])
        return doubtful
    # Dealing costs more here, and pooling the strata only matters far out or where they are tiny.
    return (rows["unit"] > 1 / TINY_STRATUM) | ((is_lumpy | is_strained) & (rows["pvalue"] < FAR_OUT))


def _budgets(rows: np.ndarray, strata: int) -> np.ndarray:
    """The steps that dealing each row may take, or 0. A row that needs many has many sums, and so a smooth law."""
    seen, mean, pool, pvalue = rows["seen"], rows["mean"], rows["pool"], rows["pvalue"]
    if strata == 1:
        budgets = np.where(rows["strain"] > MILD_STRAIN, MANY_STEPS, FEW_STEPS)
    else:
        budgets = np.where(rows["unit"] > 1 / TINY_STRATUM, STEPS_IN_TINY_STRATA, MANY_STEPS)
    budgets = np.minimum(budgets, STEPS_AT_ONE / np.maximum(pvalue, SMALLEST_DEALT))
    draws = np.maximum(np.minimum(seen, pool - seen), np.minimum(mean, pool - mean))
    is_worth = (draws <= MOST_DEALT) & (pvalue > SMALLEST_DEALT) & (rows["values"] < budgets)
    return (budgets * is_worth).astype(np.int64)
