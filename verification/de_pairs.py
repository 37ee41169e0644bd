"""Paired designs, small blocks and the fewest replicates, as fixed effects and as a random term.

Samples of a pool are paired at random, which leaves far more variation within a pair than most studies have. Real
pairs are two biopsies of one melanoma patient, labelled at random. The offset for pairs (four values and two ramps),
the doubt about the prior (seven rules) and the bound on a random term's prior (one) were chosen on other draws of the
four main pools. The unseen pools and the real pairs were held back.
"""

import numpy as np
import pandas as pd

import wellpowered as wp
from verification import Mark, most_by_chance
from verification._pools import LEVEL, MAIN, UNSEEN, effects, pool, read, score, thinned
from verification.de_whole_tables import deal
from wellpowered.core.checks import quiet

NULL, WITH_EFFECTS = 80, 20
FIXED, RANDOM = "~ patient + group", "~ group + (1|patient)"
#: By name: the formula, and the groups of each patient's samples.
DESIGNS = {
    "two against two": ("~ group", ["ab"] * 2),
    **{f"{count} pairs": (FIXED, ["ab"] * count) for count in (2, 3, 4, 6, 10)},
    "3 pairs and 3 triples": (FIXED, ["ab"] * 3 + ["aab", "abb", "aab"]),
    "4 donors under 3 conditions": (FIXED, ["abc"] * 4),
    **{f"{count} pairs as a random term": (RANDOM, ["ab"] * count) for count in (2, 3, 4, 8)},
}


@quiet()
def judged(values, formula, sheet, share, rng):
    """The false discovery proportion, the power, and how often intervals of changed genes hold the truth."""
    truth = effects(len(values), share, rng)
    counts = pd.DataFrame(thinned(values, np.outer(truth, sheet["group"] == "b"), rng), columns=sheet.index)
    table = wp.de.test(wp.de.fit(counts, sheet, formula, threads=1), ("group", "b", "a"), threads=1)
    covered = ((table["lower"] <= truth) & (truth <= table["upper"]))[table["lower"].notna() & (truth != 0)]
    return *score(table["padj"].to_numpy() < LEVEL, truth), covered.mean()


def of_pool(name, formula, patients, rng):
    columns = [(f"p{place}", group) for place, groups in enumerate(patients) for group in groups]
    sheet, values = pd.DataFrame(columns, columns=["patient", "group"]).rename(index="s{}".format), pool(name)
    return lambda share: judged(
        values[:, rng.choice(values.shape[1], len(sheet), replace=False)], formula, sheet, share, rng
    )


def of_real_pairs(count, formula, rng):
    counts, samples = read("melanoma")
    counts = counts[counts.mean(axis=1) >= 1]

    def study(share):
        sheet = deal(samples, 2 * count, True, rng)
        return judged(counts[sheet.index].to_numpy(np.int64), formula, sheet, share, rng)

    return study


def mark(what, sources):
    """Each source deals and judges a study with a given share of changed genes."""
    calls = np.array([[source(0.0)[0] for _ in range(NULL)] for source in sources])
    false, power, covered = np.array([source(0.1) for source in sources for _ in range(WITH_EFFECTS)]).T
    most, error = most_by_chance(LEVEL, calls.size), false.std(ddof=1) / np.sqrt(len(false))
    measured = (
        f"{calls.mean():.1%} of {calls.size} ({', '.join(f'{each:.0%}' for each in calls.mean(axis=1))});"
        f" {false.mean():.3f} ± {error:.3f}; {power.mean():.2f}; {covered.mean():.1%}"
    )
    return Mark(
        f"{what}: null studies with a call (by source); false; power; coverage",
        measured,
        f"5%, fails over {most:.1%}; 0.05, within 2 se; coverage fails under 93%",
        calls.mean() <= most and false.mean() <= LEVEL + 2 * error and covered.mean() >= 0.93,
    )


def run():
    for place, (name, (formula, patients)) in enumerate(DESIGNS.items()):
        rng, size = np.random.default_rng([41, place]), sum(map(len, patients))
        for kind, names in (("main", MAIN), ("unseen", UNSEEN)):
            sources = [of_pool(each, formula, patients, rng) for each in names if pool(each).shape[1] >= size]
            yield mark(f"{name}, {kind} pools", sources)
    for formula in (FIXED, RANDOM):
        rng = np.random.default_rng(42)
        what = f"3, 4, 6 and 10 real pairs{' as a random term' * (formula == RANDOM)}"
        yield mark(what, [of_real_pairs(count, formula, rng) for count in (3, 4, 6, 10)])
