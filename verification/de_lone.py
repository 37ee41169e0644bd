"""Studies in which one sample carries most of a comparison.

Labels and slopes are dealt at random. Pseudobulk samples are sums of real cells of one type, with very uneven numbers.
The chance of an outlier was chosen among three values, on the melanomas and on the T cells of pbmc3k. The other pools
and the monocytes were held back.
"""

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark, most_by_chance
from verification._pools import LEVEL, MAIN, deal, judged, pool
from wellpowered.core.checks import quiet

STUDIES = 60
LONE = {
    "doses of 1 to 7, and 50": ("~ numeric(x)", {"x": [*range(1, 8), 50]}),
    "one sample against five": ("~ x", {"x": list("aaaaab")}),
}
CELL_TYPES = {"T cells": ("Naive CD4 T", "Memory CD4 T"), "monocytes": ("CD14+ Mono", "FCGR3A+ Mono")}


@quiet()
def has_call(counts, design, columns):
    sheet = pd.DataFrame(columns).rename(index="s{}".format)
    fit = wp.de.fit(pd.DataFrame(counts, columns=sheet.index), sheet, design, threads=1)
    return (wp.de.test(fit, threads=1)["padj"] < LEVEL).any()


def null_studies(what, calls):
    """`calls` has a row for each source of samples."""
    rate, most = np.mean(calls), most_by_chance(LEVEL, np.size(calls))
    measured = f"{rate:.1%} of {np.size(calls)} ({', '.join(f'{np.mean(each):.0%}' for each in calls)})"
    return Mark(f"Null studies with a call: {what}", measured, f"5%; fails over {most:.1%}", rate <= most)


def in_pools(design, columns, rng, kept=1.0):
    def dealt(values):
        return rng.binomial(values[:, rng.choice(values.shape[1], len(columns["x"]), replace=False)], kept)

    return [[has_call(dealt(pool(name)), design, columns) for _ in range(STUDIES)] for name in MAIN]


def uneven_sums(cells, size, rng):
    """Of cells dealt without replacement, in log-normal numbers around 40."""
    while (numbers := rng.lognormal(np.log(40), 1, 2 * size).clip(10).astype(int)).sum() > len(cells):
        pass
    dealt = cells[rng.choice(len(cells), numbers.sum(), replace=False)]
    return np.add.reduceat(dealt, np.cumsum(numbers) - numbers).T


def pseudobulk(rng):
    folder = SHARED / "data/single_cell/pbmc3k"
    blood = wp.io.read_cells(folder, labels=folder / "labels.tsv")
    kinds = [blood.X[blood.obs["cell_type"].isin(names).to_numpy()].toarray() for names in CELL_TYPES.values()]
    for size in (3, 5):
        groups = {"x": np.repeat(["a", "b"], size)}
        calls = [[has_call(uneven_sums(each, size, rng), "~ x", groups) for _ in range(2 * STUDIES)] for each in kinds]
        yield null_studies(f"sums of 10 to hundreds of cells, {size} a group ({', '.join(CELL_TYPES)})", calls)


def run():
    rng, pools = np.random.default_rng(31), f"({', '.join(MAIN)})"
    yield from pseudobulk(rng)
    for what, design in LONE.items():
        yield null_studies(f"{what} {pools}", in_pools(*design, rng))
    one_shallow = in_pools("~ x", {"x": list("aaabbb")}, rng, kept=[1] * 5 + [0.02])
    yield null_studies(f"three against three, one with 2% of its reads {pools}", one_shallow)
    scores = pd.DataFrame(judged(deal(pool(name), 5, 1, 0.3, rng)) for name in MAIN for _ in range(15)).mean()
    measured = f"{scores['false']:.3f} (power {scores['power']:.2f})"
    what = "One sample against five, 30% of genes changed: false discovery proportion"
    yield Mark(what, measured, "0.05; fails over 0.06", scores["false"] <= 0.06)
