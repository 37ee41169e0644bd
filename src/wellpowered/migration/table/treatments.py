"""The treatments of a table: their names, their factors and doses, and which is the control."""

from collections.abc import Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from wellpowered.core.errors import WellpoweredError, listing, not_found
from wellpowered.data.labels import NUMBER, Labels, as_text, encode, find_name, fold, require_name
from wellpowered.migration.table.columns import usual_columns
from wellpowered.migration.table.doses import read_dose

OFFSET_MARKS = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}
JOINER = ":"  # between the factors of a term, and between their levels

#: A treatment: "compound", "compound|dose", (compound, dose), or in a factorial design {column: level}.
Treatment = str | tuple[object, object] | Mapping[str, object]


class Treatments(NamedTuple):
    cell: np.ndarray  # each cell's row
    table: pd.DataFrame  # compound, dose, treatment
    factors: pd.DataFrame  # a column a factor; the dose is part of the level of the factor that it belongs to


def combine(factors: Mapping[str, Labels], doses: Labels) -> Treatments:
    """A treatment for each combination of levels and dose that occurs."""
    parts = [*factors.values(), Labels(doses.codes + 1, ["", *doses.levels], [])]
    cell = np.zeros(doses.codes.size, np.int64)
    for part in parts:
        cell, keys = pd.factorize(cell * len(part.levels) + part.codes, sort=True)
    example = np.empty(keys.size, np.int64)
    example[cell] = np.arange(cell.size)
    *levels, dose = (np.array(part.levels, object)[part.codes[example]] for part in parts)
    suffix = np.array([f"|{each}" if each else "" for each in dose], object)
    compound = np.array([JOINER.join(each) for each in zip(*levels, strict=True)], object)
    table = pd.DataFrame({"compound": compound, "dose": dose, "treatment": compound + suffix})
    if not table["treatment"].is_unique:
        twice = table["treatment"][table["treatment"].duplicated()]
        raise WellpoweredError(
            f"Two treatments would both be called {listing(twice)}. Take the '|' or '{JOINER}' out of one name."
        )
    by_factor = dict(zip(factors, levels, strict=True))
    # The dose goes with the factor whose levels differ in their doses, as a drug's do and a cell line's do not.
    named = usual_columns("compound", list(factors))

    def claim(name: str) -> tuple[int, bool]:
        return pd.Series(dose).groupby(by_factor[name]).agg(frozenset).nunique(), name in named

    dosed = max(reversed(list(factors)), key=claim) if len(factors) > 1 else next(iter(factors))
    by_factor[dosed] = by_factor[dosed] + suffix
    return Treatments(cell, table, pd.DataFrame(by_factor))


def with_dose_values(table: pd.DataFrame, unit: str = "") -> pd.DataFrame:
    values, units = zip(*(read_dose(dose, unit) for dose in table["dose"]), strict=True)
    return table.assign(dose_value=values, dose_unit=np.array(units, object))


def find_treatment(wanted: Treatment, treatments: pd.DataFrame, factors: pd.DataFrame) -> np.ndarray:
    """The rows of `treatments` that a name can mean: one, or each dose of a compound."""
    if isinstance(wanted, Mapping):
        return _by_levels(wanted, factors)
    compound, dose = wanted if isinstance(wanted, tuple) else as_text(wanted).rpartition("|")[::2]
    name = "|".join(filter(None, map(as_text, wanted))) if isinstance(wanted, tuple) else wanted
    for column in ("treatment", "compound"):
        match = find_name(name, treatments[column].unique(), column)
        if match is not None:
            return np.flatnonzero(treatments[column] == match)
    value = read_dose(as_text(dose))
    same_dose = np.array([read_dose(each) == value and not np.isnan(value[0]) for each in treatments["dose"]])
    rows = np.flatnonzero(same_dose & (treatments["compound"].map(fold) == fold(compound)))
    if not rows.size:
        raise not_found("treatment", name, treatments["treatment"])
    return rows


def _by_levels(wanted: Mapping[str, object], factors: pd.DataFrame) -> np.ndarray:
    matches = np.ones(len(factors), bool)
    for name, level in wanted.items():
        levels = factors[require_name(name, factors.columns, "column of treatments")]
        if find_name(level, levels.unique(), "level") is None:
            levels = levels.str.replace(r"\|[^|]*$", "", regex=True)  # It may be named without its dose.
        matches &= levels == require_name(level, levels.unique(), f"level of {name!r}")
    if not matches.any():
        raise WellpoweredError(f"No cell has the combination {dict(wanted)!r}. Name one that occurs.")
    return np.flatnonzero(matches)


