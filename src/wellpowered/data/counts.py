"""From any container, and a sample sheet, to a checked array of genes by samples."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_choice, check_limit, listing, plural
from wellpowered.core.threads import serial_blas, thread_map
from wellpowered.data.bulk.copies import refuse_copies
from wellpowered.data.bulk.corrected import method_in, without_mark
from wellpowered.data.bulk.identity import NUMBERED_ID_KEYS, Column, as_symbols, choose_ids
from wellpowered.data.bulk.normalised import NAMED_UNIT, not_counts, unit_in
from wellpowered.data.bulk.strays import annotation_columns, summary_rows
from wellpowered.data.labels import as_text, key
from wellpowered.data.matrix.arrays import dense, load
from wellpowered.data.matrix.containers import CORRECTED, AnnDataLike, Container, check_no_layer, numbers_of, open_cells
from wellpowered.data.matrix.features import symbols_of
from wellpowered.data.matrix.labelled import Labelled
from wellpowered.data.matrix.scale import Extent, are_whole, has_long_tail, has_whole_share, judge
from wellpowered.data.names import as_texts, unique_genes
from wellpowered.data.samples import as_sheet, has_other_names, holds_samples, match_samples
from wellpowered.data.tables import TableLike, is_table, named_rows, only_names
from wellpowered.stats.genewise import KERNEL_VALUES, gene_blocks

MOST_VALUES = 2_000_000_000
LARGEST_COUNT = 1e13
#: No log2 of a count or an intensity is larger.
LARGEST_LOG2 = 50
JUDGED_SAMPLES, SPREAD_VALUES = 50, 20_000

#: What the user says that the values are. "auto" takes counts or logs, and tells them apart.
Declared: TypeAlias = Literal["auto", "counts", "log"]


@dataclass(frozen=True, eq=False)
class Counts:
    """Counts whose samples are those of the sheet, in the order that the counts had them."""

    #: (genes, samples), float64 in C order. It may share memory with the input, so never write to it.
    values: np.ndarray
    #: The input's own tables of the samples that are used, and of the genes.
    obs: pd.DataFrame
    var: pd.DataFrame
    #: A row a sample, in the order of `values`. It has no columns where there was no sheet.
    sheet: pd.DataFrame
    notes: tuple[str, ...]
    #: The batch correction that the input is marked with.
    corrected: str | None
    is_whole: bool
    #: False where logs were allowed, and these are.
    are_counts: bool
    #: Whether the counts and the sheet came with the same samples in the same order.
    has_one_order: bool
    is_annotated: bool
    samples_in_rows: bool

    @property
    def genes(self) -> pd.Index:
        return self.var.index

    @property
    def samples(self) -> pd.Index:
        return self.sheet.index

    @cached_property
    def symbols(self) -> pd.Series | None:
        """Gene symbols by gene id, blank where a gene has none. None if the input has none beside its ids."""
        return symbols_of(self.var)

    def like_input(self, values: np.ndarray) -> pd.DataFrame | AnnDataLike:
        """(genes, samples) values in the orientation of the input: an AnnData for an AnnData, else a DataFrame."""
        if self.is_annotated:
            from anndata import AnnData

            obs = self.obs.set_axis(self.samples.rename(self.obs.index.name)).copy()
            return AnnData(np.ascontiguousarray(values.T), obs=obs, var=self.var.copy())
        names = self.obs.index
        if [as_text(name) for name in names] != self.samples.tolist():
            names = self.samples.rename(names.name)
        table = pd.DataFrame(values, self.genes, names, copy=False)
        return table.T if self.samples_in_rows else table


@serial_blas()
def check_counts(
    counts: Container,
    samples: TableLike | None = None,
    *,
    layer: str | None = None,
    scale: Declared | None = None,
    allow_empty_samples: bool = False,
    threads: int | None = 1,
) -> Counts:
    """Match counts to the sheet by name, and refuse what cannot be counts.

    The sheet's names decide which way round a table is; without a sheet, genes are its rows. The sheet of an AnnData
    is its `obs` by default. A table's column of symbols, such as `gene_name`, goes to `symbols`. Its totals are left
    out, as is its other annotation. With a `scale`, logs pass too, and the user's word that they are counts is taken.
    """
    check_choice("scale", scale, ("auto", "counts", "log") if scale else (None,))
    is_annotated = not isinstance(counts, pd.DataFrame) and isinstance(counts, AnnDataLike)
    if is_annotated:
        given, in_rows = open_cells(counts, layer, counts=scale != "log"), True
        sheet = given.obs if samples is None else as_sheet(samples, given.cells)
    else:
        check_no_layer(layer)
        given, sheet, in_rows = _from_table(_as_table(counts, samples), samples)
    if not (len(given.features) and len(given.cells)):
        size = f"{plural(len(given.features), 'gene')}, {plural(len(given.cells), 'sample')}"
        raise WellpoweredError(f"The counts are empty: {size}.")
    notes, genes = list(given.notes), given.features
    listed = given.cells if sheet is None else sheet.index
    corrected = given.corrected or method_in([genes.name, given.cells.name])
    unit = unit_in(given.cells) or (counts.attrs.get(NAMED_UNIT) if isinstance(counts, pd.DataFrame) else None)
    positions, sheet = _match(given.cells, sheet, notes)
    has_one_order = len(sheet) == len(given.cells) and list(map(as_text, listed)) == sheet.index.tolist()
    check_limit("Genes times samples", len(genes) * len(sheet), MOST_VALUES, "Sum cells into samples first.")
    given = given.take(positions)
    stored = dense(load(given.array)).T
    if stored.dtype.kind not in "biuf":  # Only now, since columns that the sheet lacks may hold text.
        stored = numbers_of(pd.DataFrame(stored, genes, sheet.index))
    values = _gene_by_gene(stored, threads)
    obs, var = given.obs, given.var
    if (summary := summary_rows(genes, values, notes)).any():
        if summary.all():
            raise WellpoweredError(f"The counts have no genes, only {listing(genes)}.")
        values, genes, var = values[~summary], genes[~summary], var[~summary]
    if samples is None and not is_annotated and (strays := annotation_columns(values, list(sheet.index))).any():
        if strays.all():
            raise WellpoweredError(f"The counts have no samples, only {listing(sheet.index)}.")
        notes.append(f"Read {listing(sheet.index[strays])} as annotation, not as samples.")
        values, obs, sheet = np.ascontiguousarray(values[:, ~strays]), obs[~strays], sheet[~strays]
    extent = _check_finite(values, stored.dtype.kind != "f", genes, sheet.index, threads)
    refuse_copies(values, sheet.index)  # First, since copies also lack the noise of counting.
    if are_counts := _holds_counts(values, extent, given.log_base, scale):
        evidence = None if scale or extent.low < 0 else not_counts(values, extent, given.log_base, unit)
        _check_as_counts(values, extent, evidence, genes, sheet.index)
        if not (allow_empty_samples or values[:2000].any(axis=0).all() or (filled := values.any(axis=0)).all()):
            raise WellpoweredError(
                f"Every count is zero in {listing(sheet.index[~filled])}. Take such samples out of the sample sheet."
            )
    return Counts(
        values=values,
        obs=obs,
        var=var,
        sheet=sheet,
        notes=tuple(notes),
        corrected=corrected,
        is_whole=extent.whole,
        are_counts=are_counts,
        has_one_order=has_one_order,
        is_annotated=is_annotated,
        samples_in_rows=in_rows,
    )


def align(table: object, counts: Counts, what: str) -> np.ndarray:
    """A table with a positive number for each gene and sample, such as lengths, in the order of `counts`."""
    frame = named_rows(table, what, any_first=True)
    frame = frame.T if holds_samples(counts.sheet, frame.index, frame.columns) else frame
    paired = match_samples(counts.sheet, [as_text(name) for name in frame.columns], "sample", what, [])
    frame = frame.iloc[:, list(paired)].set_axis(list(paired.values()), axis=1).set_axis(unique_genes(frame.index)[0])
    if not frame.index.equals(counts.genes) and len(absent := counts.genes[~counts.genes.isin(frame.index)]):
        raise WellpoweredError(f"{what} must have each of the genes, and lacks {listing(absent)}.")
    values = np.ascontiguousarray(numbers_of(frame.reindex(counts.genes, columns=counts.samples)), np.float64)
    if (wrong := ~(np.isfinite(values) & (values > 0))).any():
        raise WellpoweredError(
            f"{what} must be positive numbers, and are not for {_where(wrong, counts.genes, counts.samples)}."
        )
    return values


def is_outer_join(values: np.ndarray) -> bool:
    """Whether blanks stand where zeros would: in weak genes, with ones but no zeros, and in no whole sample."""
    blank = np.isnan(values)
    if (values <= 0).any() or np.isinf(values).any() or blank.all(axis=0).any() or not (values <= 1).any():
        return False
    beside = values[blank.any(axis=1, keepdims=True) & ~blank]
    return bool(beside.size and np.median(beside) <= np.median(values[~blank]))


def _as_table(counts: Container, samples: TableLike | None) -> pd.DataFrame:
    if is_table(counts):
        table = named_rows(counts, "counts", ("gene", "gene_id", "geneid"), any_first=True)
        if table.index.nlevels > 1 or table.columns.nlevels > 1:
            raise WellpoweredError("The counts have several levels of labels. Keep one name for each gene and sample.")
        return table
    array = open_cells(counts)
    if samples is not None:
        raise WellpoweredError(
            "An array has no names to match with the sample sheet. Put the counts in a DataFrame or an AnnData."
        )
    check_limit("Genes times samples", len(array.cells) * len(array.features), MOST_VALUES)
    return pd.DataFrame(dense(load(array.array)), copy=False)


def _from_table(table: pd.DataFrame, samples: TableLike | None) -> tuple[Labelled, pd.DataFrame | None, bool]:
    """The table with a row a sample, its sheet, and whether it came that way round."""
    mark, symbols = table.attrs.get(CORRECTED), None
    corrected = method_in([table.index.name, *table.columns[:3]]) if mark is None else str(mark)
    is_numbered = isinstance(table.index, pd.RangeIndex)
    if is_numbered and table.shape[1] > 1 and _holds_names(table.iloc[:, 0]):  # As from read_csv without index_col.
        table = table.iloc[:, 1:].set_axis(pd.Index(table.iloc[:, 0]))
    sheet = None if samples is None else as_sheet(samples, table.columns, table.index)
    in_rows = sheet is not None and holds_samples(sheet, table.index, table.columns)
    notes: list[str] = []
    if not in_rows:
        table, symbols = _without_text(table, sheet, notes)
    names, genes = (table.index, table.columns) if in_rows else (table.columns, table.index)
    (genes, said), values = unique_genes(genes), table.to_numpy()
    var = only_names(genes) if symbols is None else as_symbols(symbols, genes).to_frame()
    given = Labelled(
        values if in_rows else values.T, only_names(names), var, corrected=corrected, notes=(*notes, *said)
    )
    return given, sheet, in_rows


def _holds_names(column: pd.Series) -> bool:
    """Text, unlike a column of numbers with a slip in it."""
    return (
        column.dtype.kind == "O"
        and pd.to_numeric(column.dropna().head(30).astype(object), errors="coerce").isna().mean() > 0.5
    )


def _without_text(
    table: pd.DataFrame, sheet: pd.DataFrame | None, notes: list[str]
) -> tuple[pd.DataFrame, np.ndarray | None]:
    """The columns of numbers by gene id, and the genes' symbols if a column has them."""
    kinds = enumerate(table.dtypes)
    text = [place for place, kind in kinds if kind.kind == "O" and _holds_names(table.iloc[:, place])]
    text += [
        place for place, name in enumerate(table.columns[:3]) if key(name) in NUMBERED_ID_KEYS and place not in text
    ]
    if text and sheet is not None:  # Text in a sample is a fault, which gets its own message.
        text = [place for place in text if table.columns[place] not in sheet.index]
    if not text or len(text) == table.shape[1]:
        return table, None
    names = {-1: table.index} | {place: pd.Index(table.iloc[:, place]) for place in text}
    columns = {
        place: Column(key(without_mark(str(each.name or ""))), as_texts(each).to_numpy(object))
        for place, each in names.items()
    }
    ids, symbols = choose_ids(columns, -1)
    if others := [table.columns[place] for place in text if place not in (ids, symbols)]:
        notes.append(f"Read {listing(others)} as annotation, not as samples.")
    numbers = table.iloc[:, np.delete(np.arange(table.shape[1]), text)]
    return numbers.set_axis(names[ids]), None if symbols is None else columns[symbols].texts


