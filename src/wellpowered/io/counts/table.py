"""One table with all samples: plain either way round, featureCounts, or merged by nf-core."""

import re
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, listing, plural
from wellpowered.data.bulk.corrected import method_in
from wellpowered.data.bulk.identity import GENE_ID_KEYS, GENE_NAME_KEYS, NUMBERED_ID_KEYS, Column, choose_ids
from wellpowered.data.bulk.normalised import NAMED_UNIT, unit_in
from wellpowered.data.bulk.strays import ALSO_SAMPLES, annotation_columns, is_annotation, summary_rows
from wellpowered.data.matrix.features import ACCESSION
from wellpowered.data.samples import match_samples, pairings, short_names
from wellpowered.io.counts.result import CountTable, count_table
from wellpowered.io.tables.body import TextBody
from wellpowered.io.tables.numerals import is_numeral
from wellpowered.io.tables.shape import key, split
from wellpowered.io.tables.sheets import CELL_KEYS, SAMPLE_KEYS
from wellpowered.io.tables.table import Table, open_table

_GENE_KEYS = (*GENE_ID_KEYS, *GENE_NAME_KEYS)
_NAMING_KEYS = (*_GENE_KEYS, *NUMBERED_ID_KEYS, "id")
_OBSERVATION_KEYS = (*SAMPLE_KEYS, *CELL_KEYS)


def open_counts(path: Path, sheet: str | None = None) -> Table:
    return open_table(path, (*_GENE_KEYS, "length"), sheet=sheet, of_numbers=True)


def read_matrix(
    table: Table,
    samples: pd.DataFrame | None,
    genes_in: str | None,
    na_as_zero: bool = False,
    *,
    of_cells: bool = False,
) -> CountTable:
    """`of_cells` says that the columns are single cells, which need not resemble each other as samples do."""
    table = _realigned(table)
    _refuse_long_form(table)
    if len(table.used) < 2:
        raise WellpoweredError(
            f"{table.label} has one column only. A count table has gene names, then a column a sample."
        )
    ids = _id_column(table)
    others = [each for each in table.used if each != ids and not (each < ids and table.holds_row_numbers(each))]
    if (genes_in or _orientation(table, ids, others, samples)) == "columns":
        return _genes_in_columns(table, ids, others, samples, na_as_zero)
    return _genes_in_rows(table, ids, others, samples, na_as_zero, of_cells)


def _realigned(table: Table) -> Table:
    """A table from R that went through a spreadsheet has its header one column to the left."""
    first, last = table.used[0], table.used[-1]
    if table.names[first] and not table.names[last] and table.holds_numbers(last) and not table.holds_numbers(first):
        if table.keys[first] in GENE_ID_KEYS or is_annotation(table.keys[first]):
            return table
        table.notes.append(
            f"The header of {table.label} has no cell over the gene names, so it was moved one column to the right."
        )
        return replace(table, names=["", *table.names[:-1]])
    return table


def _refuse_long_form(table: Table) -> None:
    genes, samples = table.called(*_GENE_KEYS), table.called(*SAMPLE_KEYS)
    if genes and samples and table.called("count", "counts", "value", "reads", "readcount", "rawcount"):
        raise WellpoweredError(
            f"{table.label} has a row for each gene and sample. Give it a row a gene and a column a sample, as pivot in"
            " pandas and pivot_wider in R do."
        )


def _without_rates(table: Table, columns: list[int], listed: set[str]) -> list[int]:
    """Sequencing companies send `WT1_count` and `WT1_fpkm` in one table."""
    rates = {
        each
        for each in columns
        if unit_in([table.names[each]])
        and table.keys[each] not in listed
        and not all(map(str.isdecimal, table.sample(each)))
    }
    return [each for each in columns if each not in rates] or columns


def _id_column(table: Table) -> int:
    first, second = table.used[:2]
    counts_up = table.holds_row_numbers(first) and table.sample(first)[:2] in (["0", "1"], ["1", "2"])
    if counts_up and not table.holds_numbers(second):
        return second
    if table.keys[first] in (*GENE_ID_KEYS, "", "tx", "transcriptid"):
        return first
    if named := table.called(*_GENE_KEYS):
        return named[0]
    heads_names = table.keys[first] in _OBSERVATION_KEYS or is_annotation(table.keys[first])
    if table.holds_numbers(first) and not heads_names:
        texts = [position for position in table.used[:50] if not table.holds_numbers(position)]
        if not texts:
            raise WellpoweredError(
                f"{table.label} has no column of gene names: its first, {table.names[first]!r}, holds numbers. "
                "Add one, or call that column 'gene_id' if its numbers are gene ids."
            )
        return texts[0]
    return first


def _orientation(table: Table, ids: int, others: list[int], samples: pd.DataFrame | None) -> str:
    if samples is not None:
        # The first few of either settle it, and tens of thousands of genes are slow to try.
        header = [table.names[each] for each in others[: max(2 * len(samples), 2000)]]
        in_header, in_rows = (
            sum(map(bool, pairings(samples, names)[0].found)) for names in (header, table.sample(ids))
        )
        if in_header or in_rows:
            return "rows" if in_header >= in_rows else "columns"
    if table.keys[ids] in _OBSERVATION_KEYS:
        return "columns"
    if table.keys[ids] in _GENE_KEYS or len(others) < 200 or len(others) <= len(table.read([ids]).lines):
        return "rows"
    table.notes.append(
        f"{table.label} has more columns than rows, so its columns were read as genes. If they are samples, use"
        " --genes-in rows."
    )
    return "columns"


