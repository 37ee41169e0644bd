"""wellpowered migration: fit and simulate."""

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import App, Parameter

import wellpowered as wp
from wellpowered.cli.options import DEFAULT_SEED, Output, Seed, Step, assignments, split
from wellpowered.cli.run import Run, say
from wellpowered.core.errors import WellpoweredError

if TYPE_CHECKING:
    import pandas as pd

    from wellpowered.migration.result import Fit

app = App(name="migration", help="Cell migration: speeds from tracks, effects of treatments, simulation.")

Model = Annotated[
    Literal["default", "cellmig"],
    Parameter(help="cellmig pools effects and holds the control fixed on each plate."),
]
Interval = Literal["equal-tailed", "hdi"]
Prior = Annotated[
    tuple[str, ...],
    Parameter(help="NAME=MEAN,SD for alpha_p, delta_t or kappa_mu; NAME=SD for a scale. Repeat for more."),
]
MOST_PAIRED_BY_DEFAULT = 100
DEMO = (
    Step(
        "repeats-data",
        "Three simulated repeats of a control and a drug",
        "migration simulate --plates 3 --wells 1 --effects=-0.4 --sigma-bio 0.05",
    ),
    Step("repeats", "Does the drug slow the cells? A SuperPlot", "migration fit {out}/repeats-data/speeds.csv"),
    Step("migration-data", "A simulated drug screen", "migration simulate --effects=-0.4,-0.2,-0.1,0.1,0.2,0.4"),
    Step(
        "migration",
        "Which treatments of the screen are hits?",
        "migration fit {out}/migration-data/speeds.csv --truth {out}/migration-data/truth.csv",
    ),
)


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Sampling:
    level: Annotated[float, Parameter(help="The probability of the intervals.")] = 0.95
    interval: Annotated[Interval, Parameter(help="hdi gives highest-density intervals.")] = "equal-tailed"
    chains: Annotated[int, Parameter(help="The number of chains.")] = 4
    warmup: Annotated[int, Parameter(help="Warm-up sweeps per chain.")] = 150
    draws: Annotated[int | None, Parameter(help="Draws per chain. Default: until the chains have converged.")] = None


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Design:
    plates: Annotated[int, Parameter(help="The number of plates.")] = 8
    wells: Annotated[int, Parameter(help="Wells per treatment on each plate.")] = 5
    cells: Annotated[int, Parameter(help="Cells per well.")] = 50
    control_wells: Annotated[int | None, Parameter(help="Control wells on each plate. Default: as --wells.")] = None
    treatments: Annotated[int | None, Parameter(help="In place of --effects, how many effects to draw.")] = None


def parse_priors(items: tuple[str, ...]) -> dict[str, float | tuple[float | None, ...] | None] | None:
    numbers = {
        name: split(text, f"--prior {name}", lambda item: float(item) if item else None) or []
        for name, text in assignments(items, "--prior").items()
    }
    return {name: values[0] if len(values) == 1 else tuple(values) for name, values in numbers.items()} or None


def parse_control(items: tuple[str, ...], factors: tuple[str, ...]) -> str | dict[str, str] | None:
    """One name, or a level for each factor: as COLUMN=LEVEL or in the factors' order, apart or with commas between."""
    if len(items) == 1 and len(factors) > 1 and items[0].count(",") == len(factors) - 1:
        items = tuple(items[0].split(","))
    if len(factors) > 1 and items and all("=" in item for item in items):
        return assignments(items, "--control")
    if len(items) <= 1:
        return next(iter(items), None)
    if len(items) != len(factors):
        raise WellpoweredError("Give --control once, or once for each --treatment, as COLUMN=LEVEL.")
    return dict(zip(factors, items, strict=True))


