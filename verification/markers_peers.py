"""Normal p-values against SciPy and scores against scanpy, on the detected genes of pbmc3k and kang_ifnb, as logs.

Each figure is the worst over groups and genes, against the rest and against a reference. scanpy keeps scores as
float32. The layouts are CSR, CSC and dense, each in memory, in h5ad, in Zarr and in Dask."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from anndata import AnnData
from scipy import sparse, stats

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Agreement, Mark
from wellpowered.core.checks import quiet
from wellpowered.core.threads import blocks

rank_sum = partial(stats.mannwhitneyu, use_continuity=False, method="asymptotic")


def logged(data):
    values = sparse.csr_matrix(data.X, dtype=np.float32, copy=True)
    totals = np.asarray(values.sum(axis=1)).ravel()
    values.data = np.log1p(values.data / totals.repeat(np.diff(values.indptr)) * np.float32(1e4))
    return AnnData(values, data.obs.copy(), data.var.copy(), uns={"log1p": {"base": None}})


def scipy_error(table, values, labels):
    """The largest relative error of a p-value. Where SciPy has none, because a gene is constant, ours must be 1."""
    reference, worst = table.attrs["reference"], 0.0
    for group, rows in table.sort_values("gene").groupby("group", observed=True):
        other = labels == reference if reference else labels.notna() & (labels != group)
        x, y = (values[chosen.to_numpy()].astype(np.float64) for chosen in (labels == group, other))
        with warnings.catch_warnings(action="ignore"):
            if table.attrs["method"] == "wilcoxon":
                expected = np.concatenate([rank_sum(x[:, span], y[:, span]).pvalue for span in blocks(x.shape[1], 500)])
            else:
                expected = stats.ttest_ind(x, y, equal_var=False).pvalue
        expected = np.nan_to_num(expected, nan=1.0)
        worst = np.maximum(worst, np.max(np.abs(rows["pvalue"].to_numpy() - expected) / np.maximum(expected, 1e-300)))
    return worst


def scanpy_error(table, data):
    """The largest error of a score, relative to the larger of 1 and its size."""
    used = table.attrs
    with warnings.catch_warnings(action="ignore"):
        import scanpy

        data = AnnData(data.X.astype(np.float64), data.obs.astype({used["groupby"]: "category"}), data.var)
        options = {"method": used["method"], "tie_correct": used["tie_correct"]}
        scanpy.tl.rank_genes_groups(data, used["groupby"], reference=used["reference"] or "rest", **options)
        theirs = scanpy.get.rank_genes_groups_df(data, None)
    both = table.merge(theirs, left_on=["group", "gene"], right_on=["group", "names"])
    assert len(both) == len(table)
    return np.max(np.abs(both["stat"] - both["scores"]).to_numpy() / np.maximum(np.abs(both["stat"]), 1))


def layouts(data):
    import dask.array

    for values in (data.X, data.X.tocsc(), data.X.toarray()):
        yield AnnData(values, data.obs, data.var, data.uns)
        yield AnnData(dask.array.from_array(values, (1000, 5000), asarray=False), data.obs, data.var, data.uns)
        for store in ("h5ad", "zarr"):
            with tempfile.TemporaryDirectory() as folder:
                with warnings.catch_warnings(action="ignore"):
                    getattr(AnnData(values, data.obs.copy(), data.var), f"write_{store}")(Path(folder, "cells"))
                yield wp.io.read_cells(Path(folder, "cells"), backed=True)


def run():
    for name, groupby in (("pbmc3k", "cell_type"), ("kang_ifnb", "cluster_id")):
        folder = SHARED / "data/single_cell" / name
        data = logged(wp.io.read_cells(folder, labels=folder / "labels.tsv"))
        data = data[:, data.X.getnnz(axis=0) > 0].copy()
        data.strings_to_categoricals()  # As writing a file does, which sets the order of the groups.
        labels, dense = data.obs[groupby], data.X.toarray()
        labelled = data[labels.notna()].copy()
        tables = []
        for method in ("wilcoxon", "t-test"):
            rank = quiet()(partial(wp.markers.rank, groupby=groupby, pvalues="normal"))
            pair = [rank(data, method=method, reference=each) for each in (None, labels.iloc[0])]
            tables += pair
            error = np.max([scipy_error(table, dense, labels) for table in pair])
            yield Agreement(f"{name}, {method}: p-values against SciPy", f"{error:.1e}", "1e-9 relative", error < 1e-9)
            error = np.max([scanpy_error(table, labelled) for table in pair])
            yield Agreement(f"{name}, {method}: scores against scanpy", f"{error:.1e}", "1e-6", error < 1e-6)
        same = [
            all(
                table.equals(rank(other, **{key: table.attrs[key] for key in ("method", "reference")}))
                for table in tables
            )
            for other in layouts(data)
        ]
        yield Mark(
            f"{name}: layouts that give the same tables to the bit", f"{sum(same)} of {len(same)}", "all", all(same)
        )
