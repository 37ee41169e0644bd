"""Dose-response curves against a known truth, and against drc (which `Rscript` must have)."""

import subprocess
from io import StringIO

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Agreement
from verification._levels import coverages, false_rates
from verification._plates import dosed
from wellpowered.core.checks import quiet
from wellpowered.migration.posterior.dose_response import dosings, series_of
from wellpowered.migration.posterior.levels import repeat_levels, treatment_levels

REPLICATES = 200
CURVES = {
    "5 doses, 3 repeats": {},
    "4 doses, steep and rising, noisy": {"doses": (0.1, 0.3, 1, 3), "top": 2.0, "hill": 2.5, "sigma": 0.15},
    "8 doses, shallow, 6 repeats": {"doses": 0.003 * 3.0 ** np.arange(8), "hill": 0.7, "plates": 6, "top": 0.2},
    "EC50 near the highest dose": {"ec50": 3.0, "top": 0.3},
    "potency differs 1.5-fold between repeats": {"potency": 0.4},
    "normal family": {"family": "normal", "top": -0.5},
    "beta family": {"family": "beta", "top": 0.4},
}
NULLS = {"5 doses, 3 repeats": {}, "2 doses, 2 repeats": {"doses": (1, 10), "plates": 2, "sigma": 0.2}}
# Both sides are logged (bcVal), and the slope has our bounds.
DRC = """
suppressMessages(library(drc))
for (rows in split(table <- read.csv(file("stdin")), table$name)) {
  fit <- drm(v ~ dose, data = rows, fct = LL.4(), bcVal = 0, lowerl = c(0.5, 1e-3, 1e-3, 1e-4),
             upperl = c(5, 1e3, 1e3, 1e4), control = drmc(relTol = 1e-12))
  cat(rows$name[1], coef(fit)[4], log(coef(fit)[2] / coef(fit)[3]), "\\n")
}
"""


def studies(seed, replicates, **design):
    for rng in np.random.default_rng(seed).spawn(replicates):
        family = design.get("family", "gamma")
        yield wp.migration.fit(dosed(rng, **design), "DMSO", family=family, chains=2, draws=500, rng=rng, threads=1)


def truth():
    for seed, (name, design) in enumerate(CURVES.items()):
        table = pd.concat(map(wp.migration.dose_response, studies(seed, REPLICATES, **design)))
        ec50, top = design.get("ec50", 0.3), design.get("top", 0.5)
        given = table.dropna(subset="ec50_lower")
        covers = (given["ec50_lower"] <= ec50) & (ec50 <= given["ec50_upper"])
        is_ok = given["status"] == "ok"
        for what, held in ((name, covers), (f"{name}; where the status is ok", covers[is_ok])):
            yield coverages(f"EC50 coverage: {what}", f"{held.mean():.1%} of {len(held)}", held.mean(), len(held), 0.9)
        if design.get("family") != "beta":  # There the true log odds ratio depends on each study's baseline.
            emax = 0.6 * (top - 1) if "family" in design else np.log(top)
            share = ((given["emax_lower"] <= emax) & (emax <= given["emax_upper"])).mean()
            yield coverages(f"Emax coverage: {name}", f"{share:.1%}", share, len(given))


def trends():
    for seed, (name, design) in enumerate(NULLS.items(), 100):
        fits = studies(seed, 3 * REPLICATES, top=1.0, **design)
        share = np.mean([series_of(fit, next(dosings(fit)), treatment_levels(fit)).trend() < 0.05 for fit in fits])
        yield false_rates(f"False trends at 5%: {name}", f"{share:.1%} of {3 * REPLICATES}", share, 3 * REPLICATES)


def for_drc(fit, dosing):
    """The repeats' means over their plates' levels, since drc has no term for plates."""
    repeats, levels = repeat_levels(fit), pd.Series(treatment_levels(fit), fit.treatments["treatment"])
    plate = (repeats["level"] - repeats["treatment"].map(levels)).groupby(repeats["plate"]).transform("mean")
    doses = pd.Series([0, *dosing.doses], levels.index[[dosing.baseline, *dosing.rows]])
    return pd.DataFrame({"dose": repeats["treatment"].map(doses), "v": np.exp(repeats["level"] - plate)}).dropna()


def agreement():
    screen = wp.io.read_speeds(SHARED / "data/migration/screen.csv")
    fits = {"screen": wp.migration.fit(screen, rng=1, threads=1)}
    for number, rng in enumerate(np.random.default_rng(7).spawn(30)):
        fits[str(number)] = wp.migration.fit(dosed(rng), "DMSO", rng=rng, threads=1)
    ours, tables = {}, {}
    for study, fit in fits.items():
        for dosing in dosings(fit):
            series = series_of(fit, dosing, treatment_levels(fit))
            if dosing.doses.size > 2 and series.trend() < 0.05:
                name = f"{study}:{dosing.compound}"
                ours[name], tables[name] = series.curve(0.95), for_drc(fit, dosing)
    text = pd.concat(tables, names=["name"]).reset_index("name").to_csv(index=False)
    answer = subprocess.run(["Rscript", "-e", DRC], input=text, capture_output=True, text=True, check=True).stdout
    theirs = pd.read_csv(StringIO(answer), sep=r"\s+", names=["ec50", "emax"], index_col=0)
    gaps = (np.log(pd.Series({name: each.ec50 for name, each in ours.items()}) / theirs["ec50"])).abs()
    simulated = gaps[~gaps.index.str.startswith("screen")]
    measured = f"median {simulated.median():.1%}, 90th percentile {simulated.quantile(0.9):.1%}"
    yield Agreement(
        f"EC50 against drc, {len(simulated)} studies", measured, "median within 5%", simulated.median() < 0.05
    )
    for name in gaps.index.difference(simulated.index):
        curve, (ec50, emax) = ours[name], theirs.loc[name]
        measured = f"EC50 {curve.ec50:.3g} against {ec50:.3g}; Emax {curve.emax:.2f} against {emax:.2f}"
        yield Agreement(f"Best curve against drc, {name}", measured, "EC50 within 20%", gaps[name] < np.log(1.2))


def run():
    with quiet():
        yield from agreement()
        yield from truth()
        yield from trends()
