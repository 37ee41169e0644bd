"""The tables of a fit."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

from wellpowered.migration.posterior.summaries import Interval, by_quantity, fold_changes, summarise, summarise_effects
from wellpowered.migration.repeats.effects import Tests
from wellpowered.migration.repeats.families import FAMILIES
from wellpowered.migration.sampler.schedule import HYPERPARAMETERS, Posterior
from wellpowered.migration.screen import Screen
from wellpowered.stats.multitest import benjamini_hochberg

Columns = dict[str, np.ndarray]

SUMMARY = ["mean", "sd", "lower", "upper"]
FOLDS = ["fold_change", "fold_lower", "fold_upper"]
TERM_COLUMNS = ["term", "level", *SUMMARY, *FOLDS, "pvalue", "padj", "se", "df", "status"]
NO_TERMS = pd.DataFrame(
    {name: np.empty(0, object if name in ("term", "level", "status") else float) for name in TERM_COLUMNS}
)


def summarise_tests(tests: Tests, level: float, link: str) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The columns that `summarise_effects` gives for draws, and the p-values."""
    half, pvalue = tests.half_width(level), tests.pvalue
    table = {"mean": tests.mean, "sd": tests.sd, "lower": tests.mean - half, "upper": tests.mean + half}
    return table | fold_changes(table, link) | {"probability_direction": 1 - pvalue / 2, "pi": 1 - pvalue}, pvalue


def from_tests(tests: Tests, level: float, link: str) -> Columns:
    """A row a contrast."""
    table, pvalue = summarise_tests(tests, level, link)
    status = np.where(np.isnan(pvalue), "not repeated", "ok").astype(object)
    return {**table, "pvalue": pvalue, "se": tests.se, "df": tests.df, "status": status}


def from_draws(draws: np.ndarray, level: float, interval: Interval) -> Columns:
    """A row a contrast. `pvalue` is twice the posterior mass beyond 0.

    Counting draws cannot resolve the small values that a large screen needs, so the tail of a Student t
    with the draws' mean, sd and kurtosis stands in wherever it is the larger.
    """
    table = summarise_effects(draws, level, interval)
    squares = np.square((draws - table["mean"][:, None]) / table["sd"][:, None])
    degrees = 4 + 6 / np.maximum(np.square(squares).mean(axis=1) - 3, 0.03)
    scale = table["sd"] * np.sqrt((degrees - 2) / degrees)
    pvalue = np.maximum(1 - table["pi"], 2 * stdtr(degrees, -np.abs(table["mean"]) / scale))
    return {**table, "pvalue": pvalue, "se": scale, "df": degrees, "status": np.full(pvalue.size, "ok", object)}


def effects(screen: Screen, estimates: Columns) -> pd.DataFrame:
    """The first rows of `estimates` are the treatments'."""
    layout, treated = screen.layout, screen.treatments_at(slice(1, None))
    estimates = {name: column[: layout.treatments - 1] for name, column in estimates.items()}
    last = {name: estimates.pop(name) for name in ("se", "df", "status")}
    columns = {
        "compound": treated["compound"],
        "dose": treated["dose"],
        **estimates,
        "padj": benjamini_hochberg(estimates["pvalue"]),
        "plates": np.bincount(layout.group_treatment)[1:],
        "wells": np.bincount(layout.treatment)[1:],
        "cells": np.bincount(layout.treatment, screen.wells.cells)[1:].astype(np.int64),
        "treatment": treated["treatment"],
        **last,
    }
    return pd.DataFrame(columns)


def terms(names: pd.DataFrame, estimates: Columns) -> pd.DataFrame:
    """The last rows of `estimates` are those of the terms of `names` that are estimable."""
    if names.empty:
        return NO_TERMS.copy()
    estimable = np.flatnonzero(names["is_estimable"])
    table = names.join(pd.DataFrame(estimates).tail(estimable.size).set_axis(estimable))
    table["status"] = table["status"].where(names["is_estimable"].astype(bool), "a combination is missing")
    return table.assign(padj=benjamini_hochberg(table["pvalue"].to_numpy()))[TERM_COLUMNS]


