"""wellpowered power: a command an experiment. Settings take lists with commas, and every combination is run."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

import wellpowered as wp
from wellpowered.cli.migration import Model, Prior, parse_priors
from wellpowered.cli.options import DEFAULT_SEED, Output, Seed, Step, assignments, split
from wellpowered.cli.run import Run
from wellpowered.cli.study import StudyOptions, conduct

app = App(name="power", help="Plan an experiment: power over designs, or the cheapest design that will work.")

DEMO = (
    Step(
        "power-migration",
        "Power of a migration screen",
        "power migration --plates 3,6,9 --effects=-0.3,-0.15 --replicates 200",
    ),
    Step(
        "plan-migration",
        "The cheapest screen with 80% power",
        "power migration --effects=-0.2,0.3 --target-power 0.8 --replicates 300",
    ),
)


@app.command
def migration(
    *,
    plates: str | None = None,
    wells: str | None = None,
    cells: str | None = None,
    control_wells: str | None = None,
    effects: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    nulls: int = 0,
    sigma_bio: str | None = None,
    sigma_tech: str | None = None,
    model: Model = "default",
    prior: Prior = (),
    level: float = 0.95,
    pilot: Path | None = None,
    control: str | None = None,
    column: tuple[str, ...] = (),
    pilot_effects: bool = True,
    study: StudyOptions = StudyOptions(),  # noqa: B008
    seed: Seed = DEFAULT_SEED,
    output: Output,
) -> None:
    """Power of a migration screen. The units to price in a search are plate, well and cell.

    Parameters
    ----------
    plates
        Numbers of plates, such as 3,6,9. Default: 3, or a range in a search.
    wells
        Wells per treatment on each plate. Default: 3, or a range in a search.
    cells
        Cells per well. Default: 40, or a range in a search.
    control_wells
        Wells of the control on each plate. Default: as --wells.
    effects
        The treatments' natural log fold changes, such as --effects=-0.3,0.2. A search aims at the smallest.
    nulls
        Further treatments that have no effect.
    sigma_bio
        The sd of an effect between plates. Default: from the pilot, else 0.1.
    sigma_tech
        The sd between wells. Default: from the pilot, else 0.05.
    level
        The probability of the intervals.
    pilot
        A saved fit (fit.wp) or a table of speeds.
    control
        The control of a pilot table.
    column
        ROLE=NAME where a column of a pilot table has another name.
    pilot_effects
        Keep the pilot's treatments beside --effects.
    """
    with Run("power migration", locals()) as run:
        priors, source = parse_priors(prior), None
        if pilot is not None and wp.io.is_saved(run.input(pilot)):
            source = wp.load(pilot)
        elif pilot is not None:
            columns = assignments(column, "--column")
            table = wp.io.read_speeds(pilot, columns)
            with run.blame(pilot):
                source = wp.migration.fit(
                    table, control, model=model, priors=priors, columns=columns, rng=seed, threads=run.threads
                )
        lists = {
            **_lists(int, plates=plates, wells=wells, cells=cells, control_wells=control_wells),
            **_lists(float, sigma_bio=sigma_bio, sigma_tech=sigma_tech),
        }
        fixed = {
            "effects": split(effects, "--effects", float),
            "nulls": nulls,
            "model": model,
            "priors": priors,
            "level": level,
        }
        conduct(
            run,
            wp.migration.Experiment,
            lists,
            fixed | {"pilot": source, "pilot_effects": pilot_effects},
            study,
            seed,
            1000,
        )


def _lists(convert: type, **options: str | None) -> dict[str, list[object] | None]:
    return {name: split(text, f"--{name.replace('_', '-')}", convert) for name, text in options.items()}
