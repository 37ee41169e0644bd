"""Simulation-based calibration of the default model: a control and 3 treatments on 4 plates, in 2 wells of 20 cells.

Its priors are flat, so the truth is drawn from broad ranges, and erratic treatments from their prior. The truth is
ranked among 99 thinned draws. sigma_bio is left out: it is an average over treatments that differ. In the 2 by 2
factorial, each factor's variation between plates comes from its prior too, and the truth is also placed in the t that
is reported for each term."""

import numpy as np
import pandas as pd
from scipy import stats

import wellpowered as wp
from verification import Mark
from verification.migration_calibration import KEPT, uniformity
from wellpowered.core.checks import quiet
from wellpowered.core.random import spawn
from wellpowered.migration.repeats.chain import CHANCES, INFLATIONS, SHARES
from wellpowered.migration.repeats.families import FAMILIES
from wellpowered.migration.repeats.strata import PRIOR, RATIOS

PLATES, WELLS, CELLS = 4, 2, 20
SHORT = {"chains": 1, "draws": 5 * KEPT, "threads": 1}


def simulate(family, rng):
    sigma_bio, sigma_tech, kappa_sigma = np.exp(rng.uniform(np.log([0.1, 0.08, 0.3]), np.log([0.2, 0.12, 0.6])))
    is_erratic = rng.random(4) < rng.choice(SHARES)
    inflation = np.where(is_erratic, rng.choice(INFLATIONS[1:], 4, p=CHANCES), 1)
    spread = np.sqrt(sigma_bio**2 + (inflation - 1) * (sigma_bio**2 + sigma_tech**2 / WELLS))
    alpha, delta, kappa_mu = rng.normal(0, 0.4, PLATES), np.r_[0, rng.normal(0, 0.4, 3)], rng.normal(3, 0.3)
    by_plate = rng.normal(delta[:, None], spread[:, None], (4, PLATES))
    level = rng.normal(np.repeat(alpha + by_plate, WELLS), sigma_tech)
    log_kappa = rng.normal(kappa_mu, kappa_sigma, level.size)
    well = np.repeat(np.arange(level.size), CELLS)
    treatment, plate = np.divmod(well // WELLS, PLATES)
    values = FAMILIES[family].draw(level[well], np.exp(log_kappa[well]), rng)
    cells = pd.DataFrame({"plate": plate, "well": well, "line": treatment // 2, "drug": treatment % 2, "v": values})
    cells["compound"] = treatment
    truth = {"alpha_p": alpha, "delta_t": delta[1:], "delta_tp": by_plate, "log_mu": level, "log_kappa": log_kappa}
    return cells, truth | {"sigma_tech": sigma_tech, "kappa_mu": kappa_mu, "kappa_sigma": kappa_sigma}


@quiet()  # One short chain often misses the targets of convergence.
def ranks(family, runs, seed):
    found = {}
    for rng in spawn(seed, runs):
        cells, truth = simulate(family, rng)
        fit = wp.migration.fit(cells, "0", family=family, rng=rng, **SHORT)
        for name, values in truth.items():
            level = rng.integers(np.size(values))  # One level a run keeps the ranks independent.
            found.setdefault(name, []).append(np.sum(fit.draws_of(name)[0, ::5, level] < np.ravel(values)[level]))
    return found


def with_strata(cells, truth, rng):
    """Stretch the errors of the groups along each factor, by a ratio from its prior."""
    groups = [cells["compound"], cells["plate"]]
    errors = cells["v"].groupby(groups).mean().unstack().to_numpy() - np.r_[0, truth["delta_t"]][:, None]
    signs = np.array([[-1, -1, 1, 1], [-1, 1, -1, 1]]) / 2
    shifts = signs.T * (np.sqrt(rng.choice(RATIOS, 2, p=PRIOR)) - 1) @ signs @ errors
    return cells.assign(v=cells["v"] + shifts[tuple(groups)])


@quiet()
def factorial_ranks(runs, seed):
    found = {}
    for rng in spawn(seed, runs):
        cells, truth = simulate("normal", rng)  # The widest swings would overflow a log link.
        cells = with_strata(cells, truth, rng)
        fit = wp.migration.fit(
            cells, {"line": 0, "drug": 0}, treatment=["line", "drug"], family="normal", rng=rng, **SHORT
        )
        drug, line, both = truth["delta_t"]
        errors = ([line, drug, both - line - drug] - fit.terms["mean"]) / fit.terms["se"]
        for name, share in zip(fit.terms["term"], stats.t.cdf(errors, fit.terms["df"]), strict=True):
            found.setdefault(name, []).append((KEPT + 1) * share)
        level = rng.integers(3)
        found.setdefault("delta_t", []).append(np.sum(fit.draws_of("delta_t")[0, ::5, level] < truth["delta_t"][level]))
    return found


def mark(what, found):
    pvalues = uniformity(found, 10)
    worst = min(pvalues, key=pvalues.get)
    return Mark(
        f"{what}: uniform ranks of {len(pvalues)} kinds of parameter, 800 runs",
        f"smallest p {pvalues[worst]:.3f} ({worst})",
        f"above 0.01 / {len(pvalues)}",
        pvalues[worst] > 0.01 / len(pvalues),
    )


def run():
    for seed, family in enumerate(FAMILIES):
        yield mark(f"{family} family", ranks(family, 800, seed))
    yield mark("factorial", factorial_ranks(800, 3))
