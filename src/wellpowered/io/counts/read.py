"""Count tables, in whatever form the tool that counted wrote them."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_choice, listing
from wellpowered.data.bulk.corrected import method_in
from wellpowered.data.bulk.normalised import NAMED_UNIT, unit_in
from wellpowered.data.matrix.arrays import dense, load
from wellpowered.data.matrix.containers import open_cells
from wellpowered.data.samples import as_sheet, match_samples
from wellpowered.data.tables import TableLike, is_table
from wellpowered.io.cells.read import holds_cells, read_cells
from wellpowered.io.counts.files import read_files, tool_of
from wellpowered.io.counts.result import CountTable, count_table
from wellpowered.io.counts.table import open_counts, read_matrix
from wellpowered.io.tables.source import check_cells, reading

Strand = Literal["unstranded", "forward", "reverse"]
GenesIn = Literal["rows", "columns"]


def read_counts(
    path: str | Path,
    samples: TableLike | Sequence[str] | None = None,
    *,
    tx2gene: str | Path | None = None,
    lengths: str | Path | None = None,
    strand: Strand | None = None,
    genes_in: GenesIn | None = None,
    sheet: str | None = None,
    layer: str | None = None,
    na_as_zero: bool = False,
) -> CountTable:
    """Read counts from a table, a folder with a file a sample, or single-cell data.

    samples: a sample sheet or its names. Columns get its names, and those that it does not list are left out.
    tx2gene: a GTF, or a table of transcript and gene, to sum Salmon, kallisto or RSEM transcripts by gene.
    lengths: a table of the same genes and samples with their lengths, such as nf-core's gene_lengths.tsv.
    strand: which of STAR's columns to use. Default: chosen from the data.
    genes_in: which way round a table is. Default: found from the sample names, or else the header.
    sheet: the sheet of a workbook, or the object in an .RData file. layer: of h5ad or Zarr data, or "X" or "raw".
    na_as_zero: read blanks, and genes that a sample's file lacks, as 0. That is right for lists of the genes seen.
    """
    path = Path(path)
    check_choice("strand", strand, [None, "unstranded", "forward", "reverse"])
    check_choice("genes_in", genes_in, [None, "rows", "columns"])
    if isinstance(samples, Iterable) and not is_table(samples):
        samples = pd.DataFrame(index=list(samples))
    elif samples is not None:
        samples = as_sheet(samples)
    if holds_cells(path):
        result = _from_cells(path, samples, layer)
    elif path.is_dir() or tool_of(table := open_counts(path, sheet)):
        result = read_files(path, samples, tx2gene, strand, na_as_zero)
    else:
        result = read_matrix(table, samples, genes_in, na_as_zero)
        if unit := unit_in([f"{path.name} {sheet or ''}"]):
            result.counts.attrs[NAMED_UNIT] = unit
    if tx2gene is not None and result.lengths is None:
        raise WellpoweredError(
            f"tx2gene is for Salmon, kallisto and RSEM files of transcripts, which {path} is not. Leave it out."
        )
    beside = path.parent / path.name.replace("gene_counts.tsv", "gene_lengths.tsv")
    if lengths is None and beside != path and beside.is_file():
        hint = f"To use length offsets as tximport does, add --lengths {beside}."
        result = replace(result, notes=(*result.notes, hint))
    if lengths is not None:
        wanted = list(result.counts.columns) if samples is None else samples
        sizes = read_counts(lengths, wanted, genes_in=genes_in).counts
        sizes = sizes.reindex(index=result.counts.index, columns=result.counts.columns).astype(np.float64)
        if (wrong := ~(sizes > 0).all(axis=1)).any():
            raise WellpoweredError(
                f"{lengths} has no positive length for {listing(sizes.index[wrong])}. Use the lengths that were written"
                " with these counts."
            )
        result = replace(result, lengths=sizes)
    return result


def _from_cells(path: Path, samples: pd.DataFrame | None, layer: str | None) -> CountTable:
    """The observations of single-cell data as the samples of a dense table."""
    data = read_cells(path, backed=True)
    with reading(path):
        given = open_cells(data, layer, counts=True)
        names, notes = list(given.cells), [*data.uns.get("notes", []), *given.notes]
        paired = None if samples is None else match_samples(samples, names, "observation", str(path), notes)
        check_cells(path, len(given.features), len(names if paired is None else paired))
        if paired is not None:
            given, names = given.take(np.array(list(paired))), list(paired.values())
        values = dense(load(given.array))
        values = values.astype(np.int64 if values.dtype.kind in "iub" else np.float64, copy=False)
    symbols = None if given.symbols is None else given.symbols.to_numpy(object)
    corrected = given.corrected or method_in([given.features.name, given.cells.name])
    return count_table(values.T, given.features.to_numpy(object), symbols, names, str(path), notes, corrected)
