"""The mean over genes of the dispersions that `wp.counts.fit` and `counts check` report, against the truth.

Each table has 20,000 negative binomial genes of one mean, in samples of unequal depth. A figure is the mean estimate
over the truth, at each mean count in turn.

The corrections for crossed factors and for large dispersions are derived, with no fitted constant. They were sought
because the rows of 2 replicates and 4 pairs missed, and one of two forms was chosen on simulations of other seeds."""

import numpy as np

import wellpowered as wp
from verification import Mark

GENES = 20_000
MEANS = (5, 20, 500)
DESIGNS = {
    **{f"{size} replicates": ("~ 1", {"groups": 1, "per_group": size}) for size in (2, 3, 5, 10)},
    **{f"{size} v {size}": ("~ group", {"per_group": size}) for size in (2, 3)},
    "4 v 4 in two batches": ("~ batch + group", {"per_group": 4, "batches": 2, "batch_dispersion": 0}),
    "4 pairs": ("~ pair + group", {"per_group": 4, "paired": True}),
}


def mean_estimate(design, layout, mean, dispersion):
    sim = wp.counts.simulate(genes=GENES, mean=mean, dispersion=dispersion, rng=1, **layout)
    return wp.counts.fit(sim.data, sim.samples, design, threads=1).genes["dispersion"].mean()


def run():
    for dispersion in (0.1, 0.5):
        for name, (design, layout) in DESIGNS.items():
            ratios = np.array([mean_estimate(design, layout, mean, dispersion) for mean in MEANS]) / dispersion
            what = f"Dispersion {dispersion}, {name}, means of {', '.join(map(str, MEANS))}"
            yield Mark(
                what, ", ".join(f"{ratio:.2f}" for ratio in ratios), "0.9 to 1.1", np.abs(ratios - 1).max() <= 0.1
            )