def treatments(names: pd.DataFrame, wells: pd.DataFrame, cells: pd.DataFrame, variation: np.ndarray) -> pd.DataFrame:
    """`names` with a description of each treatment's cells."""
    well_row, plate = pd.Index(names["treatment"]).get_indexer(wells["treatment"]), wells["plate"].factorize()[0]
    row, values = well_row[cells["well"].to_numpy()], cells["v"].to_numpy()
    counts = np.bincount(row)
    mean = np.bincount(row, values) / counts
    squares = np.bincount(row, np.square(values - mean[row]))
    grouped = np.split(values[np.argsort(row, kind="stable")], np.cumsum(counts)[:-1])
    described = {
        "plates": np.bincount(np.unique(plate * len(names) + well_row) % len(names)),
        "wells": np.bincount(well_row),
        "cells": counts,
        "mean": mean,
        "sd": np.sqrt(squares / np.where(counts > 1, counts - 1, np.nan)),
        "median": [np.sort(each)[(each.size - 1) // 2 : each.size // 2 + 1].mean() for each in grouped],
        "variation": np.broadcast_to(variation, len(names)),
    }
    return pd.DataFrame({name: column.to_numpy() for name, column in names.items()} | described)


def parameters(
    screen: Screen, posterior: Posterior, effects: pd.DataFrame, level: float, interval: Interval, threads: int | None
) -> pd.DataFrame:
    levels = np.array([*screen.plates, *screen.treatments["treatment"], *[""] * len(HYPERPARAMETERS)], object)
    labels = {"parameter": posterior.names[posterior.judged], "level": levels[posterior.judged]}
    summary = summarise(by_quantity(posterior.draws[..., posterior.judged]), level, interval, threads)
    mixing = dict(zip(("ess", "ess_tail", "rhat"), posterior.diagnostics, strict=True))
    mcse = summary["sd"] / np.sqrt(mixing["ess"])
    for name in SUMMARY:
        summary[name][labels["parameter"] == "delta_t"] = effects[name]
    return pd.DataFrame({**labels, **summary, **mixing, "mcse": mcse})


def plate_effects(
    screen: Screen, posterior: Posterior, level: float, interval: Interval, threads: int | None
) -> pd.DataFrame:
    layout = screen.layout
    labels = {"plate": screen.plates[layout.group_plate], **screen.treatments_at(layout.group_treatment)}
    summary = summarise(by_quantity(posterior.local_draws)[: layout.groups], level, interval, threads)
    return pd.DataFrame({**labels, **summary, "wells": np.diff(layout.group_bounds)})


def wells(screen: Screen, posterior: Posterior, level: float, interval: Interval, threads: int | None) -> pd.DataFrame:
    layout, family, count = screen.layout, FAMILIES[screen.family], screen.wells.cells
    levels, log_kappas = np.split(by_quantity(posterior.local_draws)[layout.groups :], 2)
    estimate = summarise(levels, level, interval, threads)
    is_stationary = (screen.values == 0) & (screen.family == "gamma")
    columns = {
        "plate": screen.plates[layout.plate],
        "well": screen.well_names,
        **screen.treatments_at(layout.treatment),
        "cells": count.astype(np.int64),
        "stationary": np.bincount(screen.cell_well, is_stationary).astype(np.int64),
        "observed": np.bincount(screen.cell_well, screen.values) / count,
        "estimate": family.mean(estimate["mean"]),
        "lower": family.mean(estimate["lower"]),
        "upper": family.mean(estimate["upper"]),
        "shape": np.exp(log_kappas.mean(axis=1, dtype=np.float64)),
    }
    return pd.DataFrame(columns)
