"""From a comparison as people write it to weights on the coefficients."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_number, listing
from wellpowered.data.design import Design, level_index
from wellpowered.data.labels import NUMBER, as_text, find_name, require_name

#: A comparison as people write it: a name, (factor, level, level), or weights in order or by name.
Comparison: TypeAlias = str | Sequence[object] | Mapping[str, float] | pd.Series | np.ndarray
#: A level or a number for each of some variables.
Levels: TypeAlias = Mapping[str, object] | None


class Contrast(NamedTuple):
    weights: np.ndarray
    #: What was compared with what.
    text: str
    #: Masks of the samples on each side; empty where the contrast has no sides, as for a slope.
    groups: tuple[np.ndarray, ...] = ()
    #: The factor and its two levels, where the contrast has them.
    levels: tuple[str, str, str] | None = None
    notes: tuple[str, ...] = ()

    def by_name(self, design: Design) -> dict[str, float]:
        """The weights that are not zero."""
        return {name: float(weight) for name, weight in zip(design.names, self.weights, strict=True) if weight}


def resolve(design: Design, contrast: Comparison | None, within: Levels = None, versus: Levels = None) -> Contrast:
    """See `wp.de.test`. Without a contrast, the last coefficient."""
    if versus and not within:
        raise WellpoweredError("versus needs within: the effect in `within` is compared with the effect in `versus`.")
    contrast = design.names[-1] if contrast is None else contrast
    if isinstance(contrast, str):
        contrast = _spell_out(design, contrast)
    if isinstance(contrast, str):
        return _effect(design, contrast, (1.0, 0.0), within, versus)
    if isinstance(contrast, tuple | list) and len(contrast) and isinstance(contrast[0], str):
        return _effect(design, *_two_levels(design, contrast), within, versus)
    if within:
        raise WellpoweredError("within applies to a contrast of the form (factor, level, level), or to a slope.")
    return _vector(design, contrast)


def _spell_out(design: Design, name: str) -> Comparison:
    """A name as a numeric variable, as (factor, level, level), or as the weight of a coefficient."""
    variable = find_name(name.strip("`"), design.values, "variable of the design")
    if variable is not None:
        levels = design.levels.get(variable, ())
        if len(levels) > 2:
            raise WellpoweredError(f"{variable!r} has the levels {listing(levels)}. Name the two to compare as well.")
        return (variable, levels[1], levels[0]) if levels else variable
    known = [*design.values, *(each for each in design.names if each not in design.values)]
    name = require_name(name, known, "variable or coefficient of the design")
    product = design.products[design.names.index(name)]
    if len(product) == 1 and product[0][1] > 0:
        levels = design.levels[product[0][0]]
        return product[0][0], levels[product[0][1]], levels[0]
    return {name: 1.0}


def _two_levels(design: Design, contrast: Sequence[object]) -> tuple[str, tuple[int, int]]:
    if len(contrast) != 3:
        raise WellpoweredError(f"A contrast of levels is (factor, level, level to compare with), not {contrast!r}.")
    factor = _variable(design, contrast[0])
    if factor not in design.levels:
        raise WellpoweredError(
            f"{factor!r} is a slope in this design, and has no levels. Give just its name as the contrast, or write"
            f" factor({factor}) in the design."
        )
    first, second = (int(_setting(design, factor, level)) for level in contrast[1:])
    if first == second:
        raise WellpoweredError(f"The contrast compares {contrast[1]!r} with itself. Name two levels of {factor!r}.")
    return factor, (first, second)


def _variable(design: Design, name: object) -> str:
    return require_name(as_text(name).strip("`"), list(design.values), "variable of the design")


def _setting(design: Design, variable: str, value: object) -> float:
    if variable in design.levels:
        return level_index(value, design.levels[variable], variable)
    return check_number(variable, float(value) if isinstance(value, str) and NUMBER.fullmatch(value) else value)


def _effect(design: Design, variable: str, sides: tuple[float, float], within: Levels, versus: Levels) -> Contrast:
    """The change between two settings of a variable, with those that it interacts with held fixed."""
    terms = [dict(product) for product in design.products]
    partners = dict.fromkeys(name for term in terms if variable in term for name in term if name != variable)
    levels = design.levels.get(variable)
    notes = {}

    def show(name: str, value: float) -> str:
        return f"{name} = {design.levels[name][int(value)] if name in design.levels else format(value, 'g')}"

    def at(given: object) -> tuple[np.ndarray, str, list[np.ndarray]]:
        if not isinstance(given, Mapping):
            raise WellpoweredError(
                f"within and versus map a variable to its level, as in {{'strain': 'wt'}}: {given!r}"
            )
        values = {_variable(design, name): value for name, value in given.items()}
        stated = {name: _setting(design, name, value) for name, value in values.items()}
        if apart := [name for name in stated if name not in partners]:
            raise WellpoweredError(
                f"In the design {design.formula!r} the effect of {variable!r} does not depend on {listing(apart)}. Add"
                f" the term {apart[0]}:{variable}, or leave out within."
            )
        held = dict.fromkeys(partners, 0) | stated
        for name in (name for name in partners if name not in stated):
            notes[name] = (
                f"The effect of {variable!r} depends on {name!r} in this design. This is the effect at {show(name, 0)}"
                " alone; choose another with within."
            )
        first, second = (design.rows(held | {variable: side})[0] for side in sides)
        inside = np.ones(len(design.matrix), bool)
        for name in design.levels.keys() & held:
            inside &= design.values[name] == held[name]
        groups = [inside & (design.values[variable] == side) for side in sides] if levels else []
        return first - second, ", ".join(show(*each) for each in held.items()), groups

    weights, place, groups = at(within or {})
    named = (variable, levels[int(sides[0])], levels[int(sides[1])]) if levels else None
    text = "{}: {} vs {}".format(*named) if named else f"{variable}: per unit"
    text += f" within {place}" if place else ""
    if versus:
        other_weights, other_place, other_groups = at(versus)
        weights, groups = weights - other_weights, groups + other_groups
        text += f", minus the same within {other_place}"
    if not weights.any():
        raise WellpoweredError(f"The design {design.formula!r} fixes this contrast at zero ({text}). Check the levels.")
    return Contrast(weights, text, tuple(groups), named, tuple(notes.values()))


def _vector(design: Design, contrast: Comparison) -> Contrast:
    names = design.names
    if isinstance(contrast, Mapping | pd.Series):
        weights = np.zeros(len(names))
        for name, weight in contrast.items():
            place = names.index(require_name(name, names, "coefficient"))
            weights[place] = check_number(f"The weight of {name}", weight)
    else:
        weights = np.array([check_number("A weight", each) for each in np.array(contrast, object).ravel()])
    if len(weights) != len(names) or not weights.any():
        raise WellpoweredError(
            f"A contrast vector needs {len(names)} weights, not all zero, one for each of {listing(names, 20)}."
        )
    parts = (
        f"{'-' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} '}{name}"
        for name, weight in zip(names, weights, strict=True)
        if weight
    )
    # Its sides are the samples whose rows differ by just these weights.
    rows = {row.tobytes() for row in design.matrix + 0.0}
    sides = [np.array([row.tobytes() in rows for row in design.matrix + sign * weights + 0.0]) for sign in (-1, 1)]
    # A slope has none, though some of its samples may happen to lie one unit apart.
    is_slope = any(len(np.unique(column)) > 2 for column in design.matrix.T[weights != 0])
    has_sides = not is_slope and sides[0].any() and not (sides[0] & sides[1]).any()
    return Contrast(weights, " ".join(parts).removeprefix("+ "), tuple(sides) if has_sides else ())
