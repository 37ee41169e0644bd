"""Null studies with few reads, in which the second group has the same depth as the first, a fifth or a twentieth.

Bulk samples are thinned until a sample of the first group has about 15,000 reads. For Kang, real cells of one type and
condition are dealt into samples of 1 to 40 cells. The size factors for thin tables, and the allowance for depths in the
test of sets, were chosen among 18 variants on other draws of Montgomery. The other three were held back and run once.
Kang's result then led to one more step, the levelling of values, which was chosen among four on the cells of pbmc3k.
The allowance for the bias of logs was chosen among three on Kang's cells. Its held-back test is pbmc3k, whose cells are
drawn with replacement into samples of 10 (the fewest that pseudobulk keeps) and of 50 or 200.
The allowance for the lean of a weak gene's fold change had one variant, tried on Montgomery; the others were held back.
The same holds of the allowance for slopes and other contrasts without two sides.
"""

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark, most_by_chance
from verification._pools import LEVEL, POOLS
from verification.de_gene_sets import MOST_STUDIES_WITH_CALLS, groups, hallmark
from wellpowered.core.checks import quiet
from wellpowered.de.sets.compare import compare_sets
from wellpowered.de.sets.members import find_members

READS, RATIOS, STUDIES = 15_000, (1, 5, 20), 100
SIZES = ((3, 3), (5, 5), (20, 20), (7, 3))
#: By the ratio of depths: the samples of each group, and the cells in a sample of the second.
CELLS = {
    1: {(3, 3): 10, (5, 5): 10, (20, 20): 3, (7, 3): 10},
    5: {(3, 3): 4, (5, 5): 4, (20, 20): 1, (7, 3): 3},
    20: {(3, 3): 2, (5, 5): 1, (7, 3): 1},
}
#: A gene is counted if it should have this many reads in the whole of the second group. With fewer, small p-values are
#: hardly possible.
COUNTED = 10
MOST_SHARE, MOST_BIAS = 0.06, 0.03
RAMP = np.linspace(0, 1, 8)
WITHOUT_SIDES = {
    "a slope along which depth falls": (pd.DataFrame({"x": RAMP}), "x", RAMP),
    "a shallow group against the mean of two": (pd.DataFrame({"x": [*"aaabbbccc"]}), [0, -0.5, 1], np.arange(9) // 6),
}


def pool_and_share(name):
    """Real counts, and the share of their reads that a sample at full depth keeps."""
    counts, samples, _ = hallmark(name)
    pool = counts[samples.query(POOLS[name][1]).index].to_numpy(np.int64)
    return pool, READS / np.median(pool.sum(axis=0))


def thinned_samples(name, ratio, rng):
    """Studies: the sizes of the groups, the counts, and the reads that each gene should have in the second group."""
    pool, kept = pool_and_share(name)
    means = pool.mean(axis=1)
    for sizes in (each for each in SIZES * STUDIES if sum(each) <= pool.shape[1]):
        dealt = pool[:, rng.choice(pool.shape[1], sum(sizes), replace=False)]
        yield sizes, rng.binomial(dealt, np.repeat([kept, kept / ratio], sizes)), means * sizes[1] * kept / ratio


def kinds_of_cells(name, columns):
    """The cells of each kind, as cells by genes, and the Hallmark sets as places among the genes."""
    folder = SHARED / "data/single_cell" / name
    cells = wp.io.read_cells(folder, labels=folder / "labels.tsv")
    kinds = cells.obs.groupby(columns, observed=True).indices.values()
    sets = wp.io.read_gene_sets(SHARED / "data/genes/hallmark.gmt")
    rows = [np.flatnonzero(cells.var_names.isin(genes)) for genes in sets.values()]
    return [cells.X[each].toarray() for each in kinds], rows


def summed_cells(kinds, ratio, rng):
    for sizes, few in [*CELLS[ratio].items()] * STUDIES:
        cells = np.repeat([few * ratio, few], sizes)
        pool = kinds[rng.choice([place for place, each in enumerate(kinds) if len(each) >= cells.sum()])]
        dealt = pool[rng.choice(len(pool), cells.sum(), replace=False)]
        yield sizes, np.add.reduceat(dealt, np.cumsum(cells) - cells).T, pool.mean(axis=0) * few * sizes[1]


def redrawn_cells(kinds, ratio, rng):
    pools = [each.astype(np.float32) for each in kinds if len(each) >= 300]
    for sizes in ((4, 4), (8, 8), (20, 20)) * STUDIES:
        pool, cells = pools[rng.integers(len(pools))], np.repeat([10 * ratio, 10], sizes)
        times = rng.multinomial(cells, np.full(len(pool), 1 / len(pool))).astype(np.float32)
        yield sizes, (times @ pool).T.astype(np.int64), pool.mean(axis=0) * 10 * sizes[1]


@quiet()
def measure(sizes, counts, expected, rows):
    sheet = groups(*sizes)
    fit = wp.de.fit(pd.DataFrame(counts, columns=sheet.index), sheet, "~ group", threads=1)
    genes, members = wp.de.test(fit, threads=1), find_members(dict(enumerate(rows)), fit.gene_names, None, None)
    sets = compare_sets(fit, members, None, None, None, None, alpha=LEVEL, by_gene=genes, threads=1)
    counted = genes[expected >= COUNTED]
    return {
        "sizes": f"{sizes[0]} v {sizes[1]}",
        "set called": (sets["padj"] < LEVEL).any(),
        "set share": (sets["pvalue"].dropna() < LEVEL).mean(),
        "set change": sets["log2FoldChange"].mean(),
        "gene called": (genes["padj"] < LEVEL).any(),
        "gene share": (counted["pvalue"].dropna() < LEVEL).mean(),
        "counted change": counted["log2FoldChange"].mean(),
        "gene change": genes["log2FoldChange"].mean(),
    }


@quiet()
def without_sides(name, sheet, contrast, thinning, ratio, rng):
    """Mean fold changes of studies in which each sample's depth is divided by the ratio to the power of `thinning`."""
    pool, kept = pool_and_share(name)
    sheet, changes = sheet.rename(index="s{}".format), []
    for _ in range(STUDIES):
        dealt = pool[:, rng.choice(pool.shape[1], len(sheet), replace=False)]
        counts = pd.DataFrame(rng.binomial(dealt, kept / ratio**thinning), columns=sheet.index)
        fit = wp.de.fit(counts, sheet, "~ x", threads=1)
        changes.append(wp.de.test(fit, contrast, threads=1)["log2FoldChange"].mean())
    return pd.DataFrame({"gene change": changes})


def level(what, found, unit):
    called, share = found[f"{unit} called"].mean(), found[f"{unit} share"].mean()
    by_size = found.groupby("sizes", sort=False)[f"{unit} share"].mean()
    shares = ", ".join(f"{sizes}: {each:.1%}" for sizes, each in by_size.items())
    most = min(most_by_chance(LEVEL, len(found)), MOST_STUDIES_WITH_CALLS)
    return Mark(
        f"{what}: studies with a {unit} called; {'counted genes' if unit == 'gene' else 'sets'} with p < 0.05",
        f"{called:.1%} of {len(found)}; {share:.1%} ({shares})",
        f"5%; fails over {most:.1%} and {MOST_SHARE:.0%}",
        called <= most and share <= MOST_SHARE,
    )


def bias(name, by_ratio, column, what):
    means = [found[column].mean() for found in by_ratio]
    return Mark(
        f"{name}: mean log2 fold change of {what}, at each ratio of depths",
        ", ".join(f"{each:+.3f}" for each in means),
        f"within {MOST_BIAS} of 0",
        bool(np.abs(means).max() <= MOST_BIAS),
    )


def run():
    kinds, cell_rows = kinds_of_cells("kang_ifnb", ["cluster_id", "group_id"])
    for place, name in enumerate(("Montgomery", "melanoma", "GTEx", "Kang")):
        rows, by_ratio = cell_rows if name == "Kang" else hallmark(name)[2], []
        for ratio in RATIOS:
            rng = np.random.default_rng([29, place, ratio])
            studies = summed_cells(kinds, ratio, rng) if name == "Kang" else thinned_samples(name, ratio, rng)
            by_ratio.append(pd.DataFrame(measure(*each, rows) for each in studies))
            yield from (level(f"{name}, depths {ratio} to 1", by_ratio[-1], unit) for unit in ("set", "gene"))
        yield bias(name, by_ratio, "set change", "sets")
        yield bias(name, by_ratio, "counted change", "counted genes")
        yield bias(name, by_ratio, "gene change", "all genes")
    for place, name in enumerate(("Montgomery", "melanoma", "GTEx")):
        for what, design in WITHOUT_SIDES.items():
            by_ratio = [without_sides(name, *design, each, np.random.default_rng([31, place, each])) for each in RATIOS]
            yield bias(f"{name}, {what}", by_ratio, "gene change", "all genes")
    kinds, rows = kinds_of_cells("pbmc3k", "cell_type")
    for ratio in RATIOS[1:]:
        found = pd.DataFrame(measure(*each, rows) for each in redrawn_cells(kinds, ratio, np.random.default_rng(ratio)))
        yield from (level(f"pbmc3k, {10 * ratio} cells against 10", found, unit) for unit in ("set", "gene"))
