"""The default model on real data. It needs Rscript with glmmTMB.

The plates of screen.csv are dealt into two halves in every way, and each treatment that is on both is compared. On
chemotaxis.csv.gz, glmmTMB fits the single cells with random terms for the day, its line, stimulus and treatment,
and the field. Its beta law gets a precision for each treatment, since one for all would shrink the effects.
Where the two lines swap names on some days, no line or interaction has an effect, and the lines swing from day to day
by their real difference. One stimulus has a day to itself, so that this swing does not cancel in its interaction.
Where the stimuli of each day swap names instead, no two of them differ within a line."""

import subprocess
import tempfile
from itertools import combinations, cycle
from pathlib import Path

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Agreement, Mark
from verification._levels import false_rates
from wellpowered.core.checks import quiet
from wellpowered.migration.repeats.driver import prepare
from wellpowered.migration.repeats.families import FAMILIES, WellEstimates
from wellpowered.migration.repeats.pairs import pair_tests
from wellpowered.migration.sampler.wells import Layout
from wellpowered.migration.table.treatments import factorial_terms

MEASURES = {"mean_velocity": "gamma", "mean_CI": "normal", "tortuosity": "beta"}
FACTORS = np.array(np.divmod(np.arange(8), 4))
SCRIPT = """
setwd(commandArgs(TRUE)[1]); cells <- read.csv("cells.csv")
cells$stimulus <- relevel(factor(cells$stimulus), "fMLP"); cells$tortuosity <- pmax(cells$tortuosity, 1e-4)
families <- list(mean_velocity = Gamma("log"), mean_CI = gaussian(), tortuosity = glmmTMB::beta_family())
for (name in names(families)) {
  model <- paste(name, "~ cell_line * stimulus + (1|day) + (1|day:cell_line) + (1|day:stimulus) +",
    "(1|day:cell_line:stimulus) + (1|well)")
  fit <- glmmTMB::glmmTMB(as.formula(model), cells, families[[name]], REML = TRUE,
    dispformula = if (name == "tortuosity") ~ cell_line * stimulus else ~ 1)
  write.csv(summary(fit)$coefficients$cond[-1, 1:2], paste0(name, ".csv"))
}
"""


@quiet()
def halves():
    speeds = wp.io.read_speeds(SHARED / "data/migration/screen.csv")
    first, *others = speeds["plate"].unique()
    apart = []
    for partners in combinations(others, 3):
        chosen = speeds["plate"].isin([first, *partners])
        one, two = (wp.migration.fit(speeds[rows], rng=1, threads=1).effects for rows in (chosen, ~chosen))
        both = one.merge(two, on="treatment")
        apart += list((both["mean_x"] - both["mean_y"]).abs() > 1.96 * np.hypot(both["sd_x"], both["sd_y"]))
    share = np.mean(apart)
    what = f"screen.csv: effects from halves of the plates that differ by over 1.96 sd, of {len(apart)}"
    return Mark(what, f"{share:.1%}", "5%; fails under 3.3% or over 6.7%", abs(share - 0.05) <= 0.017)


def chemotaxis():
    cells = pd.read_csv(SHARED / "data/migration/chemotaxis.csv.gz")
    return cells.assign(well=cells.groupby(["day", "slide", "position", "cell_line", "stimulus"]).ngroup())


def relabelled(relabel, runs, rng):
    """The groups of chemotaxis under each measure, again and again. `relabel` gives the wells' lines and stimuli."""
    cells = chemotaxis()
    wells = cells.groupby("well").first()
    day, line = (wells[name].factorize(sort=True)[0] for name in ("day", "cell_line"))
    stimulus = pd.Index(["fMLP", "C5aHigh", "C5aLow", "PBS"]).get_indexer(wells["stimulus"])
    for name, family in MEASURES.items():
        estimates = FAMILIES[family].estimate(cells["well"].to_numpy(), cells[name].to_numpy(), len(wells))
        for _ in range(runs):
            treatment = np.ravel_multi_index(relabel(day, line, stimulus, rng), (2, 4))
            order = np.lexsort([day, treatment])
            ordered = WellEstimates(*(each[order] for each in estimates))
            yield prepare(Layout(day[order], treatment[order]), ordered, FAMILIES[family], FACTORS)[1]


