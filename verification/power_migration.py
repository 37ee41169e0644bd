"""The worked example of docs/planning.md with the cellmig model, and a plan against a full grid.

The grid has 3 to 12 plates, 1, 2 or 4 wells and 10, 30 or 80 cells, for an effect of -0.2 beside one of 0.3, at 100 a
plate, 5 a well and 0.1 a cell. Both the grid and the plan use 400 replicates a design. The cheapest of 90 noisy
powers is often a lucky one, so designs near the target get 4,000 fresh replicates before the cheapest is named.

Intervals: every pilot of 3 (or 2) of the 8 plates of the real screen plans for a lone effect in `DESIGNS`, of a size
that gives middling power. The power to hold is that which the other plates imply. The chemotaxis data, in pilots of 3
of their first 5 days, are a second test. Powers on both sides are by normal theory, so that they are quick.
The form and size of the drift were chosen on these same pilots, among thirteen. Held back were the chemotaxis
pilots of two of the first five days and one of the last four, which have one stimulus only, and the small pilots:
one or three treatments and the control, on three plates of the screen."""

from itertools import combinations
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark
from verification._levels import coverages
from wellpowered.core.checks import quiet
from wellpowered.migration.planning import variation
from wellpowered.migration.planning.presets import PRESETS

DATA = SHARED / "data/migration"
FIRST_BATCH = ("p_1", "p_2", "p_3")  # These plates of the screen share their drugs, and vary more than the rest.
#: Each with the share of the effect that gives it middling power.
DESIGNS = [
    ({"plates": 4, "wells": 3, "cells": 40}, 1),
    ({"plates": 6, "wells": 1, "cells": 80}, 1),
    ({"plates": 4, "wells": 6, "cells": 80}, 0.85),
]
HELD = "90%; fails under 85%"  # Pilots share plates, so chance leaves more room than their number suggests.
SHIFTS = np.linspace(-1.5, 1.5, 301)
MEASURES = {"chemotaxis-speed": "mean_velocity", "chemotaxis-index": "mean_CI", "chemotaxis-tortuosity": "tortuosity"}


def worked_example():
    experiment = wp.migration.Experiment(
        effects=[-0.3, -0.15, 0.2, 0.4], sigma_bio=0.1, sigma_tech=0.05, model="cellmig"
    )
    table = wp.power.run(experiment, {"plates": [3, 6, 9]}, 1000, rng=1).summary
    # With 3 plates the prior matters, so normal theory is compared at 6 and 9.
    many = table[table["plates"] > 3]
    error = np.sqrt((0.1**2 + 2 * (0.05**2 + np.exp(-1.7) / 40) / 3) / many["plates"])
    degrees = 4 * (many["plates"] - 1)
    gap = np.abs(
        many["power_unadjusted"] - stats.nct.sf(stats.t.ppf(0.975, degrees), degrees, many["effect"].abs() / error)
    ).max()
    [power] = table.query("plates == 6 and effect == -0.15")["power_unadjusted"]
    yield Mark(
        "worked example: unadjusted power against normal theory",
        f"within {gap:.3f}; {power:.2f} for -0.15 on 6 plates",
        "within 0.04",
        gap < 0.04,
    )
    for plates, rows in table.groupby("plates")["coverage"]:
        measured = f"{rows.mean():.1%} (by effect {rows.min():.1%} to {rows.max():.1%})"
        yield coverages(f"worked example: coverage on {plates} plates", measured, rows, 1000, most=0.975)


def truly_cheapest(experiment, table, settings):
    for _, row in table[table["power"] > 0.74].sort_values("cost").iterrows():
        design = {name: [int(row[name])] for name in settings}
        if wp.power.run(experiment, design, 4000, rng=5).summary["power"].iloc[0] >= 0.8:
            return row["cost"]
    raise AssertionError("No design of the grid reaches the target.")


