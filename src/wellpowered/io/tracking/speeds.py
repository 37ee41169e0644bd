"""Tables of cell speeds."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from wellpowered.io.tables.shape import key
from wellpowered.io.tables.table import Table, open_table
from wellpowered.io.tracking.units import split_unit
from wellpowered.migration.table.columns import ROLES, USUAL_NAMES, name_and_unit, usual_columns


def read_speeds(
    path: str | Path,
    columns: Mapping[str, str] | None = None,
    *,
    measures: Sequence[str] = (),
    sheet: str | None = None,
) -> pd.DataFrame:
    """The table that `wp.migration.fit` takes, indexed by line, with labels kept as text.

    `columns` is as for that function. `measures` names further columns of numbers.
    """
    names = {role: role for role in ROLES} | dict(columns or {})
    expected = [*names.values(), *measures, *" ".join(USUAL_NAMES.values()).split()]
    table = open_table(path, set(map(key, expected)), sheet=sheet)
    units = {table.names[position]: unit.strip("()[] ") for position, unit in table.units.items()}
    for name in names.values():  # `v (µm/min)` and `dose [µM]` are v and dose.
        with_unit = [each for each in table.used if key(split_unit(table.names[each])[0]) == key(name)]
        if key(name) not in table.keys and len(with_unit) == 1:
            units[name] = split_unit(table.names[with_unit[0]])[1]
            table.names[with_unit[0]], table.keys[with_unit[0]] = name, key(name)
    numbers = _measures(table, names, measures)
    units |= {table.names[each]: unit for each in numbers if (unit := table.typed_unit(each))}
    frame = table.frame(numbers)
    if units:
        frame.attrs["units"] = units
    return frame


def _measures(table: Table, names: Mapping[str, str], measures: Sequence[str]) -> list[int]:
    """The columns to read as numbers: those named, else the one that looks like speeds."""
    wanted = set(map(key, measures or [names["v"]]))
    headers = [table.names[each] for each in table.used]
    if named := [each for each in table.used if {table.keys[each], key(name_and_unit(table.names[each])[0])} & wanted]:
        return named
    speeds = usual_columns("v", headers)
    if not speeds:  # There may be a column for each condition.
        return [each for each in table.used if table.typed_unit(each) and table.holds_numbers(each)]
    return [each for each in table.used if [table.names[each]] == speeds]


def read_migration_truth(path: str | Path) -> pd.DataFrame:
    """The truth.csv of a simulated screen."""
    names = ["parameter", "level", "value"]
    table = open_table(path, names)
    positions = [table.position(name) for name in names]
    return table.frame(positions[2:], positions).set_axis(names, axis=1)
