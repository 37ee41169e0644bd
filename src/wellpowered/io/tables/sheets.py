"""Tables with a named row for each sample or cell: sample sheets and labels."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from wellpowered.core.errors import WellpoweredError, listing
from wellpowered.data.bulk.identity import GENE_ID_KEYS, GENE_NAME_KEYS
from wellpowered.data.names import unique_genes
from wellpowered.io.tables.numerals import MISSING, is_numeral, typed_unit, with_minus_signs, without_unit
from wellpowered.io.tables.shape import key
from wellpowered.io.tables.table import Table, open_table

SAMPLE_KEYS = ("sample", "samplename", "sampleid", "samples", "samplenames", "sampleids")
CELL_KEYS = ("barcode", "barcodes", "cellbarcode", "cell", "cellid", "cellname", "cells", "obsnames")
BARCODE = re.compile(r"[ACGT]{12}")
_SHEET_KEYS = (*SAMPLE_KEYS, "condition", "group", "treatment", "batch", "genotype", "replicate")
_LABEL_KEYS = (*CELL_KEYS, "cluster", "celltype", "label", "leiden", "louvain", "seuratclusters")


def read_samples(path: str | Path, *, sheet: str | None = None) -> pd.DataFrame:
    """A sample sheet, indexed by its column `sample` or else its first. Every column is text, as typed."""
    table = open_table(path, _SHEET_KEYS, sheet=sheet)
    if "fastq1" in table.keys and "sample" in table.keys:  # An nf-core sheet has a row for each lane of a sample.
        about_samples = [each for each in table.used if not table.keys[each].startswith("fastq")]
        frame = table.frame(only=about_samples).drop_duplicates()
        name = table.names[table.keys.index("sample")]
        return _indexed(frame[[name, *frame.columns.drop(name)]], "sample", table.label)
    frame = named_frame(table, find_name_column(table, SAMPLE_KEYS), "sample")
    for name, column in frame.items():
        if (plain := _plain_numbers(str(name), column.tolist())) != column.tolist():
            before, after = next(pair for pair in zip(column, plain, strict=True) if pair[0] != pair[1])
            frame[name] = plain
            frame.attrs.setdefault("notes", []).append(f"In column {name!r}, read {before!r} as {after}, and so on.")
    return frame


def _plain_numbers(header: str, cells: list[str]) -> list[str]:
    """Measurements without their unit, and (1) and 1- as -1. Labels such as `24 h` stay as they are."""
    present = [cell for cell in cells if cell not in MISSING]
    unit = typed_unit(present)
    is_measured = unit and (f"({unit})" in header or any("." in cell for cell in present))
    if is_measured and len(set(present)) > max(len(present) / 2, 3):
        return without_unit(pa.chunked_array([cells]), unit).to_pylist()
    is_ledger = {cell[-1] in ")-" for cell in present} == {True, False} and all(map(is_numeral, present))
    return with_minus_signs(pa.array(cells)).to_pylist() if is_ledger else cells


def read_labels(path: str | Path, *, sheet: str | None = None) -> pd.DataFrame:
    """Labels of cells as text, indexed by the column `barcode` or else the first."""
    table = open_table(path, _LABEL_KEYS, sheet=sheet)
    return named_frame(table, find_name_column(table, CELL_KEYS), "cell")


def read_names(path: str | Path) -> list[str]:
    """A list of genes: the first column of a table, with or without a header such as `gene`."""
    cells = open_table(path, header=False).frame().iloc[:, 0]
    names = [name for name in cells if name and not name.startswith(("```", "sep="))]
    if names and key(names[0]) in (*GENE_ID_KEYS, *GENE_NAME_KEYS):
        del names[0]
    if not names:
        raise WellpoweredError(f"{path} lists no genes.")
    return names


def find_name_column(table: Table, keys: Sequence[str]) -> int:
    _require_header(table)
    first = table.used[0]
    if table.keys[first] in keys or (not table.names[first] and not table.holds_row_numbers(first)):
        return first
    for position in (table.keys.index(wanted) for wanted in keys if wanted in table.keys):
        if _is_distinct(table, position):
            return position
    if table.holds_row_numbers(first) and len(table.used) > 2:
        second = table.used[1]
        if _is_distinct(table, second) and not table.holds_numbers(second):
            return second
    return first


def _is_distinct(table: Table, position: int) -> bool:
    names = [cell for cell in table.sample(position) if cell]
    return len(set(names)) == len(names) > 0


def named_frame(table: Table, name_column: int, noun: str, numbers: Sequence[int] = ()) -> pd.DataFrame:
    row_numbers = [each for each in table.used if each < name_column and table.holds_row_numbers(each)]
    others = [each for each in table.used if each != name_column and each not in row_numbers]
    frame = table.frame(set(numbers).intersection(others), [name_column, *others])
    return _indexed(frame, noun, table.label)


def _require_header(table: Table) -> None:
    """Without a header, the first sample or cell would be lost."""
    first, *others = table.used
    name = table.names[first]
    is_row_name = re.search(r"\d", name) and name not in table.sample(first)
    if BARCODE.search(name) or (others and is_row_name and all(_heads_like_a_value(table, each) for each in others)):
        raise WellpoweredError(
            f"{table.label} seems to have no header: its first row is {listing(table.names, 4)}. Add a row that names"
            " the columns."
        )


def _heads_like_a_value(table: Table, position: int) -> bool:
    name = table.names[position]
    return name in table.sample(position) or (is_numeral(name) and "." in name)


def _indexed(frame: pd.DataFrame, noun: str, label: str) -> pd.DataFrame:
    names, where = frame.iloc[:, 0], f"column {frame.columns[0]!r} of {label}"
    if (names == "").any():
        raise WellpoweredError(
            f"The {noun} has no name on lines {listing(frame.index[names == ''])}, in {where}. Name it or delete the"
            " row."
        )
    index = pd.Index(names.to_numpy(), name=noun)
    if index.has_duplicates:
        twice = index.duplicated(keep=False)
        raise WellpoweredError(
            f"{listing(index[twice].unique())} name more than one row, on lines {listing(frame.index[twice])}, in"
            f" {where}. Give each {noun} one row, with its name in the first column or in one called {noun!r}."
        )
    frame = frame.iloc[:, 1:].set_axis(index)
    if noun == "cell" and set(frame.columns[frame.columns.duplicated()]) <= set(frame.select_dtypes("number")):
        frame.columns, said = unique_genes(frame.columns)
        frame.attrs["notes"] = [*frame.attrs.get("notes", ()), *said]
    if frame.columns.has_duplicates:
        twice = listing(frame.columns[frame.columns.duplicated()].unique())
        raise WellpoweredError(f"{label} has more than one column called {twice}. Rename or drop one.")
    return frame
