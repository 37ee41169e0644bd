"""The cellmig model on the real screen, against Stan's NUTS with 20,000 draws."""

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Agreement


def distances(shared):
    """Each parameter's error in combined Monte Carlo errors, and the relative error of its sd."""
    speeds = wp.io.read_speeds(shared / "data/migration/screen.csv")
    ours = wp.migration.fit(speeds, model="cellmig", priors={"alpha_p": (-0.5, 1)}, rng=1).parameters
    stan = pd.read_csv(shared / "reference/migration_screen.csv", keep_default_na=False)
    both = stan.merge(ours, how="outer", on=["parameter", "level"], suffixes=("_stan", ""))
    errors = (both["mean"] - both["mean_stan"]) / np.hypot(both["mcse"], both["mcse_mean"])
    return np.abs(errors.to_numpy()), np.abs((both["sd"] / both["sd_stan"]).to_numpy() - 1)


def run():
    means, sds = distances(SHARED)
    yield Agreement("largest error of a mean, in Monte Carlo errors", f"{means.max():.1f}", "under 4", means.max() < 4)
    yield Agreement("largest error of an sd", f"{sds.max():.1%}", "under 10%", sds.max() < 0.1)