@app.command
def fit(
    speeds: Path,
    /,
    *,
    control: tuple[str, ...] = (),
    treatment: tuple[str, ...] = (),
    measure: tuple[str, ...] = (),
    family: Literal["auto", "gamma", "normal", "beta"] = "auto",
    model: Model = "default",
    column: tuple[str, ...] = (),
    sheet: str | None = None,
    prior: Prior = (),
    sampling: Sampling = Sampling(),
    pairs: bool | None = None,
    loo: Annotated[bool, Parameter(negative=())] = False,
    truth: Path | None = None,
    seed: Seed = DEFAULT_SEED,
    output: Output,
) -> None:
    """Estimate each treatment's effect on cell speed, or on other measures of single cells.

    Parameters
    ----------
    speeds
        A table with a row a cell: its repeat or plate, treatment and speed, and optionally well, dose and offset.
    control
        COMPOUND or "COMPOUND|DOSE"; in a factorial design, COLUMN=LEVEL for each column. Not needed where the offset
        column is 1 for the control.
    treatment
        The column of treatments. Repeat for a factorial design, which also writes terms.csv.
    measure
        The column to analyse. Repeat for more; p-values are then adjusted across all of them.
    family
        gamma for positive values, normal for signed ones, beta for those from 0 to 1.
    column
        ROLE=NAME where a column has another name, such as plate=mouse. Repeat for more.
    sheet
        The sheet with the speeds, in a workbook with several.
    pairs
        Write pairs.csv, which compares all treatments. Default: up to 100 treatments.
    loo
        Write loo.csv, with each cell's leave-one-out density and Pareto k.
    truth
        The truth.csv of a simulation, to plot the estimates against.
    """
    with Run("migration fit", locals()) as run:
        columns = assignments(column, "--column")
        if measure and "v" in columns:
            raise WellpoweredError("Name the measure once: with --measure, or with --column v=NAME.")
        table = wp.io.read_speeds(run.input(speeds), columns, measures=measure, sheet=sheet)
        known = None if truth is None else wp.io.read_migration_truth(run.input(truth))
        fits = []
        for roles in [columns | {"v": name} for name in dict.fromkeys(measure)] or [columns]:
            with run.progress("Sampling") as progress, run.blame(speeds):
                options = {"family": family, "model": model, "priors": parse_priors(prior), **asdict(sampling)}
                fits.append(
                    wp.migration.fit(
                        table,
                        parse_control(control, treatment),
                        treatment=treatment or None,
                        columns=roles,
                        **options,
                        rng=seed,
                        threads=run.threads,
                        progress=progress,
                    )
                )
        tables: dict[str, dict[str, pd.DataFrame]] = {}
        fits = wp.migration.adjust(fits)
        further = {f"report-{number}.html": each for number, each in enumerate(fits[1:], 2)}
        for number, result in enumerate(fits, 1):
            if len(fits) > 1:
                say(f"{result.measure}:")
            suffix = f"-{number}" if number > 1 else ""
            shown = _present(run, result, suffix, further, pairs=pairs, loo=loo, truth=known, seed=seed)
            for name, each in shown.items():
                tables.setdefault(name, {})[result.columns["v"]] = each
        for name, by_measure in tables.items():
            run.table(name, _stacked(by_measure) if len(fits) > 1 else next(iter(by_measure.values())))


def _present(
    run: Run,
    result: "Fit",
    suffix: str,
    further: "dict[str, Fit]",
    *,
    pairs: bool | None,
    loo: bool,
    truth: "pd.DataFrame | None",
    seed: int,
) -> "dict[str, pd.DataFrame]":
    """Print one measure's answer, write its fit and its report, and return its tables by name."""
    checked = wp.migration.check(result, rng=seed, threads=run.threads)
    run.show(result, preview=True)
    tables = {name: getattr(result, name) for name in ("effects", "treatments", "parameters", "plate_effects", "wells")}
    if len(result.terms):
        tables["terms"] = result.terms
        say(result.terms[["term", "level", "mean", "lower", "upper", "pvalue"]].to_string(float_format="{:.4g}".format))
    if result.is_repeated:
        say(wp.migration.sentence(result))
    if wp.migration.has_doses(result):
        curves = tables["dose_response"] = wp.migration.dose_response(result)
        shown = curves[["compound", "ec50", "ec50_lower", "ec50_upper", "dose_unit", "emax", "pvalue", "status"]]
        say(shown.to_string(index=False, max_rows=20, float_format="{:.4g}".format))
    run.show(checked)
    tables["well_checks"] = checked.wells
    if pairs or (pairs is None and len(result.effects) <= MOST_PAIRED_BY_DEFAULT):
        tables["pairs"] = wp.migration.pairs(result, threads=run.threads)
    left_out = None
    if loo:
        with run.progress("Leaving cells out") as progress:
            left_out = wp.migration.loo(result, threads=run.threads, progress=progress)
        run.show(left_out)
        tables["loo"] = left_out.cells.rename_axis("row")
    wp.save(result, run.path(f"fit{suffix}.wp"))
    build = partial(wp.report.migration, result, checked, truth=truth, loo=left_out, rng=seed, threads=run.threads)
    run.report(build if suffix else partial(build, others=further), suffix)
    return tables


def _stacked(by_measure: "dict[str, pd.DataFrame]") -> "pd.DataFrame":
    import pandas as pd

    return pd.concat(by_measure, names=["measure"]).reset_index("measure")


@app.command
def simulate(
    *,
    design: Design = Design(),
    effects: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    sigma_bio: float | None = None,
    sigma_tech: float | None = None,
    family: Literal["gamma", "normal", "beta"] | None = None,
    model: Model = "default",
    prior: Prior = (),
    pilot: Path | None = None,
    seed: Seed = DEFAULT_SEED,
    output: Output,
) -> None:
    """Simulate a screen with a known truth. With --prior, all that is not stated is drawn from the priors.

    Parameters
    ----------
    effects
        Natural log fold changes, such as --effects=-0.4,0.2. A control is added.
    sigma_bio
        The sd of an effect between plates. Default: 0.1, or drawn from the pilot or priors.
    sigma_tech
        The sd between wells. Default: 0.05, or drawn from the pilot or priors.
    family
        The law of single cells. Default: that of the pilot, or gamma.
    pilot
        A saved fit (fit.wp), to draw all that is not stated from.
    """
    with Run("migration simulate", locals()) as run:
        simulation = wp.migration.simulate(
            **asdict(design),
            effects=split(effects, "--effects", float),
            sigma_bio=sigma_bio,
            sigma_tech=sigma_tech,
            family=family,
            model=model,
            priors=parse_priors(prior),
            pilot=None if pilot is None else wp.load(run.input(pilot)),
            rng=seed,
        )
        run.show(simulation)
        run.table("speeds", simulation.data)
        run.table("truth", simulation.truth)
        run.report(lambda: wp.report.migration_simulation(simulation))
