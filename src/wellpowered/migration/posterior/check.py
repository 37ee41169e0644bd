"""Check a fit against its data: posterior predictions, leaving cells out, and the wells that it fits badly."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import kolmogorov, ndtr

from wellpowered.core.checks import Check as Finding
from wellpowered.core.errors import listing, plural
from wellpowered.core.random import Seed, as_generator, thin
from wellpowered.core.results import Result
from wellpowered.core.threads import Progress, blocks
from wellpowered.migration.posterior import positions
from wellpowered.migration.posterior.left_out import FEWEST_DRAWS, inner_range, left_out
from wellpowered.migration.posterior.summaries import by_quantity, summarise
from wellpowered.migration.repeats.families import FAMILIES, WellEstimates
from wellpowered.migration.result import SIGNIFICANCE, Fit
from wellpowered.stats.multitest import benjamini_hochberg

QUANTILES = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
SHAPE_PROBLEMS = {"gamma": "speeds not gamma-shaped", "normal": "values not normal", "beta": "values not beta-shaped"}
MOST_MISSHAPEN = 0.1  # With a larger share of wells, the fault lies with the law and not with them.
REPLICATES = 100
MOST_REPLICATED_CELLS = 20_000
HIGH_PARETO_K, GROSS_PARETO_K = 0.7, 1.0


@dataclass(frozen=True, eq=False, repr=False)
class Check(Result, kind="migration.Check"):
    #: A row a well: its observed and predicted means, three tests, `problem`, and its row, column and residual.
    wells: pd.DataFrame
    #: A row a cell, as `fit.cells`: `quantile` is where its speed lies in its well's fitted law.
    cells: pd.DataFrame
    #: Quantiles of all speeds: observed, and the mean and 95% interval over replicated screens.
    quantiles: pd.DataFrame
    #: Where wells have names such as B7, a row for edge, row, column and density: effect, pvalue, padj, status.
    patterns: pd.DataFrame
    #: The scale of those effects and of the residuals, as `Fit.link`.
    link: str

    @property
    def bad_wells(self) -> pd.DataFrame:
        return self.wells[self.wells["problem"] != ""]

    def headline(self) -> str:
        return f"Compared {plural(len(self.wells), 'well')} with what the fitted model predicts."

    def judge(self) -> Iterator[Finding]:
        yield from self._wells()
        yield from positions.judge(self.patterns, self.link)

    def _wells(self) -> Iterator[Finding]:
        bad = self.bad_wells
        misshapen = bad["problem"].isin(SHAPE_PROBLEMS.values())
        if misshapen.sum() > max(MOST_MISSHAPEN * len(self.wells), 2):
            message = (
                f"In {misshapen.sum():,} of {plural(len(self.wells), 'well')} the cells do not quite follow the"
                " family's law, as is usual with many cells. The default model's effects rest on the wells' means."
            )
            yield Finding("law of cells", "note", message)
            if (bad := bad[~misshapen]).empty:
                return
        wells = plural(len(self.wells), "well")
        message = f"None of the {wells} stands out"
        if len(bad):
            message = f"The model fits {len(bad):,} of {wells} badly"
            names = listing(bad["well"] + " on plate " + bad["plate"], 4)
            message += f": {names}. They stay in the fit. Look at their images, and fit again without any that failed"
        yield Finding.of("model fit", bad.empty, f"{message}.")

    def preview(self) -> pd.DataFrame:
        return self.bad_wells[["plate", "well", "treatment", "cells", "observed", "problem"]]


def check(fit: Fit, *, rng: Seed = None, threads: int | None = None) -> Check:
    """Compare the data with what the fitted model predicts.

    A well has a `problem` if its mean is far from what the other wells predict (`outlier_padj`), its
    speeds do not follow the family's law (`shape_padj`), or its fastest or slowest cell sways its estimate
    (`pareto_k`). The first two hold false discoveries across wells at 5%. Wells with names such as B7 are also
    tested for effects of the edge, of rows, of columns and of cell density (`patterns`).
    """
    generator = as_generator(rng)
    well, speed = fit.cells["well"].to_numpy(), fit.cells["v"].to_numpy()
    wells = fit.wells[["plate", "well", "treatment", "cells", "observed"]].copy()
    counts, shape = wells["cells"].to_numpy(), fit.wells["shape"].to_numpy()
    log_mean, log_shape = (by_quantity(fit.draws_of(name)) for name in ("log_mu", "log_kappa"))
    family, (floor, ceiling) = FAMILIES[fit.family], inner_range(fit)

    predicted = []
    for block in blocks(len(wells), 1024):
        kappa = family.of_mean(np.exp(log_shape[block], dtype=np.float64), counts[block, None])
        predicted.append(pd.DataFrame(summarise(family.draw(log_mean[block], kappa, generator))))
    wells[["predicted", "lower", "upper"]] = pd.concat(predicted)[["mean", "lower", "upper"]].to_numpy()
    observed = family.level(np.clip(wells["observed"].to_numpy(), floor, ceiling))
    _, error = family.error(WellEstimates(counts, observed, shape, counts), shape)
    wells["outlier_z"] = _outlier_scores(fit, observed, error)
    wells["outlier_padj"] = benjamini_hochberg(2 * ndtr(-np.abs(wells["outlier_z"].to_numpy())))

    quantile = family.cdf(np.clip(speed, floor, ceiling), log_mean.mean(axis=1, dtype=np.float64)[well], shape[well])
    # Kolmogorov's distance. A cell at an end of the range, such as a stationary one, may lie anywhere beyond the rest.
    least, most = np.where(speed < floor, 0, quantile), np.where(speed > ceiling, 1, quantile)
    order = np.argsort(3.0 * well + least + most)
    starts = np.cumsum(counts) - counts
    step = 1 / counts[well[order]]
    below = (np.arange(well.size) - starts[well[order]]) * step
    gaps = np.maximum(below + step - most[order], least[order] - below)
    wells["shape_padj"] = benjamini_hochberg(kolmogorov(np.maximum.reduceat(gaps, starts) * np.sqrt(counts)))

    wells["pareto_k"] = np.nan
    if log_mean.shape[1] >= FEWEST_DRAWS:
        extremes = np.column_stack([end.reduceat(speed[order], starts) for end in (np.minimum, np.maximum)])
        _, pareto_k = left_out(fit, np.repeat(np.arange(len(wells)), 2), extremes.ravel(), threads).T
        wells["pareto_k"] = pareto_k.reshape(-1, 2).max(axis=1)
    # Among thousands of sound cells, the most extreme has a k near 0.7, so that alone is no fault.
    is_rare = 2 * well.size * np.minimum.reduceat(np.minimum(quantile, 1 - quantile)[order], starts) < SIGNIFICANCE
    is_swayed = wells["pareto_k"] > np.where(is_rare, HIGH_PARETO_K, GROSS_PARETO_K)
    problems = pd.DataFrame(
        {
            "mean far from the other wells": wells["outlier_padj"] < SIGNIFICANCE,
            SHAPE_PROBLEMS[fit.family]: wells["shape_padj"] < SIGNIFICANCE,
            "one cell sways the estimate": is_swayed & (counts > 1),
        }
    )
    wells["problem"] = ["; ".join(problems.columns.to_numpy()[found]) for found in problems.to_numpy()]

    shown = thin(well.size, MOST_REPLICATED_CELLS)
    replicated = np.empty((QUANTILES.size, REPLICATES))
    for replicate, draw in enumerate(generator.integers(log_mean.shape[1], size=REPLICATES)):
        shapes = np.exp(log_shape[:, draw], dtype=np.float64)
        speeds = family.draw(log_mean[well[shown], draw], shapes[well[shown]], generator)
        replicated[:, replicate] = np.quantile(np.sort(speeds), QUANTILES)
    band = pd.DataFrame(summarise(replicated)).drop(columns="sd").rename(columns={"mean": "predicted"})
    quantiles = pd.DataFrame({"quantile": QUANTILES, "observed": np.quantile(speed[shown], QUANTILES)}).join(band)
    places, patterns = positions.examine(fit, observed, error)
    return Check(wells.join(places), fit.cells.assign(quantile=quantile), quantiles, patterns, fit.link).warned()


def _outlier_scores(fit: Fit, observed: np.ndarray, error: np.ndarray) -> np.ndarray:
    """Each well's log mean against its group's, as the other wells alone would estimate it."""
    group = np.repeat(np.arange(len(fit.plate_effects)), fit.plate_effects["wells"])
    plate = pd.Index(fit.plate_names()).get_indexer(fit.plate_effects["plate"])
    level = fit.draws_of("delta_tp") + fit.draws_of("alpha_p")[:, :: fit.stride].astype(np.float32)[..., plate]
    centre, uncertainty = level.mean(axis=(0, 1), dtype=np.float64)[group], level.var(axis=(0, 1))[group]
    if "sigma_tech" not in set(fit.parameters["parameter"]):  # No well has another to be compared with.
        return np.full(observed.size, np.nan)
    noise = np.mean(fit.draws_of("sigma_tech") ** 2) + error
    # For normal laws, the left-out residual over its sd is the plain residual over sqrt(noise - uncertainty).
    return (observed - centre) / np.sqrt(np.maximum(noise - uncertainty, 0.1 * noise))


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Result, kind="migration.Loo"):
    #: A row a cell, as `fit.cells`: plate, well, v, elpd, pareto_k.
    cells: pd.DataFrame
    elpd: float
    elpd_se: float

    def headline(self) -> str:
        return f"Leave-one-out log density {self.elpd:,.1f} (se {self.elpd_se:,.1f})."

    def judge(self) -> Iterator[Finding]:
        high = int((self.cells["pareto_k"] > HIGH_PARETO_K).sum())
        remedy = " Check their tracks, and that `draws` was not set low." if high else ""
        message = f"Cells that alone sway their well's fit: {high:,} (pareto_k above {HIGH_PARETO_K}).{remedy}"
        yield Finding.of("Pareto k", not high, message)


def loo(fit: Fit, *, threads: int | None = None, progress: Progress | None = None) -> Loo:
    """Each cell's log predictive density when left out, and its Pareto k; above 0.7 it sways its well's fit.

    Past 50,000 cells, those with a k under 0.5 are interpolated between others of their well.
    """
    well, speed = fit.cells["well"].to_numpy(), fit.cells["v"].to_numpy()
    elpd, pareto_k = left_out(fit, well, speed, threads, progress).T
    labels = {name: pd.Categorical(fit.wells[name])[well] for name in ("plate", "well")}
    cells = pd.DataFrame({**labels, "v": speed, "elpd": elpd, "pareto_k": pareto_k}, index=fit.cells.index)
    return Loo(cells, float(elpd.sum()), float(elpd.std() * math.sqrt(elpd.size))).warned()
