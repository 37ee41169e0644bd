"""Coverage of 95% intervals and false discoveries in simulated screens.

The worked example has 8 plates, 5 wells, 50 cells and effects -0.4, -0.2, -0.1, 0.1, 0.2 and 0.4. The lone hit
is -0.3 among 79 nulls on 3 plates of 3 wells and 40 cells. Both have sigma_bio 0.1 and sigma_tech 0.05."""

import numpy as np

import wellpowered as wp
from verification import Mark
from verification._levels import coverages
from verification.migration_repeats import even_screen
from wellpowered.core.random import spawn
from wellpowered.core.threads import thread_map
from wellpowered.stats.multitest import benjamini_hochberg


def repeat(runs, seed, model, effects, **design):
    """Whether each interval holds its effect, and whether each effect is called: two (run, effect) arrays."""

    def once(rng):
        data = wp.migration.simulate(effects=effects, model=model, rng=rng, **design).data
        table = wp.migration.fit(data, model=model, rng=rng, threads=1).effects
        return (table["lower"] <= effects) & (effects <= table["upper"]), table["padj"] < 0.05

    return np.array(thread_map(once, spawn(seed, runs), None)).transpose(1, 0, 2)


def run():
    yield from lone_hit()
    covered, _ = repeat(1000, 1, "cellmig", [-0.4, -0.2, -0.1, 0.1, 0.2, 0.4], plates=8, wells=5, cells=50)
    low, high = covered.mean(axis=0).min(), covered.mean(axis=0).max()
    measured = f"{covered.mean():.1%} (by effect {low:.1%} to {high:.1%})"
    yield coverages("cellmig model: worked example, 1,000 runs", measured, covered.mean(axis=0), 1000, most=0.975)


def lone_hit():
    runs = np.array([even_screen(3, np.r_[-0.3, np.zeros(79)], 0.1, rng) for rng in spawn(2, 400)])
    covered, called = runs[:, 0], benjamini_hochberg(runs[:, 1]) < 0.05
    hit = covered[:, 0].mean()
    yield coverages("default model: the lone hit, 400 runs", f"{hit:.1%}", hit, 400)
    false_share = called[:, 1:].sum(axis=1) / np.maximum(called.sum(axis=1), 1)
    rate, error = false_share.mean(), false_share.std() / np.sqrt(false_share.size)
    what = "default model: false discovery rate at padj < 0.05 in those runs"
    yield Mark(what, f"{rate:.1%} (se {error:.1%})", "at most 5% + 2 se", rate <= 0.05 + 2 * error)