def plan_against_grid():
    experiment = wp.migration.Experiment(effects=[-0.2, 0.3])
    grid = {"plates": range(3, 13), "wells": [1, 2, 4], "cells": [10, 30, 80]}
    table = wp.power.run(experiment, grid, 400, rng=1).summary.query("treatment == 'C1'")
    cost = table["plates"] * (100 + 3 * table["wells"] * (5 + 0.1 * table["cells"]))
    cheapest = truly_cheapest(experiment, table.assign(cost=cost), list(grid))
    prices = {"plate": 100, "well": 5, "cell": 0.1}
    plans = [wp.power.plan(experiment, grid, costs=prices, replicates=400, rng=seed) for seed in (2, 3, 4)]
    excess = max(plan.cost for plan in plans) / cheapest - 1
    share = max(plan.simulations for plan in plans) / table["replicates"].sum()
    yield Mark("plan: cost over the grid's cheapest, worst of 3 seeds", f"{excess:+.1%}", "within 5%", excess <= 0.05)
    yield Mark("plan: share of the grid's simulations, worst of 3 seeds", f"{share:.1%}", "under 20%", share < 0.2)


@quiet()
def fit_real(preset, cells, **options):
    if preset == "drug-screen":
        return wp.migration.fit(cells, rng=0, threads=1, **options)
    control, columns = {"cell_line": "CTL", "stimulus": "fMLP"}, {"v": MEASURES[preset]}
    family = PRESETS[preset].family
    return wp.migration.fit(
        cells, control, treatment=[*control], columns=columns, family=family, rng=0, threads=1, **options
    )


def real_cells(preset):
    if preset == "drug-screen":
        return pd.read_csv(DATA / "screen.csv")
    cells = pd.read_csv(DATA / "chemotaxis.csv.gz").rename(columns={"day": "plate"})
    return cells.assign(well=cells["slide"].astype(str) + cells["position"] + cells["cell_line"] + cells["stimulus"])


def presets_against_sources():
    for name, preset in PRESETS.items():
        fit, scales = fit_real(name, real_cells(name)), ("sigma_bio", "sigma_tech", "kappa_mu", "kappa_sigma")
        worst = max(abs(getattr(preset, each) / np.median(fit.draws_of(each)) - 1) for each in scales)
        yield Mark(f"preset {name} against its source", f"within {worst:.1%}", "within 10%", worst < 0.1)


def one_plan(fits, design, effect):
    """What a pilot says, and what the other plates imply. Errors and sds are those of the log standard error."""

    def experiments():
        options = {"effects": [effect], "nulls": 3, "pilot_effects": False}
        return [wp.migration.Experiment(**design, **options, pilot=each) for each in fits]

    with patch.object(variation.Variation, "later", lambda _, values, __: values):
        own_sd, truth_sd = (np.log(each.doubt({"treatment": "C1"}).ratios).std() for each in experiments())
    pilot, others = experiments()
    doubt, power, implied = pilot.doubt({"treatment": "C1"}), pilot.approximate_power(), others.approximate_power()
    (lower, upper), curve = doubt.interval(power, 0.015), doubt.curve(np.exp(SHIFTS))
    return {
        **{"wells": design["wells"], "lower": lower, "power": power, "upper": upper, "implied": implied},
        **{"error": np.interp(implied, curve, SHIFTS), "sd": np.log(doubt.ratios).std(), "curve": curve},
        **{"own_sd": own_sd, "truth_sd": truth_sd, "is_held": lower <= implied <= upper},
    }


def intervals(preset, pilots, effect):
    """A row for each pilot and design."""
    cells, rows = real_cells(preset), []
    for chosen in pilots:
        is_pilot = cells["plate"].isin(chosen)
        fits = [fit_real(preset, cells[part], chains=2, draws=250) for part in (is_pilot, ~is_pilot)]
        for design, share in DESIGNS:
            rows.append({"preset": preset, "chosen": chosen, **one_plan(fits, design, share * effect)})
    return pd.DataFrame(rows)


def small_pilots(treatments, rng):
    """Eight from each three plates of one batch. The other plates keep all of their treatments."""
    cells, rows = real_cells("drug-screen"), []
    names, later = cells["compound"] + "|" + cells["dose"], sorted(set(cells["plate"]) - set(FIRST_BATCH))
    for chosen in (FIRST_BATCH, *combinations(later, 3)):
        is_pilot, is_control = cells["plate"].isin(chosen), cells["offset"] == 1
        others = fit_real("drug-screen", cells[~is_pilot], chains=2, draws=250)
        plates = cells[is_pilot & ~is_control].groupby(names)["plate"].nunique()
        for _ in range(8):
            is_kept = is_control | names.isin(rng.choice(plates.index[plates == 3], treatments, replace=False))
            pilot = fit_real("drug-screen", cells[is_pilot & is_kept], chains=2, draws=250)
            rows.extend(one_plan([pilot, others], design, -0.2 * share) for design, share in DESIGNS)
    return pd.DataFrame(rows)


