"""From parsed cells to clean columns: rows that hold no data go, text is trimmed, numbers are numbers."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wellpowered.core.errors import WellpoweredError, listing
from wellpowered.io.tables.body import Columns
from wellpowered.io.tables.escape import unescape
from wellpowered.io.tables.numerals import MISSING, as_plain, count, decimal_mark, fits, with_minus_signs

_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|mean|average|avg):?", re.IGNORECASE)
_STATISTIC = re.compile(rf"{_TOTAL.pattern}|(?:median|sd|stdev|sem|min|max|count):?", re.IGNORECASE)
_INVISIBLE = " \t\r\n\u00a0\u200b\u202f\u3000\ufeff\x1a"


@dataclass(frozen=True)
class Cells:
    """Columns by their position in the table, and the line of each row."""

    columns: Columns
    lines: np.ndarray

    def text(self, position: int) -> np.ndarray:
        column = self.columns[position]
        repeats = len(column[:200].unique()) < 200  # Sharing equal strings pays only if there are any.
        return column.to_pandas(deduplicate_objects=repeats).to_numpy(object)

    def labels(self, position: int) -> pd.Categorical:
        """Text with few distinct values, without a Python object for each row."""
        coded = self.columns[position].dictionary_encode()  # All chunks share one dictionary.
        codes = np.concatenate([chunk.indices for chunk in coded.chunks])
        return pd.Categorical.from_codes(codes, coded.chunks[-1].dictionary.to_pandas(), validate=False)

    def numbers(self, position: int) -> np.ndarray:
        return self.columns[position].to_numpy().astype(np.float64, copy=False)

    def matrix(self, positions: Sequence[int]) -> np.ndarray:
        """Rows by `positions`: integers if all were written as such, else floats."""
        columns = [self.columns[position] for position in positions]
        is_whole = all(pa.types.is_integer(column.type) and not column.null_count for column in columns)
        matrix = np.empty((len(columns), len(self.lines)), np.int64 if is_whole else np.float64)
        for row, column in zip(matrix, columns, strict=True):
            row[:] = column.to_numpy()
        return matrix.T


def _is_plain(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Whether all is ASCII without spaces, quotes or commas, which one quick pass over the bytes shows."""
    buffers = (chunk.buffers()[2] for chunk in (cells.chunks if isinstance(cells, pa.ChunkedArray) else [cells]))
    return all(np.frombuffer(each, np.int8).min(initial=127) > ord(",") for each in buffers if each is not None)


def clean_text(cells: pa.Array) -> pa.Array:
    if _is_plain(cells):
        return cells
    cells = pc.utf8_trim(cells, _INVISIBLE)
    if pc.any(pc.starts_with(cells, '="')).as_py():  # How exports keep Excel from dropping the zeros of 007.
        cells = pc.replace_substring_regex(cells, '^="([^"]*)"$', r"\1")
    if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():  # macOS stores é as e and an accent.
        levels = cells.unique()  # Arrow's own normalisation does not compose in most versions.
        composed = pa.array([text and unicodedata.normalize("NFC", text) for text in levels.to_pylist()], pa.string())
        cells = pc.take(composed, pc.index_in(cells, levels))
    return unescape(cells)


def is_text(column: pa.ChunkedArray) -> bool:
    return pa.types.is_string(column.type)


def drop_non_data(columns: Columns, lines: np.ndarray, names: dict[int, str], notes: list[str]) -> Cells:
    """Leave out blank rows, comments, repeats of the header, and remarks that stand apart under the table."""
    first, *others = sorted(columns)
    keep = np.ones(len(lines), bool)
    bare = np.flatnonzero(_is_blank(columns[max(columns)]))  # Nothing beyond the first column.
    for position in others:
        if bare.size:
            bare = bare[_is_blank(columns[position].take(bare))]
    if bare.size:
        starts = columns[first].take(bare)
        blank = _is_blank(starts)
        keep[bare[blank]] = False
        if is_text(starts):
            keep[bare[pc.match_substring_regex(starts, "^(?:#|!series_|```|-{3}|={3})").to_numpy()]] = False
        at_end = bare == np.arange(len(lines) - bare.size, len(lines))
        remarks = bare[at_end & (np.cumsum(blank & at_end) > 0)]
        if (remarks := remarks[keep[remarks]]).size:
            keep[remarks] = False
            notes.append(f"Left out the remarks under the table, on lines {listing(lines[remarks])}.")
    if others and all(map(is_text, columns.values())):
        like_header = [pc.equal(columns[each], names[each]).to_numpy() for each in (first, *others[-3:])]
        keep &= ~np.all(like_header, axis=0)
    if totals := _totals(columns, keep):
        keep[totals] = False
        notes.append(f"Left out the totals on lines {listing(lines[totals])}.")
    if keep.all():
        return Cells(columns, lines)
    mask = pa.array(keep)
    return Cells({position: column.filter(mask) for position, column in columns.items()}, lines[keep])


