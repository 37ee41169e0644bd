"""Which column of a tracker's table is which, by its header and by what it holds."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from wellpowered.core.errors import WellpoweredError, listing
from wellpowered.data.labels import find_name
from wellpowered.io.tables.numerals import is_numeral
from wellpowered.io.tables.shape import key
from wellpowered.io.tables.table import Table, open_table
from wellpowered.io.tracking.units import SIZES, Quantity, find_unit, split_unit

#: For each role, patterns for the key of its column, the likeliest first.
ROLES = {
    "track": (
        r"trackid",
        r".*trackobjectslabel\d*",
        r"track(?:n.{0,2}|num|number|index|name|label)?|tid|trajectory(?:id)?|particle(?:id)?",
        r"cell(?:id|n.?|number)?",
        r"object(?:id)?|id",
        r"label",
    ),
    "time": (r"positiont", r"t|time|elapsedtime|timestamp|reltime|realtime", r"birth"),
    "frame": (
        r"frame(?:n.{0,2}|num|number|id|index)?|slice(?:n.{0,2}|number)?|time(?:index|point|step|samplen)",
        r"time(?:point|step)(?:id|index|n.{0,2}|num|number)",
        r"imagenumber",
        r"metadata(?:t|timepoint)",
        r"metadataframe",
    ),
    **{
        axis: (
            f"(?:position|pos|centroid|center|centre|location|coord)?{axis}|{axis}(?:position|pos|centroid|coord|coordinate)",
            f"{axis}m",
            f".*locationcenter{axis}",
            f".*areashapecenter{axis}",
        )
        for axis in "xyz"
    },
}
#: Columns that tell the wells in one file apart.
DIVIDERS = {
    "plate": (r"(?:metadata)?plate",),
    "well": (r"(?:metadata)?well(?:id|name)?",),
    "compound": (r"compound|treatment|condition",),
    "dose": (r"dose",),
}
_FIELDS = (
    r"(?:metadata)?(?:site|field|fov|position|series|scene|movie|video|file|filename)|(?:original)?imagename",
    r"(?:metadata)?(?:site|field|fov|series|scene|movie|video|stageposition)(?:id|name|index|number|no)|fieldofview",
    r"metadata(?:s|pos|xy|stage|stageposition|(?:well)?(?:row|column|col))|groupnumber",
    r"(?:image|stack|experiment|replicate)(?:id|name)?",
)
_EXTRAS = {
    "cluster": (r"cid",),
    "unit": (r"unit",),
    "distance": (r"distance",),
    "velocity": (r"velocity",),
    "point": (r"pid",),
    "image": (r"imagenumber",),
    "object": (r"objectnumber",),
    "parent_image": (r".*trackobjectsparentimagenumber\d*",),
    "parent_object": (r".*trackobjectsparentobjectnumber\d*",),
    "step_x": (r".*trackobjectstrajectoryx\d*",),
    "step_y": (r".*trackobjectstrajectoryy\d*",),
}
SUMMARY = {
    "duration": (r"trackduration|dur",),
    "spots": (r"numberspots|numberofspotsintrack|points",),
    "path_length": (r"totaldistancetravell?ed|len",),
    "mean_speed": (r"trackmeanspeed",),
    "displacement": (r"trackdisplacement",),
    "gaps": (r"numbergaps|numberofgaps",),
    "splits": (r"numbersplits|numberofsplitevents",),
    "merges": (r"numbermerges|numberofmergeevents",),
    "complex": (r"numbercomplex|numberofcomplexpoints",),
}
#: Keys that show which row is the header.
_EXPECTED = {
    *("track", "trackid", "x", "y", "t", "time", "frame"),
    *("positionx", "positiony", "positiont", "numberspots", "trackduration"),  # TrackMate
    *("trackn", "slicen", "tid", "pid"),  # Manual Tracking and MTrackJ
    *("imagenumber", "objectnumber"),  # CellProfiler
}
_IMARIS = {"positionx", "unit"}
_MAY_BE_TIME = re.compile(r"time(?:point|step)")


def open_tracks(path: Path, sheet: str | None, columns: Mapping[str, str]) -> Table:
    """The table, with no header if its first row is data."""
    expected = {*_EXPECTED, *map(key, columns.values())}
    table = open_table(path, expected, sheet=sheet)
    names = [name for name in table.names if name]
    is_numbering = names == list(map(str, range(len(names))))  # What pandas writes over unnamed columns.
    if sum(map(is_numeral, names)) > len(names) / 2 and not is_numbering:
        return open_table(path, expected, sheet=sheet, header=False)
    return table


def find_roles(table: Table, columns: Mapping[str, str]) -> dict[str, int]:
    """The position of the column for each role that the table has. `columns` are those that the user named."""
    keys = _keys(table)
    roles = {role: patterns for role, patterns in ROLES.items() if role not in columns}
    if "track" in roles and set(keys) >= _IMARIS:  # Older versions give the track as a spot's parent.
        roles["track"] = (r"trackid", r"parent(?:id)?", *roles["track"])
    if "frame" in columns:
        roles.pop("time", None)
    chosen = {role: _position(table, name) for role, name in columns.items()}
    found = _find(table, keys, roles | DIVIDERS | SUMMARY)
    found = {role: position for role, position in found.items() if position not in chosen.values()}
    found = _find(table, keys, _EXTRAS) | found | chosen
    if "frame" in found and "time" not in found:
        unit = find_unit(split_unit(table.names[found["frame"]])[1] or table.units.get(found["frame"], ""), "time")
        may_be_time = "frame" not in columns and _MAY_BE_TIME.fullmatch(keys[found["frame"]])
        if unit in SIZES["time"] or may_be_time:  # Times that rise by 1 are taken for frames later.
            found["time"] = found.pop("frame")
    if "x" in found and not found.keys() & {"time", "frame"}:
        units = {each: _time_unit(table, each) for each in table.used if each not in found.values()}
        if len(clocks := [each for each, unit in units.items() if unit]) == 1:
            found["time"], table.units[clocks[0]] = clocks[0], units[clocks[0]]
    return found


def _time_unit(table: Table, position: int) -> str:
    """Of a column such as `Elapsed (h)`, `Zeit [min]` or `minutes` whose first values rise."""
    name, cells = table.names[position], table.sample(position)[:3]
    stated = split_unit(name)[1] or name * (len(name) > 2)
    unit = find_unit(stated, "time") if stated.lower() != "m" else None
    times = pd.to_numeric(pd.Series(cells, dtype=object), errors="coerce")
    return unit if unit in SIZES["time"] and times.is_monotonic_increasing and times.is_unique else ""


def field_columns(table: Table, found: dict[str, int]) -> list[int]:
    """Every column that may tell fields of view apart, the likeliest first."""
    taken = {found[role] for role in ROLES if role in found}
    keys = _keys(table)
    return [each for pattern in _FIELDS for each in _matching(pattern, keys) if each not in taken]


def missing_column(table: Table, missing: list[str]) -> WellpoweredError:
    if not any(table.names):
        return WellpoweredError(
            f"{table.label} has no header row. Add one, or give the columns by their numbers, as in --column track=1"
            " --column frame=2 --column x=3 --column y=4."
        )
    return WellpoweredError(
        f"{table.label} has no column for {listing(missing)}; it has {listing(filter(None, table.names), 12)}. "
        f"Export the table of spots, or name the column with --column {missing[0]}=NAME."
    )


def _keys(table: Table) -> list[str]:
    return [key(split_unit(name)[0]) for name in table.names]


def _matching(pattern: str, keys: list[str]) -> list[int]:
    return [position for position, each in enumerate(keys) if re.fullmatch(pattern, each)]


def _position(table: Table, name: str) -> int:
    """The column that a user named, or numbered from 1."""
    if not name.isdecimal() or find_name(name, table.names, f"column in {table.label}") is not None:
        return table.position(name)
    if not 1 <= int(name) <= len(table.names):
        raise WellpoweredError(f"{table.label} has no column {name}. Give a number from 1 to {len(table.names)}.")
    return int(name) - 1


def _find(table: Table, keys: list[str], roles: Mapping[str, tuple[str, ...]]) -> dict[str, int]:
    found = {}
    for role, patterns in roles.items():
        if positions := next(filter(None, (_matching(pattern, keys) for pattern in patterns)), None):
            found[role] = _choose(table, role, positions) if len(positions) > 1 and role in ROLES else positions[0]
    return found


def _choose(table: Table, role: str, positions: list[int]) -> int:
    """Of several columns for a role, the one with a real unit, or any if all hold the same."""
    what: Quantity = "time" if role in ("time", "frame") else "length"
    units = {each: find_unit(split_unit(table.names[each])[1], what) for each in positions}
    with_units = [each for each in positions if units[each] in SIZES[what]]
    if len(with_units) == 1:
        return with_units[0]
    are_numbers = all(map(table.holds_numbers, positions))
    cells = table.read(numbers=positions) if are_numbers else table.read(positions)
    first, *others = (pd.Series(cells.numbers(each) if are_numbers else cells.text(each)) for each in positions)
    if all(map(first.equals, others)):
        return positions[0]
    choices = ", ".join(f"{table.names[each]!r} (column {each + 1})" for each in positions)
    raise WellpoweredError(
        f"{table.label} has more than one column that could be {role}: {choices}. Give the name or number of one, as"
        f" in --column {role}={positions[0] + 1}."
    )
