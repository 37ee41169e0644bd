"""Numbers as they are written in different countries: 1234.5, 1234,5, 1,234.5, 1.234,5 and 1 234,5.

Also as people type them: with wide digits, with a unit, or as accountants write negatives, (1) and 1-.
"""

import re
import unicodedata
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

MISSING = ["", "NA", "N/A", "n/a", "na", "NaN", "nan", "NAN", "#N/A", "null", "NULL", "None", "<NA>", "-", "–"]
_SPREADSHEET_ERRORS = ("#REF!", "#DIV/0!", "#VALUE!", "#NUM!")
_SPACES = "'’ \u00a0\u202f\u2009"
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_INFINITY = r"(?i:inf|infinity)"
_UNSIGNED = rf"(?:\d+(?:[.,{_SPACES}]\d+)*[.,]?|[.,]\d+){_EXPONENT}"
_NUMERAL = re.compile(rf"[-+−]?{_UNSIGNED}|\({_UNSIGNED}\)|{_UNSIGNED}-")
_LEDGER_NEGATIVE = rf"^(?:\(({_UNSIGNED})\)|({_UNSIGNED})-)$"
# Never a lone k, M or x, which multiply.
ONE_UNIT = (
    r"(?:[µμunmck]?[mg]|[µμunm][lLM]|microns?|px|pixels?|m?s|secs?|mins?|h|hrs?|d|days?|weeks?|y|yrs?|years?|frames?"
    r"|a\.u\.|AU|RFU|%|°C?|deg|rad)(?:²|³|\^?[23])?"
)
_WITH_UNIT = re.compile(rf"(?:{_NUMERAL.pattern})\s*({ONE_UNIT}(?: ?/ ?{ONE_UNIT})?)")
_OTHER = {".": ",", ",": "."}
# Written freely, one number in ten has fewer than three decimals; so many without one are no accident.
_SUSPICIOUS, _CONVINCING = 5, 60


def is_numeral(cell: str) -> bool:
    return _NUMERAL.fullmatch(cell) is not None


def mostly_numerals(cells: Sequence[str]) -> bool:
    """Whether a column is one of numbers, perhaps with a slip in it."""
    present = [cell for cell in cells if cell not in MISSING]
    return 2 * sum(is_numeral(cell) or cell in _SPREADSHEET_ERRORS for cell in present) > len(present) or not present


def typed_unit(cells: Sequence[str]) -> str:
    """The unit, if one and the same stands after every number but zero."""
    units = set()
    for cell in cells:
        if cell not in MISSING and cell != "0":
            if not (found := _WITH_UNIT.fullmatch(cell)):
                return ""
            units.add(found[1])
    return min(units) if len({unicodedata.normalize("NFKC", unit) for unit in units}) == 1 else ""


def without_unit(cells: pa.ChunkedArray, unit: str) -> pa.ChunkedArray:
    """A cell with any other unit stays as it is, and so is no number."""
    spellings = re.sub("[µμ]", "[µμ]", re.escape(unit))
    return pc.replace_substring_regex(cells, rf"([0-9.,)-])[\s{_SPACES}]*{spellings}$", r"\1")


def with_minus_signs(cells: pa.Array) -> pa.Array:
    """(1) and 1- as -1. Beside a plain -1 they must mean something else, such as doubt, and so stay."""
    if count(pc.match_substring_regex(cells, "^[-−][0-9.,]")):
        return cells
    return pc.replace_substring_regex(cells, _LEDGER_NEGATIVE, r"-\1\2")


def _pattern(mark: str) -> str:
    grouped = f"[1-9][0-9]{{0,2}}(?:[{_OTHER[mark]}{_SPACES}][0-9]{{3}})+"
    return f"^[-+−]?(?:(?:(?:[0-9]+|{grouped})(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}|{_INFINITY})$"


def fits(cells: pa.Array, mark: str) -> pa.Array:
    """Which cells are numbers if `mark` is the decimal mark."""
    return pc.match_substring_regex(cells, _pattern(mark))


def count(mask: pa.Array) -> int:
    return pc.sum(mask).as_py() or 0


def decimal_mark(cells: pa.Array, delimiter: str, *, whole: bool = False) -> str | None:
    """The decimal mark of distinct cells, or None where `1,234` could be either. `whole` expects counts."""
    point, comma = fits(cells, "."), fits(cells, ",")
    only_point, only_comma = count(pc.and_not(point, comma)), count(pc.and_not(comma, point))
    if only_point or only_comma:
        return "." if only_point >= only_comma else ","
    numbers = cells.filter(point)
    points, commas = (count(pc.match_substring(numbers, mark)) for mark in ".,")
    if not points and not commas:
        return "."
    if points and commas:
        return None
    seen = "." if points else ","
    if count(pc.match_substring_regex(numbers, "[0-9]{4}")):  # Thousands are not grouped here.
        return seen
    if (seen, delimiter, whole) == (".", ",", False):
        return "."
    # Grouped numbers come with plain ones just under 1,000.
    straddles = count(pc.match_substring_regex(numbers, "^[0-9]{3}$")) >= 3
    is_usual = whole and (delimiter, seen) == (";", ".")  # Counts from where the decimal mark is a comma.
    if straddles and points + commas >= (_SUSPICIOUS if is_usual else _CONVINCING):
        return _OTHER[seen]
    if delimiter == ";":
        return None if whole or (seen == "." and len(numbers) > points) else seen
    if seen == ".":
        return None if whole and straddles and points >= _SUSPICIOUS else "."
    return "." if whole else None


def as_plain(cells: pa.Array, mark: str) -> pa.Array:
    """Numbers with a decimal point and nothing between the thousands."""
    bare = pc.replace_substring_regex(cells, f"[{_OTHER[mark]}{_SPACES}]", "")
    return pc.replace_substring(pc.replace_substring(bare, "−", "-"), ",", ".")