def _genes_in_rows(
    table: Table, ids: int, others: list[int], samples: pd.DataFrame | None, na_as_zero: bool, of_cells: bool
) -> CountTable:
    notes, listed = table.notes, set() if samples is None else set(map(key, samples.index))
    columns = [each for each in others if table.keys[each] in listed or _may_be_sample(table, each, samples is None)]
    columns = _without_rates(table, columns, listed)
    annotation = _left_over(table, others, columns)
    names = [table.names[position] for position in columns]
    if samples is None:
        _check_header(table, ids, columns)
    else:
        paired = match_samples(samples, names, "column", table.label, notes)
        columns, names = [columns[position] for position in paired], list(paired.values())
    text = [each for each in annotation if table.keys[each] in _NAMING_KEYS or not table.holds_numbers(each)]
    if table.keys[:4] == ["geneid", "chr", "start", "end"]:  # featureCounts lists every exon in these, which is slow.
        text = [each for each in text if each > 5]
    cells = table.read([ids, *text], columns, whole=True)
    about = {each: Column(table.keys[each], cells.text(each)) for each in (ids, *text)}
    values = cells.matrix(columns)
    keep = ~summary_rows(pd.Index(about[ids].texts, dtype=object), values, notes)
    if not keep.all():
        about, values = {each: Column(name, texts[keep]) for each, (name, texts) in about.items()}, values[keep]
    if samples is None:
        by_name = np.array([is_annotation(table.keys[each]) for each in columns], bool)
        strays = by_name if of_cells else annotation_columns(values, names)
        annotation += compress(columns, strays)
        if strays.any():
            values, names = values[:, ~strays], list(compress(names, ~strays))
        if names and all(re.search(r"\.(?:bam|sam|cram)$", name) for name in names):
            names = short_names(names)
    chosen, symbols = choose_ids(about, ids)
    _note_annotation(table, sorted({ids, *annotation} - {chosen}), "samples")
    genes = about[chosen].texts
    if (genes == "").any():
        raise WellpoweredError(
            f"The gene has no name on lines {listing(cells.lines[keep][genes == ''])} of {table.label}. Name it or"
            " delete the row."
        )
    values = zero_blanks(table, values) if na_as_zero else values
    gene_names = None if symbols is None else about[symbols].texts
    read = count_table(values, genes, gene_names, names, table.label, notes, method_in(table.names[:20]))
    if unit := unit_in(table.names[each] for each in columns):  # The sheet's names have replaced these.
        read.counts.attrs[NAMED_UNIT] = unit
    return read


def _may_be_sample(table: Table, position: int, judge_contents: bool) -> bool:
    if judge_contents and table.keys[position] in ALSO_SAMPLES:
        return all(map(str.isdecimal, table.sample(position)))
    return not is_annotation(table.keys[position]) and _holds_counts(table, position)


def zero_blanks(table: Table, values: np.ndarray) -> np.ndarray:
    """Blanks as zeros, but not those of a last line that was cut off."""
    if not (blank := np.isnan(values)).any():
        return values
    if isinstance(body := table.body, TextBody) and not body.data.endswith(b"\n"):
        last = body.data[body.data.rfind(b"\n") + 1 :].decode(errors="replace")
        if len(split(last, body.delimiter)) < body.width:
            raise WellpoweredError(f"{table.label} is cut short in its last line. Copy it again.")
    table.notes.append(f"Read {plural(int(blank.sum()), 'blank count')} as 0, as asked.")
    return np.where(blank, 0, values)


def _holds_counts(table: Table, position: int) -> bool:
    return is_numeral(table.rows[0][position] if table.rows else "") or table.holds_numbers(position)


def _left_over(table: Table, others: list[int], columns: list[int]) -> list[int]:
    """Those of `others` that are not `columns` of counts."""
    if not columns:
        raise WellpoweredError(f"{table.label} has no column of counts, only {listing(map(table.name, table.used))}.")
    return sorted(set(others) - set(columns))


def _note_annotation(table: Table, annotation: list[int], what: str) -> None:
    if annotation:
        table.notes.append(f"Read {listing(map(table.name, annotation))} as annotation, not as {what}.")


def _check_header(table: Table, ids: int, columns: list[int]) -> None:
    if unnamed := [position + 1 for position in columns if not table.names[position]]:
        raise WellpoweredError(
            f"Columns {listing(unnamed)} of {table.label} hold numbers but have no name. Name or delete them."
        )
    names = [table.names[position] for position in columns]
    is_numbered = all(map(is_numeral, names)) and table.keys[ids] not in (*GENE_ID_KEYS, "")
    if (is_numbered and not is_annotation(table.keys[ids])) or ACCESSION.fullmatch(table.names[ids]):
        raise WellpoweredError(
            f"{table.label} seems to have no header: its first row is {listing([table.names[ids], *names], 4)}. "
            "Add a row of sample names that starts with 'gene'."
        )


def _genes_in_columns(
    table: Table, ids: int, others: list[int], samples: pd.DataFrame | None, na_as_zero: bool
) -> CountTable:
    notes = table.notes
    covariates = set() if samples is None else set(map(str, samples.columns))  # A batch number is no gene.
    named = [each for each in others if table.names[each] and table.names[each] not in covariates]
    columns = [each for each in named if _holds_counts(table, each)]
    _note_annotation(table, _left_over(table, others, columns), "genes")
    cells = table.read([ids], columns, whole=True)
    names, values = list(cells.text(ids)), cells.matrix(columns).T
    if samples is not None:
        paired = match_samples(samples, names, "row", table.label, notes)
        values, names = values[:, list(paired)], list(paired.values())
    genes = np.array([table.names[position] for position in columns], object)
    keep = ~summary_rows(pd.Index(genes), values, notes)
    values = zero_blanks(table, values[keep]) if na_as_zero else values[keep]
    return count_table(values, genes[keep], None, names, table.label, notes, method_in(table.names[:20]))
