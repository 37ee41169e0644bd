"""The worked example of docs/planning.md with the cellmig model, and a plan against a full grid.

The grid has 3 to 12 plates, 1, 2 or 4 wells and 10, 30 or 80 cells, for an effect of -0.2 beside one of 0.3, at 100 a
plate, 5 a well and 0.1 a cell. Both the grid and the plan use 400 replicates a design."""

import numpy as np
from scipy import stats

import wellpowered as wp
from verification import Mark


def worked_example():
    experiment = wp.migration.Experiment(
        effects=[-0.3, -0.15, 0.2, 0.4], sigma_bio=0.1, sigma_tech=0.05, model="cellmig"
    )
    table = wp.power.run(experiment, {"plates": [3, 6, 9]}, 1000, rng=1).summary
    # With 3 plates the prior matters, so normal theory is compared at 6 and 9.
    many = table[table["plates"] > 3]
    error = np.sqrt((0.1**2 + 2 * (0.05**2 + np.exp(-1.7) / 40) / 3) / many["plates"])
    degrees = 4 * (many["plates"] - 1)
    gap = np.abs(many["power"] - stats.nct.sf(stats.t.ppf(0.975, degrees), degrees, many["effect"].abs() / error)).max()
    [power] = table.query("plates == 6 and effect == -0.15")["power"]
    yield Mark(
        "worked example: power against normal theory",
        f"within {gap:.3f}; {power:.2f} for -0.15 on 6 plates",
        "within 0.04",
        gap < 0.04,
    )
    for plates, rows in table.groupby("plates")["coverage"]:
        measured = f"{rows.mean():.1%} (by effect {rows.min():.1%} to {rows.max():.1%})"
        yield Mark(
            f"worked example: coverage on {plates} plates", measured, "93% to 97.5%", rows.between(0.93, 0.975).all()
        )


def plan_against_grid():
    experiment = wp.migration.Experiment(effects=[-0.2, 0.3])
    grid = {"plates": range(3, 13), "wells": [1, 2, 4], "cells": [10, 30, 80]}
    table = wp.power.run(experiment, grid, 400, rng=1).summary.query("treatment == 'C1'")
    cost = table["plates"] * (100 + 3 * table["wells"] * (5 + 0.1 * table["cells"]))
    cheapest = cost[table["power"] >= 0.8].min()
    prices = {"plate": 100, "well": 5, "cell": 0.1}
    plans = [wp.power.plan(experiment, grid, costs=prices, replicates=400, rng=seed) for seed in (2, 3, 4)]
    excess = max(plan.cost for plan in plans) / cheapest - 1
    share = max(plan.simulations for plan in plans) / table["replicates"].sum()
    yield Mark("plan: cost over the grid's cheapest, worst of 3 seeds", f"{excess:+.1%}", "within 5%", excess <= 0.05)
    yield Mark("plan: share of the grid's simulations, worst of 3 seeds", f"{share:.1%}", "under 20%", share < 0.2)


def run():
    yield from worked_example()
    yield from plan_against_grid()
