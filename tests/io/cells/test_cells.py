import gzip
import warnings

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import wellpowered as wp
from tests.io.compare import assert_same_table
from wellpowered import WellpoweredError

VALUES = np.array([[1, 0, 2], [0, 0, 3], [4, 5, 0], [0, 1, 1]])
CELLS, GENES = [f"AAACCCGGGTTTAC{base}-1" for base in "ACGT"], ["NA", "g2", "g3"]
MATRIX = "%%MatrixMarket matrix coordinate integer general\n%\n3 4 7\n" + "".join(
    f"{gene + 1} {cell + 1} {VALUES[cell, gene]}\n" for cell, gene in np.argwhere(VALUES)
)


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


@pytest.fixture
def tenx(write):
    write(gzip.compress("\n".join(CELLS).encode()), "run/GSM1_barcodes.tsv.gz")
    write("e1\tNA\tGene Expression\ne2\tg2\tGene Expression\ne3\tCD3\tAntibody Capture\n", "run/GSM1_features.tsv")
    return write(MATRIX, "run/GSM1_matrix.mtx").parent


def test_10x_with_a_prefix_and_antibodies(tenx):
    data = wp.io.read_cells(tenx)
    assert (list(data.obs_names), list(data.var_names)) == (CELLS, GENES[:2])
    np.testing.assert_array_equal(dense(data.X), VALUES[:, :2])
    assert "Antibody Capture" in data.uns["notes"][0]


def test_10x_files_that_do_not_belong_together(tenx, write):
    write(MATRIX[:-12], "run/GSM1_matrix.mtx")
    with pytest.raises(WellpoweredError, match="cut short"):
        wp.io.read_cells(tenx)
    write(MATRIX.replace("3 4 7", "3 9 7"), "run/GSM1_matrix.mtx")
    with pytest.raises(WellpoweredError, match="4 barcodes"):
        wp.io.read_cells(tenx)


def test_labels_are_joined_by_name(tenx, write):
    labels = write(f",cluster\n{CELLS[2][:-2]},01\n{CELLS[0][:-2]},2\n{CELLS[1][:-2]},NA\n")
    data = wp.io.read_cells(tenx, labels=labels)
    assert data.obs["cluster"].fillna("none").tolist() == ["2", "none", "01", "none"]
    with pytest.raises(WellpoweredError, match="No barcode"):
        wp.io.read_cells(tenx, labels=write("barcode,cluster\nx,1\n"))


@pytest.mark.parametrize("turned", [False, True])
def test_a_table_either_way_round(turned, write):
    table = pd.DataFrame(VALUES, CELLS, GENES)
    data = wp.io.read_cells(write((table.T if turned else table.assign(cluster=[1, 1, 2, 2])).to_csv()))
    assert_same_table(data.to_df(), table.astype(float))
    assert turned or data.obs["cluster"].tolist() == list("1122")


@pytest.mark.parametrize("kind", ["h5ad", "zarr"])
@pytest.mark.parametrize("layout", [np.array, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata_on_disk(kind, layout, tmp_path):
    data = anndata.AnnData(
        layout(np.log1p(VALUES)), pd.DataFrame(index=CELLS), pd.DataFrame({"symbol": list("ABC")}, GENES)
    )
    data.layers["counts"], data.raw, path = layout(VALUES), data, tmp_path / f"cells.{kind}"
    with warnings.catch_warnings(action="ignore"):
        getattr(data, f"write_{kind}")(path)
    np.testing.assert_array_equal(dense(wp.io.read_cells(path).layers["counts"]), VALUES)
    backed = wp.io.read_cells(path, backed=True)
    for matrix in (backed.X, backed.layers["counts"], backed.raw.X):
        assert not isinstance(matrix, np.ndarray) and not sparse.issparse(matrix)
    read = wp.io.read_counts(path, [CELLS[2], CELLS[0]])
    assert read.counts.to_dict("list") == {CELLS[0]: [1, 0, 2], CELLS[2]: [4, 5, 0]}
    assert read.gene_names.tolist() == list("ABC")


@pytest.mark.parametrize(
    "name",
    [
        "10x_formats/1.2.0/filtered_gene_bc_matrices/hg19_chr21",
        "10x_formats/1.2.0/filtered_gene_bc_matrices_h5.h5",
        "10x_formats/1.2.0/multiple_genomes.h5",
        "10x_formats/3.0.0/filtered_feature_bc_matrix",
        "10x_formats/3.0.0/filtered_feature_bc_matrix.h5",
        "10x_pbmc68k_reduced.h5ad",
        "kang_ifnb",
        "pbmc3k",
    ],
)
def test_real_data_against_scanpy(name, shared):
    path, options = shared / "data/single_cell" / name, {"genome": "hg19_chr21"} if "multiple" in name else {}
    labels = path / "labels.tsv" if (path / "labels.tsv").exists() else None
    with warnings.catch_warnings(action="ignore"):
        import scanpy

        known = {"": scanpy.read_10x_mtx, ".h5": scanpy.read_10x_h5, ".h5ad": scanpy.read_h5ad}[path.suffix](
            path, **options
        )
    ours = wp.io.read_cells(path, labels=labels, **options)
    assert (sparse.csr_matrix(ours.X) != sparse.csr_matrix(known.X)).nnz == 0
    assert list(ours.obs_names) == list(known.obs_names)
    assert list(ours.var_names) == list(known.var_names)
    if known.raw is not None:
        assert (ours.raw.X != known.raw.X).nnz == 0
    if labels:
        table = pd.read_csv(labels, sep="\t", index_col=0, dtype=str).reindex(known.obs_names)
        assert ours.obs.fillna("").to_numpy().tolist() == table.fillna("").to_numpy().tolist()


def test_old_loom_files_escape_what_is_not_ascii(tmp_path):
    with h5py.File(tmp_path / "old.loom", "w") as file:
        file["matrix"] = np.eye(2)
        file["row_attrs/Gene"], file["col_attrs/CellID"] = np.array([b"A", b"B"]), np.array([b"c1", b"c2"])
        file["col_attrs/type"] = np.array([b"na&#239;ve T", b"B&T"])
    assert wp.io.read_cells(tmp_path / "old.loom").obs["type"].tolist() == ["naïve T", "B&T"]
