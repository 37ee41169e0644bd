"""Loom files, as velocyto, SCENIC and Seurat write them: HDF5 with a dense matrix of genes by cells."""

import html
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from wellpowered.core.threads import blocks
from wellpowered.data.matrix.layouts import exact_float

if TYPE_CHECKING:
    import h5py

GENE_ATTRIBUTES = ("Gene", "var_names", "gene_names", "gene_name", "Accession")
CELL_ATTRIBUTES = ("CellID", "obs_names", "cell_names", "cell_id", "barcode")
BLOCK_VALUES = 2**24


def is_loom(file: "h5py.File") -> bool:
    return "row_attrs" in file and "col_attrs" in file and "matrix" in file


def read_loom(file: "h5py.File") -> AnnData:
    genes, cells = file["matrix"].shape
    obs = _attributes(file["col_attrs"], CELL_ATTRIBUTES, cells)
    var = _attributes(file["row_attrs"], GENE_ATTRIBUTES, genes)
    layers = {name: _by_cell(layer) for name, layer in file.get("layers", {}).items()}
    return AnnData(_by_cell(file["matrix"]), obs, var, layers=layers)


def _attributes(group: "h5py.Group", naming: tuple[str, ...], length: int) -> pd.DataFrame:
    """Those with one value a row, indexed by the first of `naming` that is there."""
    columns = {
        name: _texts(each) if each.dtype.kind in "SO" else each[:]
        for name, each in group.items()
        if each.shape == (length,) and each.dtype.kind != "V"
    }
    names = next((columns.pop(name) for name in naming if name in columns), np.arange(length))
    return pd.DataFrame(columns, pd.Index(names.astype(str), dtype=object))


def _texts(attribute: "h5py.Dataset") -> np.ndarray:
    """Before version 3, loom holds ASCII only, and writes é as &#233;."""
    texts = attribute.asstr("utf-8")[:]
    return np.array([html.unescape(text) if "&#" in text else text for text in texts], object)


def _by_cell(matrix: "h5py.Dataset") -> sparse.csr_matrix:
    genes, cells = matrix.shape
    chunk = (matrix.chunks or (1, 1))[1]  # Chunks are unpacked whole, so split none.
    width = max(BLOCK_VALUES // max(genes, 1) // chunk, 1) * chunk
    parts = [sparse.csr_matrix(matrix[:, span].T, dtype=exact_float(matrix.dtype)) for span in blocks(cells, width)]
    return sparse.vstack(parts, "csr")