def narrowest_in_hindsight(rows):
    """The median width, had we known which two factors on the pilot's standard error hold 85% of these very truths."""
    widths = []
    for _, design in rows.groupby("wells"):
        errors, held = np.sort(design["error"]), int(np.ceil(0.85 * len(design)))
        ends = np.column_stack([errors[: errors.size - held + 1], errors[held - 1 :]])
        options = np.array([np.diff(np.interp(ends, SHIFTS, curve))[:, 0] for curve in design["curve"]])
        widths.extend(options[:, np.median(options, axis=0).argmin()])
    return np.median(widths)


def real_pilots():
    def chemotaxis(pilots):
        return pd.concat(map(intervals, MEASURES, [pilots] * 3, (0.25, 0.12, 0.9)))

    plates, days = sorted(real_cells("drug-screen")["plate"].unique()), range(1, 6)
    mixed = [(*early, late) for early in combinations(days, 2) for late in range(7, 11)]
    for what, rows in (
        ("3 plates of the screen", intervals("drug-screen", combinations(plates, 3), -0.2)),
        ("2 plates of the screen", intervals("drug-screen", combinations(plates, 2), -0.2)),
        ("3 days of chemotaxis, three measures", chemotaxis(list(combinations(days, 3)))),
        ("3 days of chemotaxis, held back", chemotaxis(mixed)),
        ("1 treatment of the screen, held back", small_pilots(1, np.random.default_rng(0))),
        ("3 treatments of the screen, held back", small_pilots(3, np.random.default_rng(1))),
    ):
        what, many_wells, rows = f"pilots of {what}:", rows["is_held"][rows["wells"] == 6], rows[rows["wells"] < 6]
        is_held = rows["is_held"]
        held, width = is_held.mean(), np.median(rows["upper"] - rows["lower"])
        yield Mark(f"{what} intervals that hold the power", f"{held:.0%} of {len(rows)}", HELD, held >= 0.85)
        measured = f"{many_wells.mean():.0%} of {len(many_wells)}"
        yield Mark(f"{what} the same in plans for 6 wells", measured, HELD, many_wells.mean() >= 0.85)
        target = "under 0.45" if "3 plates" in what else ""
        yield Mark(f"{what} median width", f"{width:.2f}", target, width < 0.45 or not target)
        yield Mark(f"{what} planned and implied power", f"{rows['power'].median():.2f}, {rows['implied'].median():.2f}")
        if "chemotaxis" in what:
            by_measure = is_held.groupby(rows["preset"].to_numpy(), sort=False).mean()
            yield Mark(f"{what} held for speed, index and tortuosity", ", ".join(map("{:.0%}".format, by_measure)))
        if "2 plates" in what or "held back" in what:
            continue
        error, own, truth = np.sqrt(np.square(rows[["error", "own_sd", "truth_sd"]]).mean())
        yield Mark(
            f"{what} error of the log standard error; its parts from the pilot, from the truth's noise, and beyond",
            f"{error:.2f}; {own:.2f}, {truth:.2f}, {np.sqrt(error**2 - own**2 - truth**2):.2f}",
        )
        allowed = stats.norm.ppf(0.95) * np.hypot(rows["sd"], rows["truth_sd"])
        yield Mark(f"{what} held, allowing for the truth's noise", f"{np.mean(rows['error'].abs() < allowed):.0%}")
        if target:
            yield Mark(f"{what} narrowest width that holds 85%, in hindsight", f"{narrowest_in_hindsight(rows):.2f}")
            apart = is_held[[len({plate in FIRST_BATCH for plate in chosen}) == 1 for chosen in rows["chosen"]]]
            yield Mark(f"{what} held, where all three are of one batch", f"{apart.mean():.0%} of {len(apart)}")


def run():
    yield from presets_against_sources()
    yield from real_pilots()
    yield from worked_example()
    yield from plan_against_grid()
