"""Run an experiment over a grid of designs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from wellpowered.core.errors import check_count, check_number, plural
from wellpowered.core.random import Seed
from wellpowered.core.results import Result
from wellpowered.core.threads import Progress
from wellpowered.power.experiment import Experiment
from wellpowered.power.loop import Checkpoint, Loop

FIRST_ROUND = 50


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result, kind="power.Study"):
    #: A row a design and effect: each measure, its Monte Carlo error (`_se`), and counts of replicates.
    summary: pd.DataFrame
    #: The long table: a row a design, replicate and effect, with `status` and any `error`.
    replicates: pd.DataFrame
    varied: list[str]
    #: The settings that all designs share.
    settings: dict[str, Any]

    @property
    def measures(self) -> list[str]:
        return [name for name in self.summary if f"{name}_se" in self.summary]

    @property
    def labels(self) -> list[str]:
        """The columns that tell the rows of one design apart."""
        columns = list(self.summary)
        return [
            name
            for name in columns[1 : columns.index([*self.measures, "replicates"][0])]
            if name not in (*self.varied, *self.settings)
        ]

    def headline(self) -> str:
        designs = self.summary.drop_duplicates("design")
        return (
            f"{plural(designs['replicates'].sum(), 'simulated experiment')} over {plural(len(designs), 'design')}; "
            f"{designs['failed'].sum():,} failed and {designs['unconverged'].sum():,} did not converge."
        )

    def preview(self) -> pd.DataFrame:
        measured = [name for name in self.measures if self.summary[name].notna().any() and name != "true_positive_rate"]
        return self.summary[
            [*self.varied, *self.labels, *measured[:1], *(f"{name}_se" for name in measured[:1]), *measured[1:4]]
        ]


def run(
    experiment: Experiment,
    vary: Mapping[str, Sequence[Any]] | None = None,
    replicates: int = 1000,
    *,
    mc_error: float | None = None,
    rng: Seed = None,
    threads: int | None = None,
    executor: Any = None,
    checkpoint: Checkpoint | None = None,
    progress: Progress | None = None,
) -> Study:
    """Simulate, fit and score `replicates` times for every combination of the settings in `vary`.

    Parameters
    ----------
    mc_error
        Stop each design once the Monte Carlo error of its power (or else its first measure) is this small.
        `replicates` is then the most to run.
    executor
        "threads", "processes", a `concurrent.futures.Executor` or a Dask client. By default short work runs
        on threads and long work on processes. One seed gives the same tables on any of them.
    checkpoint
        `wp.io.Checkpoint(path)` saves replicates as they finish, and resumes from them.
    """
    most = check_count("replicates", replicates)
    if mc_error is not None:
        check_number("mc_error", mc_error, 0, strict=True)
    with Loop(experiment, vary, rng, executor, threads, checkpoint, progress) as loop:
        wanted = dict.fromkeys(loop.designs, range(most if mc_error is None else min(FIRST_ROUND, most)))
        while True:
            loop.fill(wanted)
            study = study_of(loop, wanted)
            if mc_error is None:
                return study
            needed = dict(zip(wanted, _replicates_needed(study, mc_error), strict=True))
            grown = {design: range(max(len(wanted[design]), min(needed[design], most))) for design in wanted}
            if grown == wanted:
                short = sum(count > most for count in needed.values())
                note = (
                    f"{plural(short, 'design')} did not reach a Monte Carlo error of {mc_error:g} in {most:,}"
                    " replicates."
                )
                return study_of(loop, wanted, [note] if short else [])
            wanted = grown


def study_of(loop: Loop, wanted: Mapping[str, range], notes: Sequence[str] = ()) -> Study:
    summary, table = loop.tables(wanted)
    errors = table["error"][table["status"] == "failed"].value_counts().head(3)
    failures = [
        f"{plural(count, 'replicate')} failed, and left out of the rates: {error}" for error, count in errors.items()
    ]
    assumed = getattr(loop.experiment, "notes", ())
    return Study(summary, table, loop.varied, loop.fixed_settings(), notes=(*assumed, *failures, *notes))


def _replicates_needed(study: Study, mc_error: float) -> list[int]:
    summary = study.summary
    usable = [name for name in study.measures if summary[name].notna().any()]
    if not usable:
        return [0] * summary["design"].nunique()
    # A rate that has been 0 or 1 so far has no spread, but is known only to about 1 / replicates.
    error = summary[f"{'power' if 'power' in usable else usable[0]}_se"].clip(lower=1 / summary["replicates"])
    ratio = (error / mc_error).groupby(summary["design"]).max().fillna(0)
    counts = summary.groupby("design")["replicates"].first()
    return [
        math.ceil(count * min(each**2, 4)) + 10 if each > 1 else count
        for each, count in zip(ratio, counts, strict=True)
    ]
