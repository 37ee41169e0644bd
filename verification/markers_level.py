"""Markers of random groups of real cells, which have none, and tails against exact ones.

Cells are dealt into groups of 4 to 150, and each is tested against the rest, against a reference of 500 cells, or
within strata (the cell types). A group has a marker if any gene, up or down, has padj < 0.05.

The random groups were not used for tuning. The rules for which rows get their exact law, and how much work each may
take, were set on simulated genes, those of the check of tails among them, and on the cell types of pbmc3k.
"""

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark, most_by_chance
from verification._markers import exact_pvalue, shifted_genes, weighted_exact_pvalue
from wellpowered.core.checks import quiet

SIZES, DEALS, REFERENCE = (4, 4, 6, 10, 10, 20, 20, 40, 80, 150), 30, 500
#: The cells of each stratum, and those of the group among them.
SMALL_STRATA = (
    ([5] * 8, [2] * 8),
    ([2] * 20, [1] * 20),
    ([30] * 6, [2, 1, 3, 1, 2, 2]),
    ([4, 7, 12, 30], [2, 3, 4, 3]),
    ([3, 10, 80], [1, 5, 4]),
)
CELL_TYPES = {"pbmc3k": "cell_type", "kang_ifnb": "cluster_id"}


def deal(rng, cells):
    labels = np.repeat([*(f"random {index}" for index in range(len(SIZES))), "reference"], [*SIZES, REFERENCE])
    return rng.permutation(np.append(labels, ["others"] * (cells - len(labels))))


def false_markers(data, deals=DEALS, **options):
    """For each random group, the genes that are called."""
    rng, groups, calls = np.random.default_rng(1), [f"random {index}" for index in range(len(SIZES))], []
    for _ in range(deals):
        with quiet():
            table = wp.markers.rank(data, deal(rng, data.n_obs), groups=groups, threads=1, **options)
        calls += (table["padj"] < 0.05).groupby(table["group"], observed=True).sum().tolist()
    return np.array(calls)


def tail_ratios(rng, cells, size, *, tied, genes=40, reference=False, stratified=False):
    """Our p-values over the exact ones, where those lie between 1e-9 and 0.1."""
    place = np.arange(cells)
    inside, used = place < size, place < (0.6 * cells if reference else cells)
    # Three strata of one size, of which the deepest holds most of the group.
    strata = np.where(place < 2 * size // 3, 0, (place - 2 * size // 3) % 3) if stratified else np.zeros(cells, int)
    if stratified:
        strata[size:] = np.repeat(range(3), cells // 3 - np.bincount(strata[:size], minlength=3))
    values = shifted_genes(rng, inside, genes, tied=tied, depth=np.array([2, 0.5, 1])[strata] if stratified else 1.0)
    frame = pd.DataFrame(values).assign(group=np.where(inside, "a", np.where(used, "b", "c")), batch=strata)
    options = {"reference": "b" if reference else None, "strata": "batch" if stratified else None}
    table = wp.markers.rank(frame, "group", scale="linear", groups=["a"], threads=1, **options)
    table = table[table["stat"].abs() > 1.9]
    exact = np.array([exact_pvalue(values[used, int(gene)], inside[used], strata[used]) for gene in table["gene"]])
    return (table["pvalue"].to_numpy() / exact)[(exact > 1e-9) & (exact < 0.1)]


def small_strata_ratios(rng, cells, sizes, *, tied, genes=40):
    """The same, in strata of these numbers of cells."""
    strata = np.repeat(range(len(cells)), cells)
    inside = np.concatenate([np.arange(total) < size for total, size in zip(cells, sizes, strict=True)])
    values = shifted_genes(rng, inside, genes, tied=tied, depth=rng.lognormal(0, 0.6, len(cells))[strata])
    frame = pd.DataFrame(values).assign(batch=strata)
    table = wp.markers.rank(frame, inside, scale="linear", groups=[True], strata="batch", threads=1)
    table, pvalue = table[table["stat"].abs() > 1.9], exact_pvalue if len(set(cells)) == 1 else weighted_exact_pvalue
    exact = np.array([pvalue(values[:, int(gene)], inside, strata) for gene in table["gene"]])
    return (table["pvalue"].to_numpy() / exact)[(exact > 1e-9) & (exact < 0.1)]


def tail_marks():
    rng = np.random.default_rng(2)
    designs = [(200, 4, {}), (200, 12, {}), (80, 30, {}), (200, 10, {"reference": True})]
    designs.append((180, 12, {"stratified": True}))
    for tied in (False, True):
        found = {
            "": [tail_ratios(rng, *sizes, tied=tied, **options) for *sizes, options in designs],
            ", in small strata": [small_strata_ratios(rng, *design, tied=tied) for design in SMALL_STRATA],
        }
        for where, each in found.items():
            ratios, kind = np.concatenate(each), "raw counts, tied" if tied else "normalised counts"
            what = f"{ratios.size} p-values over exact ones from 1e-9 to 0.1, {kind}{where}"
            low, high = ratios.min(), ratios.max()
            yield Mark(what, f"{low:.2f} to {high:.2f}", "1 / 1.5 to 1.5", low > 1 / 1.5 and high < 1.5)


def run():
    for name, types in CELL_TYPES.items():
        folder = SHARED / "data/single_cell" / name
        data = wp.io.read_cells(folder, labels=folder / "labels.tsv")
        data = data[data.obs[types].notna().to_numpy()].copy()
        data.X = data.X.tocsc()
        settings = {
            "against the rest": {},
            "against a reference": {"reference": "reference"},
            "within strata": {"strata": types},
            "t-test": {"method": "t-test"},
        }
        for setting, options in settings.items():
            share = (false_markers(data, **options) > 0).mean()
            what = f"{name}: {DEALS * len(SIZES)} random groups with a marker, {setting}"
            yield Mark(what, f"{share:.1%}", "5%, within 2 se", share <= most_by_chance(0.05, DEALS * len(SIZES)))
        normal = false_markers(data, 3, pvalues="normal")
        yield Mark(
            f"{name}: the same with normal p-values", f"{(normal > 0).mean():.0%}, {normal.mean():.0f} genes each"
        )
    yield from tail_marks()
