"""Coverage of the cells' 90% intervals under the model, after aligning each fit with its truth."""

import numpy as np

import wellpowered as wp
from verification import Mark
from wellpowered.core.random import spawn

DESIGNS = {
    "300 cells, 20 features, sigma = amplitude": {"cells": 300, "features": 20},
    "300 cells, 20 features, sigma = amplitude / 3": {"cells": 300, "features": 20, "noise": 1 / 3},
    "900 cells, 5 features, sigma = amplitude / 2": {"cells": 900, "features": 5, "noise": 0.5},
    "500 cells, 50 features, varying size, 10% missing": {"cells": 500, "features": 50, "size_sd": 1, "missing": 0.1},
}


def run():
    for seed, (name, design) in enumerate(DESIGNS.items()):
        simulations = (wp.cycle.simulate(**design, rng=rng) for rng in spawn(seed, 60))
        covered = np.mean([wp.cycle.score(wp.cycle.fit(each.data, starts=2), each)["coverage"] for each in simulations])
        yield Mark(f"90% intervals, 60 runs of {name}", f"{covered:.1%}", "87% to 93%", 0.87 <= covered <= 0.93)
