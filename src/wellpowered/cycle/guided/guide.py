"""A ring fitted to labelled cells, with all that is needed to place others on it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from wellpowered.core.random import thin
from wellpowered.core.results import Record
from wellpowered.core.threads import even_blocks, thread_map
from wellpowered.cycle.guided.calls import call_table, summarise
from wellpowered.cycle.guided.depth import Counted, Gauge, Units, as_counts, gather, units_of
from wellpowered.cycle.guided.layouts import Layouts, weigh_layouts
from wellpowered.cycle.guided.refine import Refined, refine, start_from
from wellpowered.cycle.guided.ring import ANGLES, FEWEST_SHARED, Ladder, Prior, Ring, posterior, shares_of
from wellpowered.cycle.guided.spill import Spill, find_spill
from wellpowered.cycle.reference.table import Matched, can_place, waves_of
from wellpowered.data.matrix.arrays import Places
from wellpowered.data.matrix.labelled import Labelled

#: The ring is fitted to this many cells, if so many of them cycle and there are no covariates, or else to the most.
FITTED_CELLS, ENOUGH_CYCLING, MOST_FITTED = 1000, 400, 3000
#: All cells are then placed on it, a block at a time.
BLOCK_CELLS = 8192
#: With fewer steady genes than this, up to MOST_OTHERS of the other features measure depth.
FEWEST_STEADY, MOST_OTHERS = 20, 1500
#: If the cycle's genes are seen less than this often, beside the steady ones, their zeros are real: the cells rest.
LEAST_SHOWN = 0.9
#: How far, in radians, what is left of its yield moves a cell in a panel of probes.
PROBE_BLUR = 0.25
#: A cell type's own curves move its cells by this many radians, over the size of its ring. Few cells cannot show it,
#: and in so many the curves follow chance as far again.
LEAST_DRIFT, FEW_CELLS = 0.15, 20


@dataclass(frozen=True, eq=False)
class Guide(Record, kind="cycle.Guide"):
    ring: Ring
    gauge: Gauge
    units: Units
    #: (term, gene): what the covariates add to the log of each mean.
    shifts: np.ndarray
    #: Whether steady genes showed how high the cycle's genes are in cells that cycle.
    anchored: bool
    spill: Spill | None
    #: The ring takes the cells to come from all phases. These are the other ways in which they may lie.
    layouts: Layouts
    #: Whether the user said that they do come from all phases, which leaves no other layouts.
    all_phases: bool

    @property
    def probes(self) -> bool:
        return _are_probes(self.units, self.anchored)


def _are_probes(units: Units, anchored: bool) -> bool:
    """Whether the values seem to come from a panel of probes."""
    return units.guessed and not anchored


class Panel(NamedTuple):
    """The columns of a matrix that a fit by reference reads."""

    table: Labelled
    units: Units
    gauge: Gauge
    cycling: np.ndarray
    steady: np.ndarray
    spill: Spill | None = None

    def counted(self, rows: Places) -> Counted:
        block = as_counts(self.table, rows, self.units)
        cells = self.gauge.measure(block, self.cycling, self.steady)
        if self.spill is None:
            return cells
        return self.spill.remove(cells, self.gauge.measure(block, self.steady, self.steady))

    def sampled(self, rows: np.ndarray, threads: int) -> Counted:
        """`counted`, shared among threads."""
        return Counted(*map(np.concatenate, zip(*thread_map(self.counted, shares_of(rows), threads), strict=True)))


def open_panel(table: Labelled, matched: Matched, log: bool | None, threads: int) -> tuple[Panel, Matched] | None:
    """With the genes that have values. None if those cannot place cells, or if the values were centred."""
    cycling, steady = (genes["column"].to_numpy() for genes in (matched.cycling, matched.steady))
    if len(steady) < FEWEST_STEADY:
        others = np.setdiff1d(np.arange(len(table.features)), cycling)
        steady = others[thin(len(others), MOST_OTHERS)] if len(others) >= FEWEST_STEADY else cycling
        matched = matched._replace(steady=matched.steady[:0])
    columns = np.union1d(cycling, steady)
    gathered = gather(table, columns, threads)
    if (units := units_of(table, gathered, log)) is None:
        return None
    cycling, steady = np.searchsorted(columns, cycling), np.searchsorted(columns, steady)
    shares = shares_of(thin(len(table.cells), MOST_FITTED))
    counts = np.concatenate(thread_map(lambda rows: as_counts(gathered, rows, units), shares, threads))
    # A gene that no cell shows may not have been measured, or mapped. That would befall steady genes as often.
    in_some = np.asarray((counts > 0).any(axis=0))
    shown = in_some[cycling]
    are_off = len(matched.steady) and shown.mean() < LEAST_SHOWN * in_some[steady].mean()
    if are_off or not can_place(matched.cycling[shown]):
        shown = ~np.isnan(counts[:, cycling]).all(axis=0)
    gauge = Gauge.learn(gathered.features[steady], counts.take(steady, axis=1))
    if not can_place(matched.cycling[shown]) or not gauge.usual.any():
        return None
    spill = None
    if units.guessed and matched.steady.empty and not np.isin(steady, cycling).any():
        spill = find_spill(*(gauge.measure(counts, wanted, steady) for wanted in (cycling[shown], steady)))
    return Panel(gathered, units, gauge, cycling[shown], steady, spill), matched._replace(
        cycling=matched.cycling[shown]
    )


def _prior(matched: Matched, gauge: Gauge) -> Prior:
    genes, offsets = matched.cycling, np.empty(0)
    if len(matched.steady):
        offsets = np.log(gauge.usual.clip(1e-3)) - matched.steady["baseline"].to_numpy()
        offsets = offsets[np.isfinite(offsets)]
    anchored = bool(len(offsets) >= FEWEST_STEADY and genes["baseline"].notna().any())
    baseline = genes["baseline"].to_numpy() + (np.median(offsets) if anchored else 0)
    along = waves_of(genes) / genes[["strength"]].to_numpy()
    across = along[:, ::-1] * [-1, 1]
    sds = genes["strength_sd"], genes["strength"] * genes["peak_sd"]
    precision = sum(
        axis[:, :, None] * axis[:, None] / sd.to_numpy().clip(0.01)[:, None, None] ** 2
        for axis, sd in zip((along, across), sds, strict=True)
    )
    return Prior(waves_of(genes), np.asarray(precision), baseline, genes["baseline_sd"].to_numpy().clip(0.1), anchored)


def learn(
    panel: Panel, matched: Matched, known: np.ndarray, threads: int, *, all_phases: bool
) -> tuple[Guide, Refined]:
    prior, shifts = _prior(matched, panel.gauge), np.zeros((known.shape[1], len(matched.cycling)))
    for size in (MOST_FITTED,) if len(shifts) else (FITTED_CELLS, MOST_FITTED):
        rows = thin(len(known), size)
        workers = min(threads, len(shares_of(rows)))
        cells = panel.sampled(rows, workers)
        start = start_from(cells, prior, workers)
        if len(rows) == len(known) or len(rows) * start.ring.shares[:ANGLES].sum() >= ENOUGH_CYCLING:
            break
    refined = refine(cells, start, prior, workers)
    if len(shifts):
        shifts = _shifts(cells, refined.ring, known[rows])
        cells = _without(cells, known[rows], shifts)
        refined = refine(cells, start_from(cells, prior, workers), prior, workers)
    probes = _are_probes(panel.units, prior.anchored)
    layouts, gain = weigh_layouts(cells, refined.ring, prior, matched.arcs, workers, probes=probes)
    least_drift = LEAST_DRIFT * np.sqrt(1 + FEW_CELLS / len(rows)) / gain
    blurs = [refined.ring.blur, max(refined.drift, least_drift), PROBE_BLUR * probes]
    ring, layouts = (
        replace(refined.ring, blur=float(np.linalg.norm(blurs))),
        layouts.dropped() if all_phases else layouts,
    )
    return Guide(ring, panel.gauge, panel.units, shifts, prior.anchored, panel.spill, layouts, all_phases), refined


def _shifts(cells: Counted, ring: Ring, known: np.ndarray) -> np.ndarray:
    """The covariates' effects on what the ring leaves, so a batch that is in one phase stays there."""
    expected = cells.depth[:, None] * (
        posterior(Ladder(cells, ring).logliks(ring), ring.shares) @ np.exp(ring.profiles())
    )
    design = np.column_stack([np.ones(len(known)), known])
    inverse, effects = np.linalg.inv(design.T @ design + np.eye(design.shape[1])), np.zeros((design.shape[1], 1))
    for _ in range(8):
        means = expected * np.exp(design @ effects)
        damping = 1 / (1 + ring.dispersion * means)
        slope = design.T @ np.nan_to_num((cells.counts - means) * damping) - effects
        # One curvature serves all of a gene's cells, and is set high so that steps fall short.
        effects = effects + (inverse @ slope / (1.5 * (means * damping).mean(axis=0) + 0.05)).clip(-0.5, 0.5)
    return effects[1:]


