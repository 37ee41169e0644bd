import tempfile
import tracemalloc
import warnings

import anndata
import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import wellpowered as wp
from wellpowered.data.matrix import pieces

OPTIONS = [
    {},
    {"method": "t-test", "reference": "b", "auc": True},
    {"strata": "sample", "groups": ["c", "a"], "genes": [f"g{gene}" for gene in range(140, 20, -3)]},
    {"method": "t-test", "genes": ["g3", "g149"]},
]


def shuffled(matrix):
    order = np.lexsort((np.random.default_rng(0).random(matrix.nnz), matrix.tocoo().coords[matrix.format == "csc"]))
    return type(matrix)((matrix.data[order], matrix.indices[order], matrix.indptr), matrix.shape)


def repeated(matrix):
    """Every entry as two, one of which may be an explicit zero."""
    halves = np.column_stack([matrix.data // 2, matrix.data - matrix.data // 2]).ravel()
    return sparse.csr_matrix((halves, matrix.indices.repeat(2), 2 * matrix.indptr), matrix.shape)


def with_zeros(matrix):
    full = sparse.csr_matrix(matrix.toarray() + 1)
    full.data -= 1
    return full


def wide_indices(matrix):
    matrix = sparse.csr_array(matrix, dtype=np.int64)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


LAYOUTS = {
    "csc": lambda x: x.tocsc(),
    "dense": lambda x: x.toarray(),
    "fortran float16": lambda x: np.asfortranarray(x.toarray(), np.float16),
    "int64": wide_indices,
    "unsorted csr": shuffled,
    "unsorted csc": lambda x: shuffled(x.tocsc()),
    "repeated": repeated,
    "explicit zeros": with_zeros,
    "dask dense": lambda x: da.from_array(x.toarray(), chunks=(170, 60)),
}


def assert_same_tables(data, expected, **extra):
    for options in OPTIONS:
        table = wp.markers.rank(data, "group", **options, **extra)
        pd.testing.assert_frame_equal(table, wp.markers.rank(expected, "group", **options, threads=1), check_exact=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_bits(cells, small_blocks, layout):
    data = anndata.AnnData(LAYOUTS[layout](cells.X), cells.obs, cells.var)
    before = [np.copy(getattr(data.X, name)) for name in ("data", "indices")] if sparse.issparse(data.X) else None
    assert_same_tables(data, cells, threads=3)
    if before:
        np.testing.assert_array_equal(before, [data.X.data, data.X.indices])


@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
@pytest.mark.parametrize("store", ["h5ad", "zarr"])
def test_on_disk(cells, small_blocks, tmp_path, layout, store):
    data = anndata.AnnData(cells.X.toarray() if layout == "dense" else cells.X.asformat(layout), cells.obs, cells.var)
    with warnings.catch_warnings(action="ignore"):
        getattr(data.copy(), f"write_{store}")(tmp_path / "cells")
    assert_same_tables(wp.io.read_cells(tmp_path / "cells", backed=True), cells, threads=2)
    if store == "h5ad":
        assert_same_tables(anndata.read_h5ad(tmp_path / "cells", backed="r"), cells)


@pytest.mark.parametrize("layout", ["csr", "dense"])
@pytest.mark.parametrize("has_room", [True, False])
def test_a_large_file_of_rows_is_read_once_for_ranking(cells, small_blocks, tmp_path, monkeypatch, layout, has_room):
    values = cells.X.toarray() if layout == "dense" else cells.X
    anndata.AnnData(values, cells.obs, cells.var).write_h5ad(tmp_path / "cells.h5ad")
    data, expected = wp.io.read_cells(tmp_path / "cells.h5ad", backed=True), wp.markers.rank(cells, "group")
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder if has_room else folder / "missing"))
    read, load = [], pieces.load
    monkeypatch.setattr(pieces, "load", lambda array, rows, *more: read.append(rows.start) or load(array, rows, *more))
    pd.testing.assert_frame_equal(wp.markers.rank(data, "group", threads=2), expected, check_exact=True)
    assert (read.count(0) == 2) == has_room  # The survey, and then the copy.
    assert not list(folder.iterdir())


def test_on_a_cluster(cells):
    from dask.distributed import Client

    array = da.from_array(cells.X, chunks=(150, 150), asarray=False)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        assert_same_tables(anndata.AnnData(array.persist(), cells.obs, cells.var), cells)


def test_logreg_on_other_layouts(cells, small_blocks):
    genes = list(cells.var_names[:20])
    tables = [
        wp.markers.rank(anndata.AnnData(x, cells.obs, cells.var), "group", method="logreg", genes=genes, threads=1)
        for x in (cells.X, cells.X.tocsc(), cells.X.toarray())
    ]
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0], atol=1e-4)


def test_layers_raw_and_views(cells):
    data = anndata.AnnData(-cells.X, cells.obs, cells.var, layers={"counts": cells.X}, raw=cells.copy())
    assert_same_tables(data, cells, layer="counts")
    assert_same_tables(data[:, :10], cells, use_raw=True)
    assert_same_tables(cells[::2], cells[::2].copy())


@pytest.mark.parametrize("layout", ["csr", "csc", "dense"])
@pytest.mark.parametrize("method", ["wilcoxon", "t-test"])
def test_extra_memory_is_under_half_the_matrix(annotate, layout, method):
    counts = np.random.default_rng(0).integers(0, 3, (4000, 1000), np.int8).astype(np.float32)
    values = counts if layout == "dense" else sparse.csr_matrix(counts).asformat(layout)
    data = annotate(values, np.arange(4000) % 10)
    wp.markers.rank(data, "group", method=method)
    tracemalloc.start()
    table = wp.markers.rank(data, "group", method=method, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (counts.nbytes if layout == "dense" else 8 * values.nnz) / 2 + table.memory_usage().sum()
