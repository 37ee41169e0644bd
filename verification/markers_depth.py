"""Markers of a random group of real cells that was sequenced less deeply than the others, or more.

One side keeps a share of its reads, so there is nothing to find. A group has a marker if any gene, up or down, has
padj < 0.05. Groups have 20 to 2,000 cells, and the others number 1,000 or more. Where a data set has too few cells for
that, some are drawn twice. Cultured cells are cut to 3,000 random genes at most, and their counts rounded.

A clear marker of a real cell type is in a quarter of its cells, twofold higher, and has a padj under 1e-6 if depth is
ignored: by the tails of shuffled labels or, which takes in weaker ones, by normal p-values. It is kept if its default
padj is under 0.05.

The method was set on pbmc3k and mixology_celseq2, in six variants. The sixth failed on kang_ifnb (9.6%), which then
served for five more. The last of those failed on neurosphere_10x with 0.8 of the reads (11.2%), which led to one more.
That file is normalised, so its rounded values have nearly equal totals. Nothing was tuned on mixology_dropseq.
"""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark
from verification.markers_level import CELL_TYPES
from verification.markers_peers import logged
from wellpowered.core.checks import quiet

DEALS, SIZES, KEPT, FEWEST_OTHERS = 10, (20, 100, 500, 2000), (0.8, 0.5, 0.25), 1000
TARGET, HIGHEST = "5%, fails over 8%", 0.08
DEFAULT = "Wilcoxon"


def blood(name):
    folder = SHARED / "data/single_cell" / name
    return wp.io.read_cells(folder, labels=folder / "labels.tsv")


def alike_cells():
    """For each data set, the counts of its CD4 T cells and CD14 monocytes, or of all its cultured cells."""
    for name, types in CELL_TYPES.items():
        data = blood(name)
        counts = sparse.csr_array(data.X)[data.obs[types].str.contains("CD4|CD14", na=False).to_numpy()]
        yield name, counts[:, counts.sum(axis=0) > 0]
    for name in ("mixology_celseq2", "mixology_dropseq", "neurosphere_10x"):
        counts = sparse.csr_array(wp.io.read_cells(SHARED / f"data/cycle/{name}.h5ad").X)
        counts.data = np.rint(counts.data)
        genes = np.random.default_rng(1).choice(counts.shape[1], min(counts.shape[1], 3000), replace=False)
        yield name, counts[:, np.sort(genes)]


def thinned(counts, size, kept, is_deeper, rng):
    cells = size + max(size, FEWEST_OTHERS)
    counts = counts[rng.permutation(np.resize(rng.permutation(counts.shape[0]), cells))].tocsc()
    place = np.arange(cells)
    is_thinned = ((place < size) != is_deeper)[counts.indices]
    counts.data[is_thinned] = rng.binomial(counts.data[is_thinned].astype(int), kept)
    counts.eliminate_zeros()
    labels = np.where(place < size, "group", np.where(place % 2, "reference", "others"))
    return AnnData(counts, pd.DataFrame({"label": labels, "batch": rng.integers(3, size=cells)}, place.astype(str)))


@quiet()
def false_markers(data, rng):
    """For each way to test, how many genes are called."""
    linear = sparse.csc_array(data.X * (1e4 / data.X.sum(axis=1))[:, None])
    data.layers.update(linear=linear, logs=linear.log1p())
    listed = rng.choice(data.var_names[np.diff(data.X.indptr) > data.n_obs / 20], 20, replace=False)
    settings = {
        DEFAULT: {"layer": "logs"},
        "against a reference": {"reference": "reference"},
        "within strata": {"strata": "batch"},
        "a list of 20 genes": {"layer": "logs", "genes": listed},
        "t-test": {"layer": "logs", "method": "t-test"},
        "t-test_overestim_var, against a reference": {"method": "t-test_overestim_var", "reference": "reference"},
        "t-test, not logged": {"layer": "linear", "method": "t-test"},
        "normal p-values": {"layer": "logs", "pvalues": "normal"},
    }
    tables = (wp.markers.rank(data, "label", groups=["group"], threads=1, **each) for each in settings.values())
    return {setting: (table["padj"] < 0.05).sum() for setting, table in zip(settings, tables, strict=True)}


def level_marks(name, counts):
    rng, designs = np.random.default_rng(2), list(product(SIZES, KEPT, (False, True))) * DEALS
    calls = pd.DataFrame(
        [false_markers(thinned(counts, *design, rng), rng) for design in designs],
        pd.MultiIndex.from_tuples(designs, names=["size", "kept", "is_deeper"]),
    )
    what, normal = f"{name}: {len(calls)} groups with a marker", calls.pop("normal p-values")
    for setting, share in (calls > 0).mean().items():
        yield Mark(f"{what}, {setting}", f"{share:.1%}", TARGET, share <= HIGHEST)
    levels = {"kept": "share of reads (0.25, 0.5, 0.8)", "size": f"size {SIZES}", "is_deeper": "side (shallow, deep)"}
    for level, by in levels.items():
        shares = (calls[DEFAULT] > 0).groupby(level).mean()
        shown = ", ".join(f"{share:.1%}" for share in shares)
        yield Mark(f"{name}: Wilcoxon by {by}", shown, TARGET, shares.max() <= HIGHEST)
    yield Mark(f"{what}, normal p-values", f"{(normal > 0).mean():.0%}, {normal.mean():,.0f} genes each")


@quiet()
def logged_tables(data, types, method, reference):
    """The default table, and those that ignore depth."""
    ranked = partial(wp.markers.rank, data, types, method=method, reference=reference, threads=1)
    blind = {"normal": ranked(pvalues="normal")}
    if method == "wilcoxon":
        blind["shuffled"] = ranked(scale="scaled")  # Scaled values are not searched for depth.
    return ranked(), blind


def power_marks(name, types):
    data = logged(blood(name))
    for method, reference in product(("wilcoxon", "t-test"), (None, data.obs[types].mode()[0])):
        table, blind = logged_tables(data, types, method, reference)
        for tails, other in blind.items():
            clear = (other["padj"] < 1e-6) & (table["fraction_in"] >= 0.25) & (table["log2FoldChange"] > 1)
            kept = (table["padj"][clear] < 0.05).mean()
            what = f"{name}: markers kept that are clear by {tails} tails, {method} against {reference or 'the rest'}"
            yield Mark(what, f"{kept:.1%} of {clear.sum():,}", "at least 95%", kept >= 0.95)


def run():
    for name, counts in alike_cells():
        yield from level_marks(name, counts)
    for name, types in CELL_TYPES.items():
        yield from power_marks(name, types)
