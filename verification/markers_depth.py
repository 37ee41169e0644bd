"""Markers of a random group of real cells (CD4 T cells and monocytes) that keeps only a share of its reads.

There are none to find. A call is a row with padj < 0.05 whose status is ok. The rule was set on pbmc3k (six variants);
kang_ifnb was held back."""

import numpy as np

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark, most_by_chance
from verification.markers_level import CELL_TYPES
from wellpowered.core.checks import quiet

DEALS, SHARES, KEPT = 10, (0.05, 0.5, 0.9), (0.9, 0.8, 0.7, 0.5, 0.25)


@quiet()
def ranked(data, labels):
    return wp.markers.rank(data, labels, threads=1)


def thinned_table(cells, share, kept, rng):
    is_thinned, cells = rng.random(cells.n_obs) < share, cells.copy()
    chances = np.where(is_thinned, kept, 1).repeat(np.diff(cells.X.indptr))
    cells.X.data = rng.binomial(cells.X.data.astype(int), chances).astype(np.float32)
    cells.X.eliminate_zeros()
    return ranked(cells, is_thinned).query("group == 'True'")


def run():
    for name, types in CELL_TYPES.items():
        folder, rng = SHARED / "data/single_cell" / name, np.random.default_rng(2)
        data = wp.io.read_cells(folder, labels=folder / "labels.tsv")
        alike = data[data.obs[types].str.contains("CD4|CD14", na=False).to_numpy()].copy()
        for kept in KEPT:
            tables = [thinned_table(alike, share, kept, rng) for share in SHARES * DEALS]
            small = [table[table["padj"] < 0.05] for table in tables]
            has_call = np.array([(rows["status"] == "ok").any() for rows in small])
            shown = f"{has_call.sum()} of {len(tables)}; {np.mean([len(rows) for rows in small]):,.0f}"
            what = f"{name}, {kept:.0%} of the reads: groups with a call; mean rows with padj < 0.05, of any status"
            yield Mark(what, shown, "5%, within 2 se", has_call.mean() <= most_by_chance(0.05, len(tables)))
        table = ranked(data, types).query("padj < 1e-6 and fraction_in >= 0.25 and log2FoldChange > 1")
        ok = (table["status"] == "ok").mean()
        yield Mark(
            f"{name}: clear markers whose status is ok", f"{ok:.1%} of {len(table):,}", "at least 95%", ok >= 0.95
        )
