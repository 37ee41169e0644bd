"""Fit the hierarchical model to a table of cells."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from wellpowered.core.errors import WellpoweredError, check_choice, check_count, check_number
from wellpowered.core.random import Seed
from wellpowered.core.threads import Progress, serial_blas
from wellpowered.data.tables import TableLike
from wellpowered.migration.posterior import tables
from wellpowered.migration.posterior.summaries import Interval, by_quantity
from wellpowered.migration.priors import Model, PriorsLike, is_calibrated, resolve_priors
from wellpowered.migration.repeats.driver import infer
from wellpowered.migration.repeats.effects import against_control
from wellpowered.migration.repeats.families import FAMILIES, FamilyName
from wellpowered.migration.result import Fit
from wellpowered.migration.sampler.driver import sample
from wellpowered.migration.sampler.schedule import Schedule
from wellpowered.migration.sampler.wells import sum_wells
from wellpowered.migration.screen import read_screen
from wellpowered.migration.table.columns import name_and_unit
from wellpowered.migration.table.treatments import Treatment, factor_codes, factorial_terms
from wellpowered.stats.multitest import benjamini_hochberg


@serial_blas()
def fit(
    speeds: TableLike,
    control: Treatment | None = None,
    *,
    treatment: str | Sequence[str] | None = None,
    family: FamilyName | Literal["auto"] = "auto",
    model: Model = "default",
    priors: PriorsLike = None,
    columns: Mapping[str, str] | None = None,
    level: float = 0.95,
    interval: Interval = "equal-tailed",
    chains: int = Schedule.chains,
    warmup: int = Schedule.warmup,
    draws: int | None = None,
    rng: Seed = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Estimate each treatment's effect on cell speed, or on any other quantity measured per cell.

        v_i ~ family(mean mu_w, precision kappa_w)   link(mu_w) ~ N(alpha_p + delta_tp, sigma_tech)
        log kappa_w ~ N(kappa_mu, kappa_sigma)       delta_tp ~ N(delta_t, sigma_bio)

    Parameters
    ----------
    speeds
        A row a cell, with columns for the treatment and the speed, and optionally plate (the independent repeat),
        well, dose and offset. Usual names such as Replicate, Condition and Velocity are understood.
    control
        "compound", "compound|dose", (compound, dose), or {column: level} in a factorial design. Not needed where
        `offset` is 1 for the control.
    treatment
        The column of treatments, or a list of columns for a factorial design, which gives `terms`.
    family
        "gamma" for positive values, "normal" for signed ones, "beta" for those from 0 to 1, or "auto".
    model
        "default", or "cellmig" for pooled effects and no plate-level term for the control.
    priors
        A `Priors`, or a dict of its fields. The default model needs none; with any, it is fully Bayesian.
    columns
        Other names for the columns, such as {"v": "area", "plate": "mouse"}.
    level, interval
        The intervals' probability, and "equal-tailed" or "hdi" (highest density).
    chains, warmup, draws
        `warmup` and `draws` are per chain. By default, draws go on until every parameter has R-hat < 1.01
        and bulk and tail ESS >= 400, up to 32,000 a chain; `converged` says whether they got there.
    """
    calibrated, priors = is_calibrated(priors, model), resolve_priors(priors, model)
    check_number("level", level, 0, 1, strict=True)
    check_choice("interval", interval, get_args(Interval))
    check_choice("family", family, ("auto", *FAMILIES))
    if not calibrated and family not in ("auto", "gamma"):
        raise WellpoweredError(f"Model 'cellmig' and priors are for the gamma family. Leave them out for {family!r}.")
    schedule = Schedule(check_count("chains", chains, high=64), check_count("warmup", warmup, low=20))
    if draws is not None:
        schedule = replace(schedule, draws=check_count("draws", draws, low=10), extend=False)
    screen = read_screen(
        speeds, control, columns, treatment, "gamma" if not calibrated else None if family == "auto" else family
    )
    layout, link = screen.layout, FAMILIES[screen.family].link
    terms, term_contrasts = factorial_terms(screen.factors)
    contrasts = sparse.vstack([against_control(layout.treatments), term_contrasts], format="csr")

    if calibrated:
        factors = factor_codes(screen.factors)
        found = infer(
            layout, screen.wells, FAMILIES[screen.family], factors, contrasts, schedule, rng, threads, progress
        )
        posterior, variation = found.posterior, found.variation
        estimates = tables.from_tests(found.tests, level, link)
    else:
        sums = sum_wells(screen.cell_well, screen.values, layout.plate.size)
        posterior, variation = sample(layout, sums, model, priors, schedule, rng, threads, progress), np.ones(1)
        effect_draws = by_quantity(posterior.draws[..., posterior.names == "delta_t"])
        estimates = tables.from_draws(contrasts @ effect_draws, level, interval)

    effects = tables.effects(screen, estimates)
    wells = tables.wells(screen, posterior, level, interval, threads)
    cells = pd.DataFrame({"well": screen.cell_well.astype(np.int32), "v": screen.values}, index=screen.rows)
    return Fit(
        effects=effects,
        terms=tables.terms(terms, estimates),
        treatments=tables.treatments(screen.treatments, wells, cells, variation),
        factors=screen.factors,
        parameters=tables.parameters(screen, posterior, effects, level, interval, threads),
        plate_effects=tables.plate_effects(screen, posterior, level, interval, threads),
        wells=wells,
        cells=cells,
        parameter_draws=posterior.draws[..., posterior.judged],
        local_draws=posterior.local_draws,
        stride=posterior.stride,
        converged=posterior.converged,
        control=screen.treatments["treatment"][0],
        measure=name_and_unit(screen.columns["v"])[0],
        unit=screen.unit,
        columns=screen.columns,
        family=screen.family,
        model=model,
        calibrated=calibrated,
        priors=replace(priors, alpha_p=(posterior.alpha_mean if link == "log" else None, priors.alpha_p[1])),
        level=level,
        interval=interval,
        notes=tuple(screen.notes),
    ).warned()


def adjust(fits: Sequence[Fit]) -> list[Fit]:
    """The fits of several measures, with each `padj` adjusted across the treatments (or terms) of all of them."""
    if isinstance(fits, Fit) or not fits or not all(isinstance(each, Fit) for each in fits):
        raise WellpoweredError("Give a list of migration fits, one for each measure.")
    if len(fits) == 1:
        return list(fits)

    def together(parts: list[pd.DataFrame]) -> list[pd.DataFrame]:
        padj = benjamini_hochberg(np.concatenate([part["pvalue"].to_numpy(float) for part in parts]))
        pieces = np.split(padj, np.cumsum([len(part) for part in parts])[:-1])
        return [part.assign(padj=piece) for part, piece in zip(parts, pieces, strict=True)]

    effects, terms = together([each.effects for each in fits]), together([each.terms for each in fits])
    note = f"padj is adjusted across {len(fits)} measures."
    return [
        replace(each, effects=effects[index], terms=terms[index], notes=(*each.notes, note))
        for index, each in enumerate(fits)
    ]
