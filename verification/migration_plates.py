"""The checks of edge, rows, columns and density: on clean plates, on planted patterns, and on real wells."""

from dataclasses import replace

import numpy as np

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark
from verification._levels import false_rates
from verification._plates import plated
from wellpowered.core.checks import quiet
from wellpowered.migration.posterior.levels import well_levels
from wellpowered.migration.posterior.positions import examine

CLEAN, PLANTED, SHUFFLES = 300, 25, 600
PATTERNS = {"edge": -0.1, "row": 0.15, "column": 0.3, "density": -0.08}


def found(fit):
    _, tests = examine(fit, well_levels(fit), 1 / (fit.wells["cells"] * fit.wells["shape"]).to_numpy())
    return set(tests["pattern"][tests["padj"] < 0.05])


def studies(seed, count, layout, **pattern):
    for rng in np.random.default_rng(seed).spawn(count):
        data = plated(rng, layout, **pattern)
        yield found(wp.migration.fit(data, "T0", chains=2, warmup=50, draws=100, rng=rng, threads=1))


def shuffled():
    """Real wells, whose places are dealt anew among the wells of one treatment on one plate."""
    fit = wp.migration.fit(wp.io.read_speeds(SHARED / "data/migration/screen.csv"), rng=1, threads=1)
    group = fit.wells.groupby(["treatment", "plate"], sort=False).ngroup().to_numpy()
    for rng in np.random.default_rng(2).spawn(SHUFFLES):
        names = fit.wells["well"].to_numpy()[np.argsort(group + rng.random(group.size))]
        yield found(replace(fit, wells=fit.wells.assign(well=names))) - {"density"}


def run():
    with quiet():
        share = np.mean([bool(each) for each in shuffled()])
        yield false_rates("Warnings on screen.csv, places shuffled", f"{share:.1%} of {SHUFFLES}", share, SHUFFLES)
        for seed, layout in enumerate(("columns", "moved", "random"), 3):
            share = np.mean([bool(each) for each in studies(seed, CLEAN, layout)])
            yield false_rates(f"Warnings on clean plates, layout {layout}", f"{share:.1%} of {CLEAN}", share, CLEAN)
        for seed, (name, size) in enumerate(PATTERNS.items(), 10):
            share = np.mean([name in each for each in studies(seed, PLANTED, "moved", plates=6, **{name: size})])
            yield Mark(f"Found: {name} effect of {size}, 6 plates", f"{share:.0%} of {PLANTED}")
