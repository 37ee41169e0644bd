"""What Cell Ranger writes: a Matrix Market folder or an HDF5 file, in the layouts before and since version 3."""

import re
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.io import mmread

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.data.labels import require_name
from wellpowered.data.matrix.features import ACCESSION
from wellpowered.io.cells.annotated import checked
from wellpowered.io.counts.genes import gene_index
from wellpowered.io.tables.numerals import is_numeral
from wellpowered.io.tables.source import check_cells, plain_name, read_bytes
from wellpowered.io.tables.table import Table, open_table

if TYPE_CHECKING:
    import h5py

EXPRESSION = "Gene Expression"
LIST_ENDINGS = [f".{kind}{packed}" for kind in ("tsv", "txt", "csv") for packed in ("", ".gz")]
NUMBERED_ROWS = 100
HEADER = re.compile(r"(?i)|x|0|v1|(?:gene|feature|id|barcode|cell|ensembl|symbol|name|index|(?:row|col)names)\D*")


def read_folder(matrix_file: Path, notes: list[str]) -> AnnData:
    """`matrix_file` may have a prefix, as in GEO, which its barcodes and features then share."""
    with ThreadPoolExecutor(1) as pool:  # Unpacking the matrix is the longest step, and releases the GIL.
        unpacked = pool.submit(read_bytes, matrix_file)
        barcodes = _rows(_beside(matrix_file, ["barcodes", "cells"]))
        features = _rows(_beside(matrix_file, ["features", "genes"], may_be_shared=True))
        data = unpacked.result()
    size = re.match(rb"%%MatrixMarket matrix (\w+)[^\n]*\n(?:%[^\n]*\n|\s*\n)*+\s*(\d+)\s+(\d+)[ \t]*(\d*)", data)
    if size is None:
        raise WellpoweredError(f"{matrix_file} is not a Matrix Market file. Copy or export it again.")
    shape = int(size[2]), int(size[3])
    if size[1] == b"array":
        check_cells(matrix_file, *shape)
    elif 4 * int(size[4] or 0) > len(data) or b"\x00" in data:
        raise WellpoweredError(f"{matrix_file} is damaged or cut short. Copy it again.")
    is_turned = abs(len(features) - shape[0]) > 1 or abs(len(barcodes) - shape[1]) > 1
    genes, cells = shape[::-1] if is_turned else shape
    if len(features) - genes not in (0, 1) or len(barcodes) - cells not in (0, 1):  # One more is a header.
        raise WellpoweredError(
            f"{matrix_file} is {shape[0]:,} by {shape[1]:,}, but the files beside it list"
            f" {plural(len(features), 'feature')} and {plural(len(barcodes), 'barcode')}. Use the three files of one"
            " run."
        )
    features, barcodes = _names(features, genes, matrix_file), _names(barcodes, cells, matrix_file)
    matrix = mmread(BytesIO(data if data.endswith(b"\n") else data + b"\n"), spmatrix=True)
    return _assemble(sparse.csr_matrix(matrix if is_turned else matrix.T), barcodes[:, 0], list(features.T), notes)


def _beside(matrix_file: Path, words: list[str], *, may_be_shared: bool = False) -> Table:
    """The list whose name is the matrix's with one of `words` for "matrix", or the folder's only one."""
    stem = plain_name(matrix_file).removesuffix(".mtx")
    before, after = re.split(r"(?:counts?[-_.])?matrix|counts?$|$", stem, maxsplit=1)
    prefixes = dict.fromkeys([before, stem.removesuffix("matrix"), f"{stem}_", f"{stem}."])
    options = [f"{prefix}{word}{after}{ending}" for prefix in prefixes for word in words for ending in LIST_ENDINGS]
    files = [file for option in options if (file := matrix_file.with_name(option)).exists()]
    if not files and may_be_shared:
        files = [
            file for word in words for ending in LIST_ENDINGS for file in matrix_file.parent.glob(f"*{word}{ending}")
        ]
        others = [file.name.partition("matrix")[0] for file in matrix_file.parent.glob("?*matrix.mtx*")]
        is_for_all = len(files) == 1 and not files[0].name.startswith(tuple(others))
        files = files if is_for_all else []
    if not files:
        raise WellpoweredError(
            f"There is no {options[0]} or {options[1]} beside {matrix_file}. Put the run's three files in one folder."
        )
    return open_table(files[0], header=False)


def _rows(table: Table) -> np.ndarray:
    """A list without the row numbers that R and pandas write beside it. Their header, if any, becomes blank."""
    rows = table.frame().to_numpy()
    numbered = [place for place in range(rows.shape[1]) if _count_rows(rows[:NUMBERED_ROWS, place])]
    if numbered and rows.shape[1] > 1 and (numbered[0] == 0 or table.body.delimiter != " "):
        has_header = not is_numeral(rows[0, numbered[0]])
        rows = np.delete(rows, numbered[0], axis=1)
        rows[: int(has_header)] = ""
    if table.body.delimiter == " ":  # Names such as `cell 1`.
        return np.array([[" ".join(row).strip()] for row in rows], object)
    return rows