def swap_lines(day, line, stimulus, rng):
    return line ^ rng.integers(2, size=day.max() + 1)[day], stimulus


def swap_stimuli(day, line, stimulus, rng):
    """Among those of each day, and alike in both lines."""
    names = np.tile(np.arange(4), (day.max() + 1, 1))
    for each, row in enumerate(names):
        present = np.unique(stimulus[day == each])
        row[present] = rng.permutation(present)
    return line, names[day, stimulus]


def swapped_lines():
    """Swapping all days changes only signs, so the first nine give every case, with no error from sampling them."""
    rng, patterns = np.random.default_rng(14), cycle(range(2**9))

    def next_swap(day, line, stimulus, _):
        return line ^ (next(patterns) >> day & 1), stimulus

    terms, contrasts = factorial_terms(pd.DataFrame(FACTORS.T, columns=["line", "stimulus"]))
    called = [
        comparison.sample(contrasts, 20, 300, [rng], keep_nodes=False)[0].pvalue < 0.05
        for comparison in relabelled(next_swap, 2**9, rng)
    ]
    rates = np.mean(called, axis=0)[terms["term"] != "stimulus"]
    return false_rates(
        f"chemotaxis, lines swapped in every way: p < 0.05 for the line and 3 interactions, {len(called):,} runs",
        ", ".join(f"{rate:.1%}" for rate in rates),
        rates,
        len(called),
    )


def swapped_pairs(runs=150):
    """Pairs without the control that the swaps leave with no difference."""
    rng, (earlier, later) = np.random.default_rng(15), np.triu_indices(8, 1)
    line, stimulus = FACTORS
    across_lines = stimulus[earlier] == stimulus[later]
    within_line = (line[earlier] == line[later]) & (stimulus[later] < 3)  # PBS has its day to itself.
    for what, relabel, is_null in (("lines", swap_lines, across_lines), ("stimuli", swap_stimuli, within_line)):
        pvalues = np.array([pair_tests(each, np.arange(8), 1).pvalue for each in relabelled(relabel, runs, rng)])
        rates = (pvalues < 0.05).mean(axis=0)[is_null & (earlier > 0)]
        yield false_rates(
            f"chemotaxis, {what} swapped on random days: intervals of pairs that exclude 0, {len(pvalues)} runs",
            ", ".join(f"{rate:.1%}" for rate in rates),
            rates,
            len(pvalues),
        )


def against_glmmtmb():
    cells = chemotaxis()
    with tempfile.TemporaryDirectory() as folder:
        cells.to_csv(Path(folder, "cells.csv"))
        subprocess.run(["Rscript", "-e", SCRIPT, folder], check=True, capture_output=True)
        peers = {name: pd.read_csv(Path(folder, f"{name}.csv"), index_col=0) for name in MEASURES}
    control = {"cell_line": "CTL", "stimulus": "fMLP"}
    for name, peer in peers.items():
        fit = wp.migration.fit(cells, control, treatment=list(control), columns={"v": name}, rng=1, threads=1)
        ours = fit.terms.set_index("level").loc[peer.index.str.replace("cell_line|stimulus", "", regex=True)]
        estimate, error = peer.to_numpy().T
        distance, ratio = np.max(np.abs(ours["mean"] - estimate) / error), ours["se"] / error
        yield Agreement(
            f"chemotaxis, {name} as {fit.family}: agreement of {len(ours)} terms with glmmTMB",
            f"within {distance:.2f} se; se {ratio.min():.2f} to {ratio.max():.2f} times its",
            "within 1 se; 0.67 to 1.5 times",
            fit.family == MEASURES[name] and distance < 1 and ratio.between(2 / 3, 1.5).all(),
        )


def run():
    yield halves()
    yield swapped_lines()
    yield from swapped_pairs()
    yield from against_glmmtmb()