def _match(names: pd.Index, sheet: pd.DataFrame | None, notes: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
    """Where the sheet's samples are among `names`, and the sheet in that order."""
    texts = [as_text(name) for name in names]
    listed = texts if sheet is None else [as_text(name) for name in sheet.index]
    wanted, index = set(listed), pd.Index(listed, dtype=object, name="sample")
    for where, every in (("counts", texts), ("sample sheet", listed)):
        if twice := [name for name, count in Counter(every).items() if count > 1 and name in wanted]:
            raise WellpoweredError(f"Duplicate sample names in the {where}: {listing(twice)}. Give each its own name.")
    if not listed:
        raise WellpoweredError("The sample sheet has no rows. Give it one for each sample.")
    sheet = only_names(index) if sheet is None else sheet.set_axis(index)
    if texts == listed and not has_other_names(sheet):
        return np.arange(len(texts)), sheet
    paired = match_samples(sheet, texts, "sample", "the counts", notes)
    return np.array(list(paired)), sheet.loc[list(paired.values())]


def _where(wrong: np.ndarray, genes: pd.Index, samples: pd.Index) -> str:
    return f"genes {listing(genes[wrong.any(axis=1)], 4)} in samples {listing(samples[wrong.any(axis=0)], 6)}"


def _gene_by_gene(stored: np.ndarray, threads: int | None) -> np.ndarray:
    """As float64 in C order. A DataFrame holds a sample's values together, so this is most often a copy."""
    if stored.dtype == np.float64 and stored.flags.c_contiguous:
        return stored
    values = np.empty(stored.shape)
    thread_map(lambda rows: np.copyto(values[rows], stored[rows]), gene_blocks(values.shape, KERNEL_VALUES), threads)
    return values


def _check_finite(
    values: np.ndarray, were_integers: bool, genes: pd.Index, samples: pd.Index, threads: int | None
) -> Extent:
    def extent(rows: slice) -> tuple[float, float, bool]:
        return values[rows].min(), values[rows].max(), were_integers or are_whole(values[rows])

    lows, highs, whole = np.transpose(thread_map(extent, gene_blocks(values.shape, KERNEL_VALUES), threads))
    low, high = float(lows.min()), float(highs.max())
    if not np.isfinite(low + high):
        where = _where(~np.isfinite(values), genes, samples)
        remedy = "Fill them in, or drop those genes."
        if is_outer_join(values):
            remedy = "No count is 0, so if the table was merged from lists of the genes seen, use counts.fillna(0)."
        raise WellpoweredError(f"Values are missing or infinite for {where}. {remedy}")
    return Extent(low, high, bool(whole.all()))


def _holds_counts(values: np.ndarray, extent: Extent, log_base: float | None, declared: Declared | None) -> bool:
    if declared != "auto":
        return declared != "log"
    some = values[:: values.size // SPREAD_VALUES + 1]
    if not (extent.whole or has_whole_share(some)) and (extent.high < LARGEST_LOG2 or not has_long_tail(some)):
        return False
    found = judge(extent, values[:, :JUDGED_SAMPLES].T, log_base)
    if found.name in ("log1p", "scaled") or extent.high < LARGEST_LOG2:
        return found.name == "counts"
    if evidence := not_counts(values, extent, log_base):
        raise WellpoweredError(
            f"The values are too large for logs, and are not raw counts: {evidence}. Give raw counts, or the logs of"
            " these values, as log2(value + 1)."
        )
    return True


def _check_as_counts(
    values: np.ndarray, extent: Extent, evidence: str | None, genes: pd.Index, samples: pd.Index
) -> None:
    if extent.low < 0:
        raise WellpoweredError(
            f"Counts are negative for {_where(values < 0, genes, samples)}. Give raw counts, not logged or scaled"
            " values."
        )
    if extent.high > LARGEST_COUNT:
        raise WellpoweredError(f"Values are too large for counts for {_where(values > LARGEST_COUNT, genes, samples)}.")
    if evidence:
        raise WellpoweredError(
            f"The values of {listing(samples, 3)} look normalised or logged: {evidence}. Give raw counts, or estimated"
            " counts such as Salmon's NumReads."
        )
