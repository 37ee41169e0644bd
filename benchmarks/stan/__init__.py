"""The migration model in Stan, through Debian's r-cran-rstan."""

import json

import numpy as np
import pandas as pd

from benchmarks.harness import CACHE, HERE, rscript, scratch


def prepare(speeds, *, by_cell, iterations=1000):
    """Write the data. Returns a function that runs a chain and gives its CPU seconds and draws."""
    from wellpowered.migration.sampler.wells import log_mean_speed, sum_wells
    from wellpowered.migration.screen import read_screen

    screen = read_screen(speeds, None, None)
    layout = screen.layout
    sums = sum_wells(screen.cell_well, screen.values, layout.plate.size)
    treated = layout.group_treatment > 0
    data = {
        "by_cell": int(by_cell),
        "N": screen.values.size,
        "W": layout.plate.size,
        "G": treated.sum(),
        "T": layout.treatments - 1,
        "P": layout.plates,
        "v": screen.values,
        "cell_well": screen.cell_well + 1,
        "n": sums.moving,
        "sum_v": sums.moving * np.exp(sums.log_mean),
        "sum_log_v": sums.moving * (sums.log_mean - sums.gap),
        "well_plate": layout.plate + 1,
        "well_group": np.cumsum(treated)[layout.group] + 1,
        "group_treatment": layout.group_treatment[treated],
        "alpha_mean": log_mean_speed(sums, layout.treatment == 0),
    }
    folder = scratch()
    (folder / "data.json").write_text(json.dumps({name: np.asarray(value).tolist() for name, value in data.items()}))
    script = HERE / "stan/migration.R", HERE / "stan/migration.stan", CACHE / "migration.rds"

    def run():
        seconds = rscript(*script, folder / "data.json", folder / "draws.csv", iterations)
        return seconds, pd.read_csv(folder / "draws.csv").to_numpy()

    return run