def _without(cells: Counted, known: np.ndarray, shifts: np.ndarray) -> Counted:
    if not len(shifts):
        return cells
    return cells._replace(counts=cells.counts * np.exp(-(known @ shifts).clip(-5, 5)).astype(np.float32))


def place_cells(
    guide: Guide, panel: Panel, known: np.ndarray, arcs: np.ndarray, level: float, threads: int
) -> pd.DataFrame:
    def place(rows: slice) -> np.ndarray:
        cells = _without(panel.counted(rows), known[rows], guide.shifts)
        columns = summarise(cells, guide.ring, guide.layouts, arcs, level)
        columns[(cells.depth == 0) | np.isnan(cells.counts).all(axis=1)] = np.nan
        return columns

    columns = np.concatenate(thread_map(place, even_blocks(len(known), BLOCK_CELLS, alone=FEWEST_SHARED), threads))
    return call_table(columns, panel.table.cells, even=guide.layouts.even, probes=guide.probes)


def with_genes(guide: Guide, cycling: np.ndarray, steady: np.ndarray) -> Guide:
    """For cells that have only these of its genes."""
    gauge = Gauge(guide.gauge.features[steady], guide.gauge.usual[steady])
    spill = guide.spill and Spill(guide.spill.centre[steady], guide.spill.slopes[steady][:, cycling])
    ring, layouts = guide.ring.of_genes(cycling), replace(guide.layouts, plane=guide.layouts.plane.of_genes(cycling))
    return replace(guide, ring=ring, gauge=gauge, shifts=guide.shifts[:, cycling], spill=spill, layouts=layouts)
