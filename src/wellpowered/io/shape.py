"""The shape of a text table, from its first lines: the delimiter, and which line is the header."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from statistics import median_high

from wellpowered.io.numerals import is_numeral

HEAD_LINES = 200
HEAD_BYTES = 1 << 17
FEWEST_HEAD_LINES = 12
_UNIT = re.compile(r"-|%|\(.*\)|\[.*\]|(?:[µμunm]?[mM]|microns?|px|pixels?|m?s|sec|min|h|frames?|a\.u\.|/)+")
_QUOTED = re.compile(r'"[^"]*"')


def key(name: object) -> str:
    """What the spellings of a header have in common: `Track ID`, `TRACK_ID` and `track.id` are `trackid`."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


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
    return [
        cell.strip()
        for cell in next(csv.reader([" ".join(line.splitlines())], delimiter=delimiter, skipinitialspace=True), [])
    ]


def find_delimiter(lines: list[str]) -> str:
    """Tabs and semicolons come before commas, which may be decimal marks."""
    lines = [_QUOTED.sub("q", line) for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    later = lines[len(lines) // 2 :]
    agreeing = {}
    for delimiter in "\t;,|":
        counts = Counter(line.count(delimiter) for line in later if delimiter in line)
        if not counts or 3 * counts.total() < len(later):
            continue
        usual = counts.most_common(1)[0][0]
        full = [line for line in lines if line.count(delimiter) == usual]
        headers = [line for line in lines if line.count(delimiter) >= max(usual - 1, 1)]
        if delimiter in "\t;" and len(headers) > 1 and any("," not in line for line in headers):
            return delimiter
        agreeing[delimiter] = len(full)
    if agreeing:
        return max(agreeing, key=agreeing.__getitem__)
    widths = {len(line.split()) for line in later}
    return " " if len(widths) == 1 and 1 not in widths and len(lines) > 1 else "\t"


def filled(row: list[str]) -> int:
    return len(row) - row.count("")


def find_header(rows: list[list[str]], expected: Collection[str]) -> int:
    """The first row that is no title, comment or blank. `expected` holds the keys of likely column names."""
    used = [index for index, row in enumerate(rows) if filled(row)]
    usual = median_high(filled(rows[index]) for index in used[len(used) // 2 :])
    wide = [
        index
        for index in used
        if filled(rows[index]) >= min(max(0.6 * usual, 2), usual) or _has_corner(rows, index, usual)
    ]
    if expected:
        hits = [
            len({key(cell) for cell in rows[index][:200] if cell[:1] > "9" or cell[:1] == "#"}.intersection(expected))
            for index in wide[:40]
        ]
        if max(hits) >= 2:
            return next(index for index, hit in zip(wide, hits, strict=False) if hit >= max(2, max(hits) / 2))
    for index, following, after in zip(wide, [*wide[1:], None], [*wide[2:], None, None], strict=False):
        row = rows[index]
        if following is None:
            return index
        first = next(cell for cell in row if cell)
        is_named = key(first) in expected and not first.endswith(":")
        next_is_header = not _numerals(rows[following]) and after is not None and _numerals(rows[after]) > 0
        if first.startswith("#"):
            if (
                filled(row) == filled(rows[following])
                and not rows[following][0].startswith("#")
                and (is_named or _numerals(rows[following]) > _numerals(row))
            ):
                return index
            continue
        is_narrow = filled(row) < filled(rows[following]) and bool(row[0])
        is_apart = any(not filled(between) for between in rows[index + 1 : following])
        next_is_named = any(key(cell) in expected for cell in rows[following][:3])
        if first.endswith(":") or (not is_named and (is_narrow or is_apart) and (next_is_header or next_is_named)):
            continue
        return index
    return used[0]


def units_in(rows: list[list[str]]) -> dict[int, str]:
    """The units by column, if the first of two rows holds nothing else and the second holds numbers."""
    if len(rows) < 2 or _numerals(rows[0]) or not _numerals(rows[1]):
        return {}
    cells = {position: cell for position, cell in enumerate(rows[0]) if cell}
    return (
        {position: cell.strip("()[] ") for position, cell in cells.items()}
        if all(map(_UNIT.fullmatch, cells.values()))
        else {}
    )


def _has_corner(rows: list[list[str]], index: int, usual: int) -> bool:
    """A header of two columns with nothing over the row names."""
    row = rows[index]
    if usual != 2 or filled(row) != 1 or index + 1 == len(rows):
        return False
    following = rows[index + 1]
    return not row[0] and filled(following) == 2 and bool(following[0])


def _numerals(row: list[str]) -> int:
    return sum(map(is_numeral, row[:50]))
