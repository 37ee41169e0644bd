"""The one reader of tables: CSV, TSV, Excel, Parquet and R's files, compressed or not."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wellpowered.core.errors import WellpoweredError, check_limit, listing
from wellpowered.data.labels import require_name
from wellpowered.io.tables import shape, source
from wellpowered.io.tables.body import Columns, TextBody, TypedBody, as_strings
from wellpowered.io.tables.columns import Cells, clean_text, drop_non_data, is_text, to_numbers, with_decimal_points
from wellpowered.io.tables.numerals import count, fits, mostly_numerals, typed_unit, without_unit
from wellpowered.io.tables.shape import filled, key
from wellpowered.io.tables.workbook import read_sheets

MOST_COLUMNS = 500_000


@dataclass
class Table:
    """An opened table. Look at `names` and `head`, then `read` the columns that are needed, by position."""

    label: str  # the file, and the sheet if there are several
    names: list[str]  # blank where a column has none
    head: list[list[str]]  # the first rows, blank ones too
    body: TextBody | TypedBody
    starts: list[tuple[int, int]] = field(default_factory=list)  # the offset and line of each row of the head
    in_workbook: bool = False
    units: dict[int, str] = field(default_factory=dict)  # from a row of them under the header
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.used:
            raise WellpoweredError(f"{self.label} is empty.")

    @cached_property
    def keys(self) -> list[str]:
        return [key(name) for name in self.names]

    @cached_property
    def used(self) -> list[int]:
        """The columns that have a name or a value."""
        return [position for position, name in enumerate(self.names) if name or any(self.sample(position))]

    @cached_property
    def rows(self) -> list[list[str]]:
        return [row for row in self.head if any(row)]

    def name(self, position: int) -> str:
        return self.names[position] or f"column {position + 1}"

    def sample(self, position: int) -> list[str]:
        return [row[position] for row in self.rows]

    def holds_numbers(self, position: int) -> bool:
        """With a unit, cells that often repeat, such as `24 h`, are labels."""
        cells = [row[position] for row in self.rows[:30]]
        return mostly_numerals(cells) or (bool(typed_unit(cells)) and len(set(cells)) > max(len(cells) / 2, 3))

    def typed_unit(self, position: int) -> str:
        """The unit that stands in each of the first cells, as in `12 µm`. Reading them as numbers takes it off."""
        return typed_unit([row[position] for row in self.rows[:30] if row[position] != self.names[position]])

    def holds_row_numbers(self, position: int) -> bool:
        """What pandas and R write before the columns of a table that has no row names."""
        cells = self.sample(position)
        return self.keys[position] in ("", "unnamed0", "x", "1", "index") and all(map(str.isdecimal, cells))

    def position(self, name: str) -> int:
        """The column that a user named."""
        return self.names.index(require_name(name, self.names, f"column in {self.label} called"))

    def called(self, *keys: str, among: Sequence[int] | None = None) -> list[int]:
        """The columns that have any of these keys, in the order of the keys."""
        found = [each for each in (self.used if among is None else among) if self.keys[each] in keys]
        return sorted(found, key=lambda position: keys.index(self.keys[position]))

    def find(self, *keys: str) -> int | None:
        """The one column with the first of these keys that any has."""
        first = next(iter(self.called(*keys)), None)
        if first is not None and self.keys.count(self.keys[first]) > 1:
            raise WellpoweredError(
                f"{self.label} has more than one column called {self.names[first]!r}. Rename or drop one."
            )
        return first

    def skip(self, rows: int) -> "Table":
        """The table without its first rows, which are more lines of its header."""
        if isinstance(self.body, TypedBody):
            return replace(self, head=self.head[rows:], body=TypedBody(self.body.table.slice(rows)))
        body = replace(self.body, start=self.starts[rows][0], first_line=self.starts[rows][1])
        return replace(self, head=self.head[rows:], starts=self.starts[rows:], body=body)

    def read(self, text: Sequence[int] = (), numbers: Sequence[int] = (), *, whole: bool = False) -> Cells:
        """Read columns as text and as numbers. `whole` says that the numbers are likely to be counts."""
        with source.reading(self.label):
            columns, lines = self._parse(text, numbers, whole)
            columns = {position: clean_text(each) if is_text(each) else each for position, each in columns.items()}
            cells = drop_non_data(columns, lines, {position: self.names[position] for position in columns}, self.notes)
            if not len(cells.lines):
                raise WellpoweredError(f"{self.label} has no rows under its header.")
            if unparsed := {each: self.name(each) for each in numbers if is_text(cells.columns[each])}:
                for position in () if whole else unparsed:
                    if unit := self.typed_unit(position):
                        cells.columns[position] = without_unit(cells.columns[position], unit)
                parsed = to_numbers(cells, unparsed, self.label, self._delimiter, self._mark, whole, self.notes)
                cells.columns.update(parsed)
            for position in text:
                cells.columns[position] = with_decimal_points(cells.columns[position], self._delimiter, self._mark)
            return cells

    def frame(self, numbers: Collection[int] = (), only: Sequence[int] | None = None) -> pd.DataFrame:
        """The columns as text, or as floats if among `numbers`, indexed by line. Notes are in `attrs["notes"]`."""
        positions, numbers = self.used if only is None else only, set(numbers)
        cells = self.read([each for each in positions if each not in numbers], sorted(numbers))
        columns = {each: cells.numbers(each) if each in numbers else cells.text(each) for each in positions}
        frame = pd.DataFrame(columns, index=cells.lines)
        frame.columns = pd.Index([self.name(position) for position in positions], dtype=object)
        if self.notes:
            frame.attrs["notes"] = list(self.notes)
        return frame

    @property
    def _delimiter(self) -> str:
        """As a hint at the decimal mark. Workbooks store numbers as comma-separated files write them."""
        return "," if self.in_workbook else self.body.delimiter

    @cached_property
    def _mark(self) -> str | None:
        """The decimal mark, if the first rows leave no doubt."""
        cells = pa.array({cell for row in self.rows for cell in row[:100]}, pa.string())
        point, comma = fits(cells, "."), fits(cells, ",")
        points, commas = count(pc.and_not(point, comma)), count(pc.and_not(comma, point))
        return "." if points and not commas else "," if commas and not points else None

    def _parse(self, text: Sequence[int], numbers: Sequence[int], whole: bool) -> tuple[Columns, np.ndarray]:
        is_whole = whole and all(row[each].isdecimal() for row in self.rows[:20] for each in numbers[:100])
        kinds = dict.fromkeys(numbers, pa.int64() if is_whole else pa.float64())
        columns, lines = self.body.read(text, kinds, self._mark or ".")
        floats = [columns[each] for each in numbers if pa.types.is_floating(columns[each].type)]
        may_be_grouped = self._mark is None and isinstance(self.body, TextBody) and (whole or self._delimiter != ",")
        if floats and may_be_grouped and not any(map(_rules_out_grouping, floats)):
            return self.body.read([*text, *numbers], {}, ".")
        return columns, lines


def _rules_out_grouping(column: pa.ChunkedArray) -> bool:
    """If 1.234 stood for 1234, no value could have been parsed as below 1 or as 1000 and more."""
    size = np.abs(column.to_numpy())
    return bool(((size >= 1000) | ((size > 0) & (size < 1))).any())


def read_table(path: str | Path, *, sheet: str | None = None) -> pd.DataFrame:
    """Any table as text, indexed by the line that each row is on. `sheet` names a sheet of a workbook."""
    return open_table(path, sheet=sheet).frame()


def open_table(
    path: str | Path,
    expected: Collection[str] = (),
    *,
    sheet: str | None = None,
    header: bool = True,
    of_numbers: bool = False,
    data: bytes | None = None,
) -> Table:
    """Open a table. `expected` holds the keys of likely column names, which help to find the header and the sheet.

    `of_numbers` prefers a sheet that is mostly numbers. `data` is the file's content, if that has been read already.
    """
    tables = _open_sheets(Path(path), source.read_bytes(Path(path)) if data is None else data, expected, sheet, header)
    if len(tables) == 1:
        return next(iter(tables.values()))
    scores = {
        name: (
            len(set(table.keys[:200]).intersection(expected)),
            len(table.used) > 1 and len(table.rows) > 1,
            of_numbers and 2 * sum(map(table.holds_numbers, table.used[:50])) > len(table.used[:50]),
        )
        for name, table in tables.items()
    }
    best = [name for name in tables if scores[name] == max(scores.values())]
    chosen = tables[best[0]]
    if alike := [name for name in best[1:] if tables[name].keys[:1] == chosen.keys[:1]]:
        raise WellpoweredError(
            f"The sheets {listing([best[0], *alike])} of {path} could each be the table. Name one with --sheet (for a"
            " tracking file, in a column 'sheet' of the layout), or save the one to use as a file of its own."
        )
    chosen.notes.append(f"Read sheet {best[0]!r} of {path}, not {listing(name for name in tables if name != best[0])}.")
    return chosen


def _open_sheets(
    path: Path, data: bytes, expected: Collection[str], sheet: str | None, header: bool
) -> dict[str, Table]:
    """Each sheet of a workbook or object of an R file by name, or the one table of any other file."""
    with source.reading(path):
        if data.startswith((source.ZIP, source.OLD_EXCEL)):
            sheets = read_sheets(path, data, sheet)
            if not sheets:
                raise WellpoweredError(f"{path} is empty.")
            labels = {name: f"{path}, sheet {name!r}" if len(sheets) > 1 or sheet else str(path) for name in sheets}
            return {name: _from_text(labels[name], sheets[name], expected, header, in_workbook=True) for name in sheets}
        if data.startswith(source.R_DATA):
            from wellpowered.io.tables.r_data import read_objects

            objects = read_objects(path, data, sheet)
            return {
                name: _from_arrow(f"{path}, object {name!r}" if name else str(path), objects[name]) for name in objects
            }
        if sheet is not None:
            raise WellpoweredError(f"{path} is not a workbook, so it has no sheet {sheet!r}.")
        if data.startswith(source.PARQUET) and b"\x00" in data[:4096]:
            return {"": _from_parquet(str(path), data)}
        if data.startswith(source.HDF5):
            raise WellpoweredError(f"{path} is an HDF5 file, but a table belongs here. Export it as CSV.")
        return {"": _from_text(str(path), source.as_utf8(path, data), expected, header)}


def _from_parquet(label: str, data: bytes) -> Table:
    from pyarrow import parquet

    file = parquet.ParquetFile(source.arrow_reader(data))
    source.check_cells(label, file.metadata.num_rows, file.metadata.num_columns)
    table = file.read()
    index = [name for name in (table.schema.pandas_metadata or {}).get("index_columns", []) if isinstance(name, str)]
    if index:
        table = table.select(index + [name for name in table.column_names if name not in index])
    return _from_arrow(label, table)


def _from_arrow(label: str, table: pa.Table) -> Table:
    names = [re.sub(r"^__index_level_\d+__$", "", name).strip() for name in table.column_names]
    head = zip(*(as_strings(column).to_pylist() for column in table.slice(0, 30).columns), strict=True)
    return Table(label, names, list(map(list, head)), TypedBody(table))


def _has_row_names(rows: list[list[str]], width: int) -> bool:
    """Whether rows are a cell longer than their header because they start with a name, as R writes them."""
    are_distinct = len({row[0] for row in rows}) > 0.9 * len(rows)
    are_even = all(len(row) == width for row in rows[:-1])
    return are_distinct and are_even and any(row[-1] for row in rows if len(row) == width)


def _from_text(label: str, data: bytes, expected: Collection[str], header: bool, *, in_workbook: bool = False) -> Table:
    if re.search(rb"\r[^\n]", data[: 1 << 20]):  # Old Macs end lines with CR alone.
        data = re.sub(rb"\r+\n|\r", b"\n", data)
    lines, offsets = shape.first_lines(data)
    if any("\x00" in line for line in lines):
        raise WellpoweredError(f"{label} is not a table in text, Excel or Parquet form. Save it as CSV (UTF-8).")
    delimiter = "\t" if in_workbook else shape.find_delimiter(lines)
    check_limit(f"Columns in {label}", max((line.count(delimiter) for line in lines), default=0), MOST_COLUMNS)
    rows = [shape.split(line, delimiter) for line in lines]
    if not any(map(filled, rows)):
        raise WellpoweredError(f"{label} is empty.")
    top = shape.find_header(rows, expected)
    names, first = (rows[top], top + 1) if header else ([""] * len(rows[top]), top)
    units = shape.units_in(rows[first : first + 2]) if header else {}
    first += bool(units)
    head = rows[first:]
    present = [row for row in head if filled(row)]
    width = mode(map(len, present)) if present else len(names)
    if header and width == len(names) + 1 and _has_row_names(present, width):
        names = ["", *names]
    is_regular = delimiter != " " and width >= len(names) and not any(f'{delimiter} "' in line for line in lines)
    if width > len(names) and header and any(any(row[len(names) :]) for row in present):
        width, is_regular = len(names), False  # Reading names the line that is too long.
    width = max(width, len(names))
    names = clean_text(pa.array([" ".join(name.split()) for name in names], pa.string())).to_pylist()
    names[0] = re.sub(r"^#\s*(?=\w)", "", names[0])
    numbers = np.cumsum([1] + [line.count("\n") + 1 for line in lines]).tolist()
    starts = list(zip(offsets, numbers, strict=True))[first:]
    body = TextBody(label, data, *starts[0], delimiter, width, is_regular, max(map(len, lines)))
    head = [row[:width] + [""] * (width - len(row)) for row in head]
    return Table(label, names + [""] * (width - len(names)), head, body, starts, in_workbook, units)
