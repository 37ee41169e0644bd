"""A fit by reference, and cells placed on one, as labelled results."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.core.random import thin
from wellpowered.core.threads import serial_blas
from wellpowered.cycle.em.basis import SINE
from wellpowered.cycle.em.model import Model
from wellpowered.cycle.em.summaries import curve_columns, feature_columns
from wellpowered.cycle.features.covariates import Covariates, known_terms, learn_codings
from wellpowered.cycle.features.scaling import FEWEST_CELLS, Scaling
from wellpowered.cycle.guided.depth import Counted, gather, units_of
from wellpowered.cycle.guided.guide import FEWEST_STEADY, Panel, learn, open_panel, place_cells, with_genes
from wellpowered.cycle.guided.ring import ANGLES, CIRCLE, Ring
from wellpowered.cycle.reference.table import FEWEST_GENES, Matched, Reference, match
from wellpowered.cycle.result import BY_REFERENCE, SAMPLE_CELLS, SAMPLE_FEATURES, Fit, name_features
from wellpowered.data.matrix.containers import AnnDataLike, Container, open_cells
from wellpowered.data.matrix.labelled import Labelled
from wellpowered.data.names import Names, locate

#: A trace of each wave is kept, so that it still has a peak.
LEAST_BORNE_OUT = 0.01


class Opened(NamedTuple):
    table: Labelled
    panel: Panel
    matched: Matched


def open_by_reference(
    values: Container,
    chosen: Labelled,
    reference: Reference,
    *,
    columns: Names | None,
    layer: str | None,
    log: bool | None,
    threads: int,
    notes: list[str],
) -> Opened | None:
    """`chosen` is `values`, opened with its `columns`. None if the built-in reference does not apply."""
    matched, table = match(reference, chosen), chosen
    if matched is None or len(chosen.cells) < FEWEST_CELLS:
        return None
    if columns is not None:
        # The steady genes measure depth, whichever genes were chosen to place the cells.
        whole = open_cells(values, layer)
        if (wider := match(reference, whole, chosen.features)) is not None and len(wider.steady) >= FEWEST_STEADY:
            matched, table = wider, whole
    if (opened := open_panel(table, matched, log, threads)) is not None:
        return Opened(table, *opened)
    if layer is None and isinstance(values, AnnDataLike):
        for other in ["counts"] * ("counts" in values.layers) + ["raw"] * (values.raw is not None):
            table = open_cells(values, other, columns=columns)
            found = open_by_reference(
                values, table, reference, columns=columns, layer=other, log=log, threads=threads, notes=[]
            )
            if found is not None:
                notes.append(f"The values of X were centred or blank, so {other!r} was used.")
                return found
    unusable = "The reference cannot be used: its genes are blank, or were centred one by one. Give counts or logs."
    if not isinstance(reference, str):
        raise WellpoweredError(unusable)
    notes.append(unusable)
    return None


def fit_by_reference(
    opened: Opened, covariates: Covariates, level: float, threads: int, notes: list[str], *, all_phases: bool
) -> Fit:
    table, panel, matched = opened
    notes = [*table.notes, *notes, f"Read the values as {panel.units}."]
    if panel.spill is not None:
        notes.append("Took out strong factors that the cycle's genes share with the panel's other genes.")
    coding, known = learn_codings(table, covariates, np.ones((len(table.cells), 0)), notes)
    guide, refined = learn(panel, matched, known, threads, all_phases=all_phases)
    cells = place_cells(guide, panel, known, matched.arcs, level, threads)

    placed = cells["angle"].notna().to_numpy()
    cycling = placed & (cells["p_G0"] < 0.5).to_numpy()
    rows = np.flatnonzero(cycling if cycling.sum() >= FEWEST_CELLS else placed)
    rows = rows[thin(len(rows), SAMPLE_CELLS)]
    model, logs, mean, sd = _in_sds(guide.ring, panel.sampled(rows, threads), cells.iloc[rows])
    names = panel.table.features[panel.cycling]
    by_feature = feature_columns(model) | {
        "mean": mean,
        "sd": sd,
        "strength": np.hypot(*guide.ring.waves.T),
        "reference_peak": matched.cycling["peak"].to_numpy(),
    }
    features = pd.DataFrame(by_feature, names.rename("feature")).assign(status="ok")
    clearest = np.argsort(-by_feature["variance_explained"], kind="stable")[:SAMPLE_FEATURES]
    steps, loglik = len(refined.trace), refined.trace[-1]
    run = {"start": 1, "loglik": loglik, "iterations": steps, "converged": refined.converged}
    return Fit(
        cells=cells,
        features=name_features(features, table),
        runs=pd.DataFrame([run | {"at_best": True, "agreement": 1.0}]),
        traces=pd.DataFrame({"start": 1, "iteration": np.arange(1, steps + 1), "loglik": refined.trace}),
        run_features=pd.DataFrame({"start": 1, "feature": names, **curve_columns(model)}),
        trials=pd.DataFrame(columns=["size", "factors", "loglik", "bic"], dtype=float),
        sample=pd.DataFrame(
            ((logs[:, clearest] - mean[clearest]) / sd[clearest]).astype(np.float32), columns=names[clearest]
        ),
        sample_rows=rows,
        loglik=loglik,
        converged=refined.converged,
        model=model,
        scaling=Scaling(names, BY_REFERENCE, None, 0.0, mean, sd, nuisance=False, covariates=coding),
        arcs=matched.arcs,
        orientation="G1 begins at 0, then S and G2M, as in the reference.",
        method="em",
        level=level,
        guide=guide,
        notes=tuple(notes),
    ).warned()


def _in_sds(ring: Ring, counted: Counted, cells: pd.DataFrame) -> tuple[Model, np.ndarray, np.ndarray, np.ndarray]:
    """The curves as sines of standardised logs, which plots and pilots take; the logs; and their means and sds."""
    depth = np.median(counted.depth)
    logs = np.log(1 + counted.counts * (depth / counted.depth[:, None]).astype(np.float32))
    waves = np.log1p(depth * np.exp(ring.profiles()[:ANGLES])).T @ CIRCLE * (2 / ANGLES)
    points = SINE(cells["angle"].to_numpy()) * cells[["confidence"]].to_numpy()
    curves, seen = points.astype(np.float32) @ waves.T.astype(np.float32), ~np.isnan(logs)
    shown, filled = seen.sum(axis=0), np.nan_to_num(logs)
    # A gene that is hardly seen keeps the reference's wave in the ring. Here it gets only what its values bear out.
    centred = (curves - (curves * seen).sum(axis=0) / shown.clip(1)) * seen
    slopes = np.einsum("sg,sg->g", centred, filled) / np.einsum("sg,sg->g", centred, centred).clip(1e-12)
    borne_out = slopes.clip(LEAST_BORNE_OUT, 1)
    waves, left = waves * borne_out[:, None], (filled - curves * borne_out) * seen
    mean = left.sum(axis=0, dtype=np.float64) / shown.clip(1)
    squares = np.einsum("sg,sg->g", left, left, dtype=np.float64) - shown * mean**2
    variance = np.where(shown > 1, squares / (shown - 1).clip(1), 1).clip(1e-4)
    sd = np.sqrt(variance + (waves**2).sum(axis=1) / 2)
    return Model(waves / sd[:, None], variance / sd**2, SINE, known=0, sized=False), logs, mean, sd


def place_by_reference(
    fit: Fit, table: Labelled, given: dict[str, pd.Series], level: float, threads: int, notes: list[str]
) -> pd.DataFrame:
    assert fit.guide is not None and fit.arcs is not None
    guide = fit.guide
    cycling, steady = (locate(list(names), table.features) for names in (fit.scaling.features, guide.gauge.features))
    if (cycling >= 0).sum() < FEWEST_GENES or guide.gauge.usual[steady >= 0].sum() < guide.gauge.usual.sum() / 20:
        raise WellpoweredError(
            f"The fit uses genes such as {listing(fit.scaling.features[:3])} for the cycle, and"
            f" {listing(guide.gauge.features[:3])} for depth. These cells have {(cycling >= 0).sum()} and"
            f" {(steady >= 0).sum()} of them. Give cells in rows, with all their genes under the same names."
        )
    if not len(table.cells):
        raise WellpoweredError("There are no cells to place.")
    if (cycling < 0).any():
        lacking = fit.scaling.features[cycling < 0]
        notes.append(f"Placed without {plural(len(lacking), 'gene')} that the new cells lack: {listing(lacking)}.")
    guide, cycling, steady = with_genes(guide, cycling >= 0, steady >= 0), cycling[cycling >= 0], steady[steady >= 0]
    columns = np.union1d(cycling, steady)
    gathered = gather(table, columns, threads)
    if (units := units_of(table, gathered, None)) is None:
        raise WellpoweredError('The new cells were centred gene by gene. Give counts or logs, such as layer="raw".')
    if units.name == guide.units.name and units.guessed:
        units = guide.units  # A few cells may not show the base that the fit's did.
    panel = Panel(
        gathered, units, guide.gauge, np.searchsorted(columns, cycling), np.searchsorted(columns, steady), guide.spill
    )
    known = known_terms(fit.scaling.covariates, given, np.ones((len(table.cells), 0)), notes)
    with serial_blas():
        return place_cells(guide, panel, known, fit.arcs, level, threads)
