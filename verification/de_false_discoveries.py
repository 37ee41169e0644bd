"""The default test's level, power and intervals at padj < 0.05, on real replicates with known effects.

For each pool and size, 30 studies get a log2 fold change of 0.5 to 2 in a tenth of the genes, and 15 get none. Figures
are means over pools and sizes. limma-voom is given the same studies.
_pools.py says which pools the test was tuned on."""

import numpy as np
import pandas as pd

from verification import Agreement, Mark, _pools
from verification._pools import LEVEL, MAIN, UNSEEN

EVERY_POOL, UNSEEN_POOLS = "all four pools", "unseen pools"


def measure(name, size, **options):
    dealt = list(_pools.studies(name, size))
    rows = [_pools.judged(study, **options) for study in dealt]
    nulls = [(_pools.tested(each, **options)["padj"] < LEVEL).any() for each in _pools.studies(name, size, null=True)]
    false, power = _pools.peer_scores("voom", dealt).mean(axis=0)
    return {**pd.DataFrame(rows).mean(), "null": np.mean(nulls), "voom false": false, "voom power": power}


def table(pools, **options):
    cells = {(name, size): measure(name, size, **options) for name in pools for size in _pools.sizes(name)}
    cells = pd.DataFrame(cells).T
    print(cells.round(3).to_string())
    return cells


def parts(cells):
    sets = {EVERY_POOL: MAIN, "yeast and melanoma": MAIN[:2], "Montgomery and GTEx": MAIN[2:], UNSEEN_POOLS: UNSEEN}
    return {where: cells.loc[pools] for where, pools in sets.items() if pools[0] in cells.index}


def level_marks(where, cells):
    mean, worst = cells.mean(), cells["false"].max()
    shown = f"{mean['false']:.3f}; {worst:.3f} (voom: {mean['voom false']:.3f}; {cells['voom false'].max():.3f})"
    mark, passed = "0.05; by chance at most 0.06 and 0.12", mean["false"] <= 0.06 and worst <= 0.12
    yield Mark(f"{where}: false discoveries; worst pool and size", shown, mark, passed)
    mark = "5%; by chance at most 8%"
    yield Mark(f"{where}: null studies with a call", f"{mean['null']:.1%}", mark, mean["null"] <= 0.08)


def power_mark(where, cells, wanted):
    mean = cells.mean()
    ratio = mean["power"] / mean["voom power"]
    shown = f"{mean['power']:.3f}, {ratio:.2f}x voom's {mean['voom power']:.3f}"
    row, is_judged = (f"{where}: power", shown), where in (EVERY_POOL, UNSEEN_POOLS)
    return Agreement(*row, f"at least {wanted}x", ratio >= wanted) if is_judged else Mark(*row)


def run():
    for where, cells in parts(table(MAIN + UNSEEN)).items():
        yield from level_marks(where, cells)
        yield power_mark(where, cells, 1.1)
        mean = cells.mean()
        covered = mean[["covered", "changed covered"]]
        shown = "{:.1%}; {:.1%}".format(*covered)
        yield Mark(f"{where}: intervals cover; changed genes", shown, "93 to 97%", covered.between(0.93, 0.97).all())
        shown = f"{mean['slope']:.3f}"
        yield Mark(f"{where}: estimated over true fold change", shown, "0.95 to 1.05", abs(mean["slope"] - 1) <= 0.05)