def _count_rows(column: np.ndarray) -> bool:
    numbers = np.asarray(pd.to_numeric(column, errors="coerce"), float)
    steps = np.diff(numbers[1:] if np.isnan(numbers[0]) else numbers)
    return bool(steps.size and (steps == 1).mean() > 0.75 and np.nanmin(numbers) <= 2)


def _names(rows: np.ndarray, length: int, matrix_file: Path) -> np.ndarray:
    """A list without its header."""
    if len(rows) > length and not HEADER.fullmatch(rows[0, 0]):
        raise WellpoweredError(f"A list beside {matrix_file} has one name too many. Use the three files of one run.")
    if len(rows) == length and rows[0, 0] in ("", "x"):
        raise WellpoweredError(f"A list beside {matrix_file} has one name too few. Use the three files of one run.")
    rows = rows[len(rows) - length :]
    if (rows == "").all(axis=1).any():
        raise WellpoweredError(f"A list beside {matrix_file} has rows with no name. Export it again.")
    return (
        rows[:, 1:] if rows.shape[1] > 2 and (rows[:, 0] == rows[:, 1]).all() and EXPRESSION not in rows[:, 2] else rows
    )


def read_hdf5(file: "h5py.File", path: Path, genome: str | None, notes: list[str]) -> AnnData:
    def text(group: "h5py.Group", name: str) -> np.ndarray:
        return group[name].asstr("utf-8")[:]

    def matrix(group: "h5py.Group") -> sparse.spmatrix:
        genes, cells = group["shape"][:]
        return checked(sparse.csr_matrix((group["data"][:], group["indices"][:], group["indptr"][:]), (cells, genes)))

    if "matrix" in file and "features" in file["matrix"]:
        group = file["matrix"]
        features = [text(group["features"], name) for name in ("id", "name", "feature_type")]
        return _assemble(matrix(group), text(group, "barcodes"), features, notes)
    genomes = [name for name in file if hasattr(file[name], "keys") and "gene_names" in file[name]]
    if not genomes:
        raise WellpoweredError(
            f"{path} is an HDF5 file, but neither h5ad nor a 10x matrix. For kallisto, name the folder with"
            " abundance.tsv."
        )
    if genome is not None:
        genomes = [require_name(genome, genomes, f"genome in {path} called")]
    groups = [file[name] for name in genomes]
    barcodes = text(groups[0], "barcodes")
    if any(not np.array_equal(text(group, "barcodes"), barcodes) for group in groups[1:]):
        raise WellpoweredError(
            f"The genomes {listing(genomes)} of {path} have different cells. Choose one with wp.io.read_cells(path,"
            " genome=...)."
        )
    if len(genomes) > 1:
        notes.append(f"Read the genes of the genomes {listing(genomes)} side by side.")
    features = [np.concatenate([text(group, name) for group in groups]) for name in ("genes", "gene_names")]
    return _assemble(sparse.hstack([matrix(group) for group in groups], "csr"), barcodes, features, notes)


def _assemble(matrix: sparse.spmatrix, barcodes: np.ndarray, features: list[np.ndarray], notes: list[str]) -> AnnData:
    """`features` holds their ids and then, as far as the file gives them, their names and their types."""
    ids, names, *more = features if len(features) > 1 else features * 2
    if len(set(names)) < len(names) / 2 and len(set(ids)) == len(ids):  # The second column is no name.
        names, more = ids, [names]
    elif ACCESSION.fullmatch(names[0]) and not any(map(ACCESSION.fullmatch, ids)):
        ids, names = names, ids
    if more and (is_gene := more[0] == EXPRESSION).any() and not is_gene.all():
        kinds = more[0][~is_gene]
        notes.append(f"Left out {plural(len(kinds), 'feature')} of the types {listing(pd.unique(kinds))}.")
        matrix, ids, names = matrix[:, is_gene], ids[is_gene], names[is_gene]
    if matrix.dtype.kind in "iu":
        matrix.data = matrix.data.astype(np.float32 if matrix.data.max(initial=0) < 2**24 else np.float64)
    matrix.sort_indices()
    var = pd.DataFrame({"gene_ids": ids}, index=gene_index(np.where(names == "", ids, names), notes).rename(None))
    if (var.index != names).any():  # The index numbers repeats, and fills blanks.
        var["gene_name"] = names
    return AnnData(matrix, obs=pd.DataFrame(index=pd.Index(barcodes, dtype=object)), var=var)