def _totals(columns: Columns, keep: np.ndarray) -> list[int]:
    """The last rows, if they are labelled as statistics and one holds the sum or mean of a column above it."""
    labels = [columns[position] for position in sorted(columns)[:3] if is_text(columns[position])]
    start = max(len(keep) - 20, 0)
    rows: list[int] = []
    for row in (start + np.flatnonzero(keep[start:])[::-1]).tolist():
        if not any(_STATISTIC.fullmatch(column[row].as_py()) for column in labels):
            break
        rows.insert(0, row)
    while rows and not any(_TOTAL.fullmatch(column[rows[0]].as_py()) for column in labels):  # MAX is a gene.
        del rows[0]
    for position in sorted(columns)[-20:] if rows else ():
        column = columns[position]
        for mark in ".," if is_text(column) else ".":
            numbers = pc.if_else(fits(column, mark), as_plain(column, mark), None) if is_text(column) else column
            values = numbers.cast(pa.float64(), safe=False).to_numpy()
            above = values[: rows[0]][keep[: rows[0]]]
            above = above[np.abs(above) < 1e100]
            if above.size < 2 or not above.any():
                continue
            # A constant column equals its own mean in every row.
            summaries = [above.sum(), above.mean()] if np.ptp(above) else [above.sum()]
            if np.isclose(values[rows, None], summaries, rtol=1e-3).any():
                return rows
    return []


def _is_blank(column: pa.ChunkedArray) -> np.ndarray:
    return (pc.equal(column, "") if is_text(column) else column.is_null()).to_numpy()


def to_numbers(
    cells: Cells,
    names: dict[int, str],
    label: str,
    delimiter: str,
    known_mark: str | None,
    whole: bool,
    notes: list[str],
) -> Columns:
    """Convert the columns of `names` together, each distinct cell once."""
    joined = pa.chunked_array([chunk for position in names for chunk in cells.columns[position].chunks], pa.string())
    coded = joined.dictionary_encode().combine_chunks()
    typed, rows = pc.utf8_normalize(coded.dictionary, "NFKC"), len(cells.lines)
    texts = with_minus_signs(typed)
    if count(signed := pc.not_equal(typed, texts)):
        notes.append(f"Read {listing(typed.filter(signed).to_pylist(), 3)} in {label} as negative numbers.")
    mark = decimal_mark(texts, delimiter, whole=whole) or known_mark
    if known_mark and count(fits(texts, known_mark)) >= count(fits(texts, mark or ".")):
        mark = known_mark
    is_number = fits(texts, mark or ".")
    wrong = pc.invert(pc.or_(is_number, pc.is_in(texts, pa.array(MISSING))))
    problem = "where numbers belong. Correct or clear those cells."
    if mark is None and not count(wrong):
        wrong = pc.match_substring_regex(texts, "[.,]")
        problem = (
            "and nothing shows whether the mark is a decimal mark or separates thousands. Save the numbers without"
            " thousands separators and with decimal points, as CSV with commas or as a workbook."
        )
    if count(wrong):
        places = np.flatnonzero(wrong.take(coded.indices).to_numpy(zero_copy_only=False))
        places = places[places // rows == places[0] // rows]
        raise WellpoweredError(
            f"Column {list(names.values())[places[0] // rows]!r} of {label} holds"
            f" {listing((text[:40] for text in joined.take(places).unique().to_pylist()), 3)} on lines"
            f" {listing(cells.lines[places % rows])}, {problem}"
        )
    values = pc.if_else(is_number, as_plain(texts, mark or "."), None).cast(pa.float64()).take(coded.indices)
    return {position: pa.chunked_array([values.slice(index * rows, rows)]) for index, position in enumerate(names)}


def with_decimal_points(column: pa.ChunkedArray, delimiter: str, known_mark: str | None) -> pa.ChunkedArray:
    """A column of labels in which a dose of 0,5 is 0.5, as it would be in a file saved elsewhere."""
    if known_mark != "," and _is_plain(column):
        return column
    if not pc.any(pc.match_substring(column, ",")).as_py():  # Only whole numbers with grouped thousands can be left.
        numbers = column.filter(pc.invert(pc.is_in(column, pa.array(MISSING)))).unique()
        if not pc.all(fits(numbers, known_mark or ".")).as_py():
            return column
        known_mark = known_mark or "."
    mark = known_mark or decimal_mark(column.unique(), delimiter)
    return column if mark is None else pc.if_else(fits(column, mark), as_plain(column, mark), column)
