"""Labels and column names as people type them."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate, combinations
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, listing, not_found

Name = TypeVar("Name")

NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_PUNCTUATION = re.compile(r"[\W_]+")
_LETTERS = re.compile(r"[^\W\d_]+")
#: The wide letters and digits that Chinese, Japanese and Korean keyboards type.
_FULL_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
#: Signs that look alike or cannot be seen, and the u that is typed for micro.
_LOOKALIKES = str.maketrans("\u00b5\u03bc\u2010\u2011\u2013\u2212", "uu----", "\u200b\ufeff")
ALLELE_PAIRS = re.compile(r"(?:([a-z])/?\1)+")


class Labels(NamedTuple):
    codes: np.ndarray  # index into `levels`, or -1 where the label is blank
    levels: list[str]
    notes: list[str]


def as_text(value: object) -> str:
    """A label as text, without stray spaces. The number 10.0 is "10"; the text "1.10" stays."""
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else str(value).removesuffix(".0")
    return "" if value is None or value is pd.NA else " ".join(str(value).split())


def fold(label: object) -> str:
    """What two spellings of one name have in common."""
    return as_text(label).casefold()


def key(name: object) -> str:
    """What the spellings of a header have in common: `Track ID`, `TRACK_ID` and `track.id` are `trackid`."""
    return _PUNCTUATION.sub("", str(name).casefold())


def natural_key(label: str) -> tuple[tuple[str | float, ...], str]:
    """Sorts numbers by value, and P2 before P10."""
    if NUMBER.fullmatch(label):
        return ("", float(label), ""), label
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", label.casefold())
    return tuple(float(part) if index % 2 else part for index, part in enumerate(parts)), label


def encode(values: pd.Series | Sequence[object] | np.ndarray, column: str, *, numbers_by_value: bool = False) -> Labels:
    """Code labels, with levels in a categorical's own order, else in natural order.

    Spellings that differ only in case or spaces become the commonest of them, with a note, unless they could mean two
    things, as A and a can: those are refused. Genotypes such as AA, Aa and aa stay apart. With `numbers_by_value`, 10
    and 10.0 are one label too.
    """
    series = values if isinstance(values, pd.Series) else pd.Series(values)
    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    codes, distinct = pd.factorize(series, sort=is_categorical)
    texts = [as_text(value) for value in np.asarray(distinct)]
    spellings: dict[object, dict[str, int]] = {}
    keys: list[object] = []
    for text, count in zip(texts, np.bincount(codes + 1, minlength=len(texts) + 1)[1:], strict=True):
        shared: object = narrow(text).casefold().replace(" ", "").rstrip(".") or text
        if numbers_by_value and NUMBER.fullmatch(text):
            shared = float(text)
        elif ALLELE_PAIRS.fullmatch(str(shared)):
            shared = text
        keys.append(shared)
        if text:
            counts = spellings.setdefault(shared, {})
            counts[text] = counts.get(text, 0) + count
    for shared, counts in spellings.items():
        if len(counts) > 1 and isinstance(shared, str):
            _refuse_unsafe_merge(list(counts), column)
    chosen = {key: max(sorted(counts), key=counts.__getitem__) for key, counts in spellings.items()}
    levels = list(chosen.values()) if is_categorical else sorted(chosen.values(), key=natural_key)
    merged = [f"{listing(counts)} as {chosen[key]!r}" for key, counts in spellings.items() if len(counts) > 1]
    notes = [f"In column {column!r}, read {'; '.join(merged[:5])}{'; and more' * (len(merged) > 5)}."] if merged else []
    folded = pd.Index([level.casefold() for level in levels], dtype=object)
    if folded.has_duplicates:
        apart = listing(np.array(levels, object)[folded.duplicated(keep=False)])
        notes.append(f"In column {column!r}, {apart} look like genotypes and are kept apart.")
    position = {level: index for index, level in enumerate(levels)}
    recode = np.array([*(position[chosen[key]] if key in chosen else -1 for key in keys), -1])
    return Labels(recode[codes], levels, notes)


def narrow(text: str) -> str:
    return text if text.isascii() else text.translate(_FULL_WIDTH).translate(_LOOKALIKES)


def _refuse_unsafe_merge(spellings: list[str], column: str) -> None:
    for one, other in combinations(spellings, 2):
        plain = narrow(one), narrow(other)
        if plain[0].endswith(".") != plain[1].endswith(".") or _spaces_matter(*plain) or _case_matters(*plain):
            raise WellpoweredError(
                f"Column {column!r} has the labels {one!r} and {other!r}, which may or may not mean the same. If they"
                " do, spell them alike. If not, rename one, so that they differ in more than capitals, spaces and"
                " full stops."
            )


def _spaces_matter(one: str, other: str) -> bool:
    """A space that was left out is harmless, unless it parted two numbers. One that moved is not."""
    ours, theirs = (set(accumulate(map(len, text.casefold().split()))) for text in (one, other))
    joined = one.casefold().replace(" ", "")
    parts_numbers = any(re.fullmatch(r"[\d.,]\d|\d[.,]", joined[cut - 1 : cut + 1]) for cut in ours ^ theirs)
    return parts_numbers or bool(ours - theirs and theirs - ours)


def _case_matters(one: str, other: str) -> bool:
    """Capitals mean nothing in a word such as DMSO or WT. They may in a lone letter, or in a pair such as mM."""
    ours, theirs = one.replace(" ", ""), other.replace(" ", "")
    spaced = max(one, other, key=len)
    words = [
        (found.start() - spaced.count(" ", 0, found.start()), len(found[0])) for found in _LETTERS.finditer(spaced)
    ]
    pairs = [(ours[start : start + size], theirs[start : start + size]) for start, size in words]
    changed = [pair for pair in pairs if pair[0] != pair[1]]
    return bool(changed) and not any(all(map(_is_word, pair)) for pair in changed)


def _is_word(letters: str) -> bool:
    return len(letters) > 2 or (len(letters) == 2 and not (letters[0].islower() and letters[1].isupper()))


def padded_names(prefix: str, count: int) -> list[str]:
    """P01 to P12: padded, so that they sort the same way in any program."""
    width = len(str(count))
    return [prefix + str(number).zfill(width) for number in range(1, count + 1)]


def find_name(name: object, known: Iterable[Name], what: str) -> Name | None:
    """The one of `known` that `name` spells, in any case or spacing, or None."""
    names = list(known)
    for spell in (as_text, fold):
        matches = [each for each in names if spell(each) == spell(name)]
        if len(matches) > 1:
            raise WellpoweredError(f"More than one {what} is called {name!r}: {listing(matches)}. Rename or drop one.")
        if matches:
            return matches[0]
    return None


def require_name(name: object, known: Collection[Name], what: str) -> Name:
    found = find_name(name, known, what)
    if found is None:
        raise not_found(what, name, known)
    return found


def as_numbers(column: pd.Series) -> np.ndarray:
    """A column as floats, with blanks as NaN. Text that is no number is refused with its rows."""
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(np.float64, na_value=np.nan)
    text = column.astype("string").str.strip().fillna("")
    numbers = pd.to_numeric(text, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    wrong = np.isnan(numbers) & ~text.str.lower().isin(["", "na", "n/a", "nan", "#n/a", "null"]).to_numpy()
    if wrong.any():
        raise WellpoweredError(
            f"Column {column.name!r} holds {listing(text[wrong].unique(), 3)} in rows "
            f"{listing(column.index[wrong])}, where numbers belong. Correct or clear those cells."
        )
    return numbers
