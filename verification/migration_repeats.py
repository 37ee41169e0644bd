"""Error rates and power of the default model, against the stated levels and the paired t-test.

The grid has 3, 5 and 8 repeats, 1, 2, 4 and 24 treatments, and sigma_bio 0.02, 0.1 and 0.4, in 3 wells of 40 cells with
sigma_tech 0.05. Every other run has no effects; the rest have one that the t-test finds about half the time. The
erratic drug has no effect and sigma_bio 0.3, among 23 others at 0.04. In mixed screens, which have no effects, each
treatment and the control draw a sigma_bio of their own. The erratic drug and the mixtures that are not held back were
used to choose among about 20 priors and 8 ways to take the tail. Uneven screens lose a quarter of their groups,
and have 1 to 4 wells of 5 to 80 cells that are log-normal, not gamma. Factorials of 2 lines have
sigma_bio 0.05, and in some each line also varies between repeats by 0.15 or 0.4, under all drugs alike."""

from itertools import product

import numpy as np
import pandas as pd
from scipy import stats

from verification import Mark
from verification._levels import coverages, errors_allowed, false_rates
from wellpowered.migration.repeats.driver import prepare
from wellpowered.migration.repeats.effects import against_control
from wellpowered.migration.repeats.families import FAMILIES
from wellpowered.migration.repeats.pairs import pair_tests
from wellpowered.migration.sampler.wells import Layout
from wellpowered.migration.table.treatments import factorial_terms
from wellpowered.stats.multitest import benjamini_hochberg

GAMMA, SHAPE, WELLS, CELLS, SIGMA_TECH = FAMILIES["gamma"], 5.5, 3, 40, 0.05
RUNS = {1: 2000, 2: 1200, 4: 800, 24: 300}


def tests_of(layout, well, speed, rng):
    _, comparison = prepare(layout, GAMMA.estimate(well, speed, layout.plate.size), GAMMA)
    return comparison.sample(against_control(layout.treatments), 20, 300, [rng], keep_nodes=False)[0]


