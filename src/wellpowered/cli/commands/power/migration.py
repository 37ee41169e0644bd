"""wellpowered power migration."""

from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

import wellpowered as wp
from wellpowered.cli.commands.migration import Model, Prior, parse_control, parse_priors
from wellpowered.cli.commands.power.inputs import fitted, listed, saved
from wellpowered.cli.commands.study import StudyOptions, conduct
from wellpowered.cli.options import DEFAULT_SEED, Output, Seed, about, assignments, split
from wellpowered.cli.run import Run

Preset = Literal["drug-screen", "chemotaxis-speed", "chemotaxis-index", "chemotaxis-tortuosity"]


def migration(
    *,
    plates: Annotated[
        str | None, about("Numbers of plates, such as 3,6,9. Default: 3, or a range in a search.")
    ] = None,
    wells: Annotated[
        str | None, about("Wells per treatment on each plate. Default: 3, or a range in a search.")
    ] = None,
    cells: Annotated[str | None, about("Cells per well. Default: 40, or a range in a search.")] = None,
    control_wells: Annotated[str | None, about("Wells of the control on each plate. Default: as --wells.")] = None,
    effects: Annotated[
        str | None,
        Parameter(
            help="The treatments' natural log fold changes (differences for the normal family, log odds ratios for"
            " the beta), such as --effects=-0.3,0.2. A search aims at the smallest.",
            allow_leading_hyphen=True,
        ),
    ] = None,
    interaction: Annotated[
        float | None,
        Parameter(
            help="Plan two lines by a drug: how much the drug's effect differs in the second line. --effects are then"
            " the line's and each drug's.",
            allow_leading_hyphen=True,
        ),
    ] = None,
    nulls: Annotated[int, about("Further treatments that have no effect.")] = 0,
    sigma_bio: Annotated[
        str | None, about("The sd of an effect between plates. Default: the pilot's or the preset's.")
    ] = None,
    sigma_tech: Annotated[str | None, about("The sd between wells. Default: the pilot's or the preset's.")] = None,
    kappa: Annotated[str | None, about("The precision of cells: the gamma shape, 1 / variance, or a + b.")] = None,
    family: Annotated[
        Literal["gamma", "normal", "beta"] | None, about("Default: the pilot's or the preset's, else gamma.")
    ] = None,
    preset: Annotated[
        Preset | None, about("Variation measured on public data, for want of a pilot. Default: the family's first.")
    ] = None,
    model: Model = "default",
    prior: Prior = (),
    level: Annotated[float, about("The probability of the intervals.")] = 0.95,
    pilot: Annotated[Path | None, about("A saved fit (fit.wp) or a table of speeds.")] = None,
    control: Annotated[tuple[str, ...], about("The control of a pilot table, as for migration fit.")] = (),
    treatment: Annotated[tuple[str, ...], about("The column of treatments of a pilot table. Repeat for more.")] = (),
    column: Annotated[tuple[str, ...], about("ROLE=NAME where a column of a pilot table has another name.")] = (),
    pilot_effects: Annotated[
        bool | None, about("Keep the pilot's treatments beside --effects. Default: if it has several.")
    ] = None,
    study: StudyOptions = StudyOptions(),  # noqa: B008
    seed: Seed = DEFAULT_SEED,
    output: Output,
) -> None:
    """Power of a migration screen. The units to price in a search are plate, well and cell."""
    with Run("power migration", locals()) as run:
        priors, source = parse_priors(prior), saved(run, pilot)
        if pilot is not None and source is None:
            columns = assignments(column, "--column")
            table = wp.io.read_speeds(pilot, columns)
            fit = partial(wp.migration.fit, table, parse_control(control, treatment), treatment=treatment or None)
            fit = partial(fit, family=family or "auto", model=model, priors=priors, columns=columns, rng=seed)
            source = fitted(run, pilot, fit)
        lists = listed(int, plates=plates, wells=wells, cells=cells, control_wells=control_wells)
        lists |= listed(float, sigma_bio=sigma_bio, sigma_tech=sigma_tech, kappa=kappa)
        screen = partial(wp.migration.Experiment, effects=split(effects, "--effects", float), nulls=nulls)
        screen = partial(screen, interaction=interaction, family=family, preset=preset)
        build = partial(screen, model=model, priors=priors, level=level, pilot=source, pilot_effects=pilot_effects)
        conduct(run, build, lists, study, seed, replicates=1000)