def _marked(offset: pd.Series) -> np.ndarray:
    labels = encode(offset, str(offset.name), numbers_by_value=True)
    marks = [OFFSET_MARKS.get(fold(float(level) if NUMBER.fullmatch(level) else level)) for level in labels.levels]
    if None in marks:
        rows = listing(offset.index[labels.codes == marks.index(None)])
        raise WellpoweredError(
            f"Column {offset.name!r} holds {labels.levels[marks.index(None)]!r} in rows {rows}. "
            "Use 1 for the control's cells and 0 for the others."
        )
    return np.array([*marks, False])[labels.codes]


def find_control(control: Treatment | None, offset: pd.Series | None, treatments: Treatments, notes: list[str]) -> int:
    """The control's row among the treatments."""
    treated = treatments.cell
    marked = np.zeros(treated.size, bool) if offset is None else _marked(offset)
    names = treatments.table["treatment"].to_numpy()
    by_offset = np.flatnonzero(np.bincount(treated[marked]))
    candidates = by_offset if control is None else find_treatment(control, treatments.table, treatments.factors)
    if candidates.size > 1 and np.isin(candidates, by_offset).any():
        candidates = np.intersect1d(candidates, by_offset)
    if candidates.size != 1:
        cause = (
            "No control is named, and no offset column marks one" if not candidates.size else "The control is ambiguous"
        )
        raise WellpoweredError(
            f"{cause}. Name one of {listing(names[candidates] if candidates.size else names, 12)} with control= or"
            " --control."
        )
    chosen = int(candidates[0])
    if control is None and offset is not None and not marked[treated == chosen].all():
        raise WellpoweredError(
            f"The offset column marks {names[chosen]!r} as the control, but not in rows "
            f"{listing(offset.index[(treated == chosen) & ~marked])}. Mark them all, or name the control."
        )
    if by_offset.size and by_offset.tolist() != [chosen]:
        notes.append(f"The control is {names[chosen]!r} as asked; the offset column marks {listing(names[by_offset])}.")
    if len(names) == 1:
        raise WellpoweredError(
            f"The table holds the control {names[chosen]!r} only. Add the treatments to compare with it."
        )
    return chosen


def factor_codes(factors: pd.DataFrame) -> np.ndarray:
    """(factor, treatment): the number of each level, with the control's as 0."""
    return np.array([levels.factorize()[0] for _, levels in factors.items()])


def factorial_terms(factors: pd.DataFrame) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The terms of a design whose first row is the control, and their contrasts among the treatments.

    A factor's term is its effect with the others at the control's levels, and an interaction is a difference of
    such differences. A term that needs a combination which is missing has `is_estimable` false, and no contrast.
    """
    rows = list(factors.itertuples(index=False, name=None)) if factors.shape[1] > 1 else []
    position = {levels: row for row, levels in enumerate(rows)}
    terms: list[tuple[list[int], str, str, dict[int, float]]] = []
    for levels in rows[1:]:
        changed = [index for index, level in enumerate(levels) if level != rows[0][index]]
        signs = {}
        for size in range(len(changed) + 1):
            for kept in combinations(changed, size):
                corner = tuple(level if index in kept else rows[0][index] for index, level in enumerate(levels))
                signs[position.get(corner, -1)] = (-1.0) ** (len(changed) - size)
        term, level = (JOINER.join(str(each[index]) for index in changed) for each in (factors.columns, levels))
        terms.append((changed, term, level, signs))
    terms.sort(key=lambda term: (len(term[0]), term[0]))
    table = pd.DataFrame(
        [(term, level, -1 not in signs) for _, term, level, signs in terms], columns=["term", "level", "is_estimable"]
    )
    estimable = [signs for *_, signs in terms if -1 not in signs]
    entries = [sign for signs in estimable for sign in signs.values()], [row for signs in estimable for row in signs]
    matrix = sparse.csr_array((*entries, np.cumsum([0, *map(len, estimable)])), (len(estimable), len(factors)))
    return table, matrix.sorted_indices()


def spoken(treatment: str) -> str:
    """A treatment's name with a space before its dose. A dose that only repeats the compound is left out."""
    return " ".join(dict.fromkeys(treatment.rsplit("|", 1)))