def even_screen(plates, effects, sigma_bio, rng):
    """Whether each effect is covered, its p-value, and that of the paired t-test on the log means."""
    level = np.r_[0, effects][:, None] + rng.normal(size=(len(effects) + 1, plates)) * np.reshape(sigma_bio, (-1, 1))
    level = rng.normal((level + rng.normal(0, 0.3, plates))[..., None], SIGMA_TECH, (*level.shape, WELLS))
    speed = rng.gamma(SHAPE, np.exp(level)[..., None] / SHAPE, (*level.shape, CELLS))
    treatment, plate = np.divmod(np.arange(level.size) // WELLS, plates)
    tests = tests_of(Layout(plate, treatment), np.arange(speed.size) // CELLS, speed.ravel(), rng)
    means = np.log(speed.mean(axis=(2, 3)))
    change = means[1:] - means[0]
    paired = 2 * stats.t.sf(np.abs(change.mean(axis=1)) / change.std(axis=1, ddof=1) * plates**0.5, plates - 1)
    return np.abs(tests.mean - effects) <= tests.half_width(0.95), tests.pvalue, paired


def uneven_pvalues(plates, treatments, sigma_bio, rng):
    """Of a screen without effects. The first two plates and the control are whole, so that all are linked."""
    treatment, plate = np.divmod(np.arange(plates * (treatments + 1)), plates)
    kept = np.flatnonzero((rng.random(plate.size) > 0.25) | (plate < 2) | (treatment == 0))
    group = np.repeat(kept, rng.integers(1, 5, kept.size))
    level = rng.normal(rng.normal(0, sigma_bio, plate.size)[group], SIGMA_TECH)
    well = np.repeat(np.arange(group.size), rng.integers(5, 81, group.size))
    return tests_of(Layout(plate[group], treatment[group]), well, rng.lognormal(level[well], 0.5), rng).pvalue


def factorial_pvalues(plates, drugs, sigma_line, rng):
    """Of the line, the first drug and their interaction, in a design without effects."""
    factors = np.array(np.divmod(np.arange(2 * drugs), drugs))
    terms, contrasts = factorial_terms(pd.DataFrame(factors.T, columns=["line", "drug"]))
    treatment, plate = np.divmod(np.arange(2 * drugs * plates), plates)
    level = rng.normal(rng.normal(0, sigma_line, (2, plates))[factors[0, treatment], plate], 0.05)
    well = np.repeat(np.arange(level.size), WELLS * CELLS)
    wells = GAMMA.estimate(well, rng.gamma(SHAPE, np.exp(level)[well]), level.size)
    _, comparison = prepare(Layout(plate, treatment), wells, GAMMA, factors)
    return comparison.sample(contrasts, 20, 300, [rng], keep_nodes=False)[0].pvalue[
        terms["term"].drop_duplicates().index
    ]


def pairs_covered(plates, sigma_line, rng):
    """Whether each pair without the control is covered, for 2 lines by 4 drugs that are not on every plate."""
    factors = np.array(np.divmod(np.arange(8), 4))
    is_given = np.array([[1] * 6, [1, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 1], [0, 1, 0, 0, 1, 0]], bool)[:, :plates]
    treatment, plate = np.nonzero(is_given[factors[1]])
    level = rng.normal(rng.normal(0, sigma_line, (2, plates))[factors[0, treatment], plate], 0.05)
    well = np.repeat(np.arange(level.size), WELLS * CELLS)
    wells = GAMMA.estimate(well, rng.gamma(SHAPE, np.exp(level)[well]), level.size)
    tests = pair_tests(prepare(Layout(plate, treatment), wells, GAMMA, factors)[1], np.arange(1, 8), 1)
    return np.abs(tests.mean) <= tests.half_width(0.95)


def pairs(rng):
    for plates, sigma_line in ((6, 0), (6, 0.15), (4, 0.4)):
        rates = np.mean([pairs_covered(plates, sigma_line, rng) for _ in range(600)], axis=0)
        yield coverages(
            f"coverage of 21 pairs in a factorial with gaps: {plates} plates, lines vary by {sigma_line}, 600 runs",
            f"{rates.mean():.1%} ({rates.min():.1%} to {rates.max():.1%})",
            rates,
            runs=600,
            least=0.93,
        )


def grid(rng):
    rows = []
    for plates, treatments, bio in product((3, 5, 8), RUNS, (0.02, 0.1, 0.4)):
        error = np.sqrt(2 * (bio**2 + (SIGMA_TECH**2 + 1 / SHAPE / CELLS) / WELLS) / plates)
        effects = np.full(treatments, -error * stats.t.ppf(0.975, plates - 1))
        runs = np.array([even_screen(plates, effects * (run % 2), bio, rng) for run in range(RUNS[treatments])])
        called = (runs[:, 1:] < 0.05).mean(axis=2)
        covered, wrong = runs[:, 0].mean(axis=1), called[::2, 0]
        gain = np.subtract(*called[1::2].mean(axis=0))
        rows.append([treatments, covered.mean(), stats.sem(covered), wrong.mean(), stats.sem(wrong), gain])
    treatments, coverage, coverage_error, false, false_error, gain = np.transpose(rows)
    low, high, allowed = coverage.min(), coverage.max(), errors_allowed(len(rows))
    is_held = (coverage >= np.maximum(0.95 - allowed * coverage_error, 0.93)).all() and high <= 0.975
    target = f"95%; fails {allowed:.1f} errors under it, or outside 93% to 97.5%"
    yield Mark("coverage in 36 designs", f"{low:.1%} to {high:.1%}", target, is_held)
    measured, target = (
        f"{false.mean():.1%}, at most {false.max():.1%}",
        f"5%; fails {allowed:.1f} errors over it, or over 6.5%",
    )
    is_held = (false <= np.minimum(0.05 + allowed * false_error, 0.065)).all()
    yield Mark("false positives at p < 0.05 in those designs", measured, target, is_held)
    one, many = np.abs(gain[treatments == 1]).max(), gain[treatments >= 4]
    yield Mark("power with one treatment, from the paired t-test's", f"within {one:.3f}", "within 0.05", one <= 0.05)
    measured = f"{many.min():+.2f} to {many.max():+.2f}"
    yield Mark("power with 4 or 24 treatments, over the paired t-test's", measured, "above 0", many.min() > 0)


def erratic(rng):
    for plates in (3, 6):
        runs = np.array([even_screen(plates, np.zeros(24), [0.04, 0.3, *[0.04] * 23], rng) for _ in range(800)])
        covered, called = runs[:, 0, 0].mean(), np.mean(benjamini_hochberg(runs[:, 1])[:, 0] < 0.05)
        yield coverages(f"the erratic drug on {plates} plates, 800 runs: covered", f"{covered:.1%}", covered, 800)
        yield false_rates(f"the same on {plates} plates: called at padj < 0.05", f"{called:.1%}", called, 800)


def mixed(rng, runs=1500):
    def some(share, sigma_bio):
        return lambda size: np.where(rng.random(size) < share, sigma_bio, 0.04)

    mixtures = {
        "a fifth at 0.3": (3, 24, some(0.2, 0.3)),
        "a fifth at 0.3, few drugs": (3, 4, some(0.2, 0.3)),
        "log-normal around 0.1": (3, 24, lambda size: rng.lognormal(np.log(0.1), 0.7, size)),
        "a third at 0.15": (4, 8, some(1 / 3, 0.15)),
        "a tenth at 0.5": (3, 60, some(0.1, 0.5)),
        "even from 0.02 to 0.3": (3, 12, lambda size: rng.uniform(0.02, 0.3, size)),
        "held back, a twentieth at 0.25": (3, 96, some(0.05, 0.25)),
        "held back, a quarter at 0.4": (3, 7, some(0.25, 0.4)),
        "held back, exponential around 0.1": (4, 40, lambda size: rng.exponential(0.1, size)),
        "held back, a tenth at 0.2": (2, 30, some(0.1, 0.2)),
    }
    for name, (plates, treatments, draw) in mixtures.items():
        screens = np.array([even_screen(plates, np.zeros(treatments), draw(treatments + 1), rng) for _ in range(runs)])
        coverage, rate = screens[:, 0].mean(), (benjamini_hochberg(screens[:, 1]) < 0.05).any(axis=1).mean()
        what = f"mixed screens, {name}; {plates} plates by {treatments}, {runs:,} runs:"
        yield coverages(f"{what} covered", f"{coverage:.1%}", coverage, runs)
        yield false_rates(f"{what} screens with a call", f"{rate:.1%}", rate, runs)


def uneven(rng):
    for plates, treatments, runs in ((3, 1, 3000), (4, 8, 1500)):
        scales = np.resize([0.02, 0.1, 0.4], runs)
        pvalues = np.array([uneven_pvalues(plates, treatments, bio, rng) for bio in scales])
        levels = np.array([0.05, 0.01, 0.001])
        rates = np.array([np.mean(pvalues < level) for level in levels])
        most = levels + errors_allowed(levels.size) * np.sqrt(levels * (1 - levels) / pvalues.size)
        yield Mark(
            f"null p-values under 0.05, 0.01 and 0.001: uneven, {plates} plates by {treatments}, {runs:,} runs",
            ", ".join(f"{rate:.2%}" for rate in rates),
            "5%, 1%, 0.1%; fails over " + ", ".join(f"{rate:.2%}" for rate in most),
            bool(np.all(rates <= most)),
        )


def factorial(rng):
    usual = [(3, 2), (3, 4), (6, 4)]
    for sigma_line, designs in ((0.4, usual[:1]), (0.15, usual), (0, usual)):
        where = "worst of 3 factorials" if designs == usual else "2 by 2 on 3 plates"
        pvalues = np.array([[factorial_pvalues(*each, sigma_line, rng) for _ in range(1000)] for each in designs])
        rates = (pvalues < 0.05).mean(axis=1)
        yield false_rates(
            f"null p < 0.05 for line, drug and interaction: lines vary by {sigma_line}, {where}",
            ", ".join(f"{rate:.1%}" for rate in rates.max(axis=0)),
            rates,
            1000,
        )


def run():
    rng = np.random.default_rng(14)
    for part in (grid, erratic, uneven):
        yield from part(rng)
    yield from mixed(np.random.default_rng(17))
    yield from factorial(np.random.default_rng(15))
    yield from pairs(np.random.default_rng(16))
