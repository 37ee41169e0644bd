"""The shape of a text table, from its first lines: the delimiter, and which line is the header."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from statistics import median_high

from wellpowered.data import labels
from wellpowered.data.bulk.corrected import without_mark
from wellpowered.io.tables.numerals import ONE_UNIT, is_numeral

HEAD_LINES = 200
HEAD_BYTES = 1 << 17
FEWEST_HEAD_LINES = 12
_UNIT = re.compile(rf"-|\(.*\)|\[.*\]|(?:{ONE_UNIT}|M|/){{1,5}}")
_QUOTED = re.compile(r'"[^"]*"')
_QUOTED_CELL = "q"  # Stands in for quoted text, whose delimiters do not count.


def key(name: object) -> str:
    """What the spellings of a header have in common, with or without the mark of a batch correction."""
    return labels.key(without_mark(str(name)))


def first_lines(data: bytes) -> tuple[list[str], list[int]]:
    """The first records, and the offset at which each starts, with one more for the end."""
    lines: list[str] = []
    starts = [0]
    while starts[-1] < len(data) and len(lines) < (HEAD_LINES if starts[-1] < HEAD_BYTES else FEWEST_HEAD_LINES):
        start = starts[-1]
        end = data.find(b"\n", start) + 1 or len(data)
        if data.count(b'"', start, end) % 2:  # A header cell may be wrapped over lines.
            wrapped = re.compile(rb'(?:[^"\n]*\n){0,3}[^"\n]*"(?:[,;\t][^\n]*)?\r?\n').match(data, end)
            if wrapped and data.count(b'"', end, wrapped.end()) % 2:
                end = wrapped.end()
        lines.append(data[start:end].decode(errors="replace").rstrip("\r\n"))
        starts.append(end)
    return lines, starts


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = line.strip()
    if '"' not in line:
        return line.split() if delimiter == " " else [cell.strip() for cell in line.split(delimiter)]
    rows = csv.reader([" ".join(line.splitlines())], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(rows, [])]


def find_delimiter(lines: list[str]) -> str:
    """Tabs and semicolons come before commas, which may be decimal marks."""
    lines = [_QUOTED.sub(_QUOTED_CELL, line) for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    later = lines[len(lines) // 2 :]
    agreeing = {}
    for delimiter in "\t;,":
        counts = Counter(line.count(delimiter) for line in later if delimiter in line)
        if not counts or 3 * counts.total() < len(later):
            continue
        usual = counts.most_common(1)[0][0]
        headers = [line for line in lines if line.count(delimiter) >= max(usual - 1, 1)]
        if delimiter in "\t;" and len(headers) > 1 and any("," not in line for line in headers):
            return delimiter
        agreeing[delimiter] = sum(line.count(delimiter) == usual for line in lines)
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    widths = {len(line.split()) for line in later}
    words = [line.split()[0] for line in lines]
    # One column of names such as `WT 1` and `WT 2` is not two columns.
    starts_with_names = len(set(words)) == len(words) or words[-1] == _QUOTED_CELL
    is_spaced = len(widths) == 1 and len(lines) > 1 and min(widths) >= (2 if starts_with_names else 3)
    return " " if is_spaced else "\t"


def filled(row: list[str]) -> int:
    return len(row) - row.count("")


def find_header(rows: list[list[str]], expected: Collection[str]) -> int:
    """The first row that is no title, comment or blank. `expected` holds the keys of likely column names."""
    used = [index for index, row in enumerate(rows) if filled(row)]
    usual = median_high(filled(rows[index]) for index in used[len(used) // 2 :])
    enough = min(max(0.6 * usual, 2), usual)
    wide = [
        index
        for index in used
        if filled(rows[index]) >= enough or (usual == 2 and _lacks_corner(rows[index : index + 3], expected))
    ]
    for place, index in enumerate(wide):
        below = [rows[each] for each in wide[place + 1 : place + 40]]
        is_apart = bool(below) and not all(map(filled, rows[index + 1 : wide[place + 1]]))
        if not below or not _is_title(rows[index], below, is_apart, expected):
            return index
    return used[0]


def _is_title(row: list[str], below: list[list[str]], is_apart: bool, expected: Collection[str]) -> bool:
    """Whether a row that is wide enough to be the header stands above the real one."""
    first, following = next(cell for cell in row if cell), below[0]
    hits = _hits(row, expected)
    if first.startswith("#"):
        is_last = filled(row) == filled(following) and not following[0].startswith("#")
        return not (is_last and (key(first) in expected or _numerals(following) > _numerals(row)))
    if first.endswith(":"):
        return True
    is_narrow = filled(row) < filled(following) and bool(row[0])
    if hits >= 2 or (key(first) in expected and not is_narrow):
        return False
    # Labels can spell likely names too, so a header further down needs a second sign that it is one.
    for candidate, after in pairwise(below):
        count, starts_well = _hits(candidate, expected), key(next(filter(None, candidate))) in expected
        stands_out = not _numerals(candidate) and _numerals(after) > 0
        if (count >= 2 and (starts_well or stands_out or is_narrow or is_apart)) or (starts_well and stands_out):
            return True
        if _numerals(candidate) and _numerals(after) and filled(candidate) == filled(after) > 2:  # The data have begun.
            break
    after = below[1] if len(below) > 1 else following
    stands_out = not _numerals(following) and (_numerals(after) > 0 or _has_digit(after[0]) > _has_digit(following[0]))
    return (is_narrow or is_apart) and key(first) not in expected and (stands_out or _hits(following[:3], expected) > 0)


def _hits(row: list[str], expected: Collection[str]) -> int:
    if not expected:
        return 0
    return len({key(cell) for cell in row[:200] if cell and not cell[0].isdigit()}.intersection(expected))


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def units_in(rows: list[list[str]]) -> dict[int, str]:
    """The units by column, if the first of two rows holds nothing else and the second holds numbers."""
    if len(rows) < 2 or _numerals(rows[0]) or not _numerals(rows[1]):
        return {}
    cells = {position: cell for position, cell in enumerate(rows[0]) if cell}
    are_units = all(map(_UNIT.fullmatch, cells.values()))
    return {position: cell.strip("()[] -") for position, cell in cells.items()} if are_units else {}


def _lacks_corner(rows: list[list[str]], expected: Collection[str]) -> bool:
    """Whether the first row heads two columns with nothing over the row names, as pandas and R write them."""
    if len(rows) < 3 or not rows[1][:1] or not rows[1][0] or _hits(rows[1], expected):
        return False
    row, first, second = rows
    if len(row) > 1:
        return not row[0]
    are_alike = filled(first) == filled(second) == 2 and _numerals(first) == _numerals(second)
    look_like_data = _has_digit(first[0]) or _numerals(first) > 0 or len(first[0]) == len(second[0]) > 9
    return are_alike and look_like_data and " " not in row[0]


def _numerals(row: list[str]) -> int:
    return sum(map(is_numeral, row[:50]))
