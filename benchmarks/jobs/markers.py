from functools import partial

import wellpowered as wp
from benchmarks.harness import SHARED, Job, command, scratch

#: Cells and genes. About 12% of the values are not zero.
SHAPES = {"small": (3_000, 10_000), "usual": (50_000, 5_000), "large": (500_000, 2_000)}
LAYOUTS = ("csr", "csc", "dense")


def cells(size, groups=10, layout="csr", logged=True):
    """Counts with uneven genes, libraries and groups. Group 0, the reference, has a tenth of the cells."""
    import anndata
    import numpy as np
    import pandas as pd
    from scipy import sparse

    (count, genes), rng = SHAPES[size], np.random.default_rng(1)
    drawn = min(count, 2_500)  # Drawing is slow, so large matrices repeat these cells, each with a library of its own.
    rates = np.outer(rng.lognormal(0, 0.4, drawn), rng.lognormal(-3.1, 1.7, genes))
    values = sparse.csr_matrix(rng.poisson(rates).astype(np.float32))[rng.permutation(count) % drawn]
    if logged:
        libraries = np.asarray(values.sum(axis=1)).ravel() + rng.integers(0, 200, count)
        values.data /= libraries.astype(np.float32).repeat(np.diff(values.indptr))
        np.log1p(values.data * np.float32(1e4), out=values.data)
    # Every group gets two cells, which scanpy needs, so there may be fewer groups than were asked for.
    groups = group_count(size, groups)
    codes = np.arange(count) % (groups - 1) + 1
    codes[-count // 10 :] = 0
    labels = pd.Categorical.from_codes(rng.permutation(codes), [str(group) for group in range(groups)])
    obs = pd.DataFrame(
        {"group": labels, "sample": pd.Categorical(rng.integers(0, 8, count))}, np.arange(count).astype(str)
    )
    values = values.toarray() if layout == "dense" else values.asformat(layout)
    var = pd.DataFrame(index=[f"gene{gene}" for gene in range(genes)])
    return anndata.AnnData(values, obs, var, uns={"log1p": {"base": None}} if logged else {})


def group_count(size, groups):
    return min(groups, SHAPES[size][0] * 9 // 20)


def ours(size, groups=10, layout="csr", threads=1, logged=True, **options):
    return partial(wp.markers.rank, cells(size, groups, layout, logged), "group", threads=threads, **options)


def illico(size, groups, layout, reference, threads=1):
    import illico
    from loguru import logger

    logger.remove()
    options = {"reference": reference, "n_threads": threads, "use_continuity": False}
    return partial(illico.asymptotic_wilcoxon, cells(size, groups, layout), True, "group", **options)


def scanpy(size, groups, layout, reference, method, threads=1):
    import numba
    import scanpy

    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    data = cells(size, groups, layout)
    return partial(scanpy.tl.rank_genes_groups, data, "group", method=method, reference=reference or "rest")


def crest(size, method):
    import crest

    frame = crest.BioFrame.from_anndata(cells(size))
    return partial(crest.tl.rank_genes_groups, frame, "group", method=method, n_genes=None, tie_correct=True)


def describe(size, groups=10, layout="csr"):
    count, genes = SHAPES[size]
    return f"{count:,} cells, {genes:,} genes, {group_count(size, groups):,} groups, {layout}"


def test(method, size, groups=10, layout="csr", reference=None, threads=1, with_peers=True):
    if method == "wilcoxon":
        peers = {"illico": partial(illico, size, groups, layout, reference, threads)}
    else:
        peers = {"scanpy": partial(scanpy, size, groups, layout, reference, method, threads)}
    if (groups, layout, reference, threads) == (10, "csr", None, 1) and method != "logreg" and size != "large":
        peers["crest-sc"] = partial(crest, size, method)
    name = f"markers.rank, {method} against {'a reference' if reference else 'the rest'}"
    name += ", two threads" * (threads == 2)
    work = partial(ours, size, groups, layout, threads, method=method, reference=reference)
    return Job(name, size, describe(size, groups, layout), work, peers if with_peers else {}, threads)


def real_logreg(ours):
    """Random labels are a worst case for a classifier, so it is timed on real ones too."""
    import scanpy

    folder = SHARED / "data/single_cell/pbmc3k"
    data = wp.io.read_cells(folder, labels=folder / "labels.tsv")
    data = data[data.obs["cell_type"].notna()].copy()
    scanpy.pp.normalize_total(data, target_sum=1e4)
    scanpy.pp.log1p(data)
    rank = partial(wp.markers.rank, threads=1) if ours else scanpy.tl.rank_genes_groups
    return partial(rank, data, "cell_type", method="logreg")


def on_disk(size):
    path = scratch() / "cells.h5ad"
    cells(size).write_h5ad(path)
    return path


def streamed(size):
    return partial(wp.markers.rank, wp.io.read_cells(on_disk(size), backed=True), "group", threads=1)


def in_dask(size):
    import dask.array

    data = cells(size)
    data.X = dask.array.from_array(data.X, (10_000, -1), asarray=False, name=False)
    dask.config.set(scheduler="synchronous")
    return partial(wp.markers.rank, data, "group", threads=1)


def after_rank(size, function):
    data = cells(size)
    return partial(function, wp.markers.rank(data, "group"), data)


def rank_command(size, *options):
    return command("markers", "rank", on_disk(size), "--groupby", "group", "--threads", 1, *options)


def simulate(count):
    return partial(wp.markers.simulate, cells=count, genes=count // 100 + 90, rng=1, threads=1)


AFTER_RANK = {
    "markers.to_scanpy": lambda table, data: wp.markers.to_scanpy(table, data),
    "markers.top and describe": lambda table, _: (wp.markers.top(table), wp.markers.describe(table)),
    "report.markers, with its plots": lambda table, data: wp.report.markers(table, data, threads=1).html(),
}
JOBS = [
    *(test("wilcoxon", size, groups, layout, reference)
      for size in ("small", "usual") for groups in (10, 2000) for layout in LAYOUTS for reference in (None, "0")),
    *(test("wilcoxon", "large", groups, layout, reference)
      for groups, layout, reference in ((10, "csr", None), (2000, "csr", "0"), (10, "csc", "0"), (2000, "csc", None))),
    test("wilcoxon", "usual", threads=2),
    *(test("t-test", size) for size in SHAPES),
    *(test("t-test", "small", layout=layout) for layout in ("csc", "dense")),
    test("t-test", "usual", reference="0"),
    test("t-test", "small", 2000, reference="0"),
    test("t-test", "usual", 2000, with_peers=False),
    test("logreg", "small"),
    Job("markers.rank, logreg against the rest", "usual", "pbmc3k, 9 cell types", partial(real_logreg, True),
        {"scanpy": partial(real_logreg, False)}),
    Job("markers.rank, from counts", "usual", describe("usual"), partial(ours, "usual", logged=False)),
    Job("markers.rank, within 8 strata", "usual", describe("usual"), partial(ours, "usual", strata="sample")),
    *(Job(name, size, describe(size), partial(work, size)) for size in SHAPES
      for name, work in (("markers.rank, from h5ad on disk", streamed), ("markers.rank, from Dask", in_dask))),
    *(Job(name, size, describe(size), partial(after_rank, size, function))
      for name, function in AFTER_RANK.items() for size in SHAPES),
    *(Job("markers.simulate", size, f"{count:,} cells, {count // 100 + 90:,} genes", partial(simulate, count))
      for size, count in zip(SHAPES, (1_000, 30_000, 100_000), strict=True)),
    *(Job(" ".join(["wellpowered markers rank", *options]), size, describe(size), partial(rank_command, size, *options))
      for options in ([], ["--no-report"]) for size in SHAPES),
    Job("wellpowered markers simulate", "small", "1,000 cells, 100 genes", partial(command, "markers", "simulate")),
]  # fmt: skip
