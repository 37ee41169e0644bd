"""The default test with a reduced design, which asks whether any of several groups differs.

Each design has 10 studies with effects and 40 without from each pool that is large enough, of 6,000 genes at most.
An effect is in one of the groups, taken at random for each gene. The allowance for skew is the t test's, with no
constant of its own; the design with groups of two showed the need for it."""

import numpy as np
import pandas as pd

import wellpowered as wp
from verification import Mark, _pools, most_by_chance
from verification._pools import LEVEL, POOLS
from wellpowered.core.checks import quiet

STUDIES, NULLS, GENES, TAIL = 10, 40, 6000, 0.001
#: The groups' sizes, and the options of the fit.
DESIGNS = [
    ((3, 3, 3), {}),
    ((3, 12), {}),
    ((3, 3, 14), {}),
    ((2, 2, 2, 2, 12), {}),
    ((10, 10), {"hidden": "auto"}),
    ((4, 4, 12), {"hidden": "auto"}),
]


@quiet()
def tested(values, sizes, options, share, rng):
    group, truth = np.repeat(np.arange(len(sizes)), sizes), _pools.effects(len(values), share, rng)
    changes = truth[:, None] * (rng.integers(len(sizes), size=(len(values), 1)) == group)
    counts = _pools.thinned(values[:, rng.choice(values.shape[1], len(group), replace=False)], changes, rng)
    names = [f"s{each}" for each in range(len(group))]
    sheet = pd.DataFrame({"group": [f"g{each}" for each in group]}, names)
    fit = wp.de.fit(pd.DataFrame(counts, columns=names), sheet, "~ group", threads=1, **options)
    return wp.de.test(fit, reduced="~ 1", alpha=LEVEL, threads=1), truth


def run():
    pools = [values[:: -(-len(values) // GENES)] for values in map(_pools.pool, POOLS)]
    for place, (sizes, options) in enumerate(DESIGNS):
        rng, scores, nulls = np.random.default_rng([19, place]), [], []
        for values in (each for each in pools if each.shape[1] >= sum(sizes)):
            for table, truth in (tested(values, sizes, options, 0.1, rng) for _ in range(STUDIES)):
                scores.append(_pools.score(table["padj"].to_numpy() < LEVEL, truth))
            nulls += [tested(values, sizes, options, 0.0, rng)[0] for _ in range(NULLS)]
        name = " v ".join(map(str, sizes)) + " with hidden factors" * bool(options)
        false, power = pd.DataFrame(scores).T.to_numpy()
        error = false.std(ddof=1) / len(false) ** 0.5
        shown, passed = f"{false.mean():.3f} ± {error:.3f}; {power.mean():.2f}", false.mean() <= LEVEL + 2 * error
        yield Mark(f"{name}: false discoveries; power", shown, "0.05, within 2 se", passed)
        calls = np.array([(table["padj"] < LEVEL).any() for table in nulls])
        tail = np.mean([(table["pvalue"].dropna() < TAIL).mean() for table in nulls])
        shown, passed = f"{calls.sum()} of {len(calls)}; {tail:.2%}", calls.mean() <= most_by_chance(LEVEL, len(calls))
        yield Mark(f"{name}: null studies with a call; p-values under {TAIL:.1%}", shown, "5%, within 2 se", passed)
