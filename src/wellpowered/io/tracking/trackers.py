"""The tables of TrackMate, Manual Tracking, MTrackJ, CellProfiler and Imaris, and any other of track, time, x and y."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from wellpowered.core.errors import WellpoweredError, check_choice, listing
from wellpowered.io.tables.columns import Cells
from wellpowered.io.tables.numerals import MISSING, is_numeral
from wellpowered.io.tables.source import as_utf8, plain_name, read_bytes, reading
from wellpowered.io.tables.table import Table
from wellpowered.io.tracking import cellprofiler
from wellpowered.io.tracking.roles import (
    DIVIDERS,
    ROLES,
    SUMMARY,
    field_columns,
    find_roles,
    missing_column,
    open_tracks,
)
from wellpowered.io.tracking.tracked import Tracked
from wellpowered.io.tracking.trackmate_xml import read_trackmate_xml
from wellpowered.io.tracking.units import find_unit, split_unit
from wellpowered.migration.tracks.movie import FRAME, PIXEL

_NO_TRACK = (*MISSING, "-1", "none")


def read_tracked(path: Path, sheet: str | None, columns: Mapping[str, str]) -> Tracked:
    for role in columns:
        check_choice("column role", role, ROLES)
    reader = {".mdf": _read_mdf, ".xml": read_trackmate_xml}.get(Path(plain_name(path)).suffix.lower())
    if reader is not None:
        return reader(path)
    columns = {role: str(name) for role, name in columns.items()}
    table = open_tracks(path, sheet, columns)
    found = find_roles(table, columns)
    is_linked = set(cellprofiler.LINKS) <= found.keys()
    holds_steps = "x" not in found and is_linked and {"step_x", "step_y"} <= found.keys()
    if holds_steps:
        found |= {"x": found["step_x"], "y": found["step_y"]}
    has_length = "path_length" in found or "mean_speed" in found
    is_summary = "x" not in found and has_length and {"track", "duration", "spots"} <= found.keys()
    if not is_summary:
        _require_spots(table, found, is_linked)
    stated = {role: split_unit(table.names[each])[1] or table.units.get(each, "") for role, each in found.items()}
    stated |= {role: unit for role, each in found.items() if (unit := table.typed_unit(each))}
    table = _below_header(table, found, "duration" if is_summary else "x", stated)
    return _read_summaries(table, found, stated) if is_summary else _read_spots(table, found, stated, holds_steps)


def _require_spots(table: Table, found: dict[str, int], is_linked: bool) -> None:
    if {"image", "object"} <= found.keys() and found.get("track", found["object"]) == found["object"] and not is_linked:
        raise WellpoweredError(
            f"{table.label} has no tracks: CellProfiler's ObjectNumber starts afresh in each image. Run TrackObjects,"
            " and export its Label, or its ParentImageNumber and ParentObjectNumber."
        )
    if "object" in found and found.get("track") == found["object"] and is_linked:
        raise WellpoweredError(
            f"ObjectNumber starts afresh in each image of {table.label}, so it is no track. Leave out --column track;"
            " the parent columns give the tracks."
        )
    has = found.keys() | ({"track"} if is_linked else set()) | ({"time"} if "frame" in found else set())
    if missing := [role for role in ("track", "time", "x", "y") if role not in has]:
        raise missing_column(table, missing)


def _below_header(table: Table, found: dict[str, int], numeric: str, units: dict[str, str]) -> Table:
    """TrackMate 7 follows its header with two rows of other names and one of units."""
    extra = 0
    for row in table.head[:7]:
        if any(is_numeral(row[found[role]]) for role in (numeric, "track", "y", "spots") if role in found):
            break
        extra += 1
        is_units = row[found[numeric]].startswith(("(", "[")) or not row[found.get("track", found[numeric])]
        units |= {role: row[position].strip("()[] ") for role, position in found.items() if is_units and row[position]}
    return table.skip(extra)


def _track_names(cells: Cells, found: dict[str, int]) -> pd.Categorical:
    tracks = cells.labels(found["track"])
    if "cluster" in found and len(cells.labels(found["cluster"]).categories) > 1:  # MTrackJ numbers tracks by cluster.
        return pd.Categorical(cells.text(found["cluster"]) + ":" + cells.text(found["track"]))
    spelled = pc.utf8_normalize(pa.array(tracks.categories), "NFKC")
    names = pd.Index(pc.replace_substring_regex(spelled, r"^(-?\d+)\.0+$", r"\1").to_pandas())
    codes, distinct = pd.factorize(names.where(~names.isin(_NO_TRACK)))
    return pd.Categorical.from_codes(codes.astype(tracks.codes.dtype)[tracks.codes], distinct, validate=False)


def _read_roles(
    table: Table, found: dict[str, int], as_text: Iterable[str], as_numbers: Iterable[str]
) -> tuple[Cells, dict[str, np.ndarray], dict[str, pd.Categorical]]:
    """The cells of those roles that the table has, and from them the numbers and the labels of movies, by role."""
    numeric = {role: found[role] for role in as_numbers if role in found}
    fields = field_columns(table, found)
    texts = [found[role] for role in as_text if role in found] + fields
    if twice := set(texts) & set(numeric.values()):
        raise WellpoweredError(
            f"Column {table.name(twice.pop())!r} of {table.label} cannot hold both labels and numbers. Check --column."
        )
    cells = table.read(list(dict.fromkeys(texts)), list(dict.fromkeys(numeric.values())))
    numbers = {role: cells.numbers(position) for role, position in numeric.items()}
    labels = {role: cells.labels(found[role]) for role in DIVIDERS if role in found}
    clock = numbers.get("frame", numbers.get("time"))
    field = _field(labels, [cells.labels(each) for each in fields], clock)
    return cells, numbers, labels if field is None else labels | {"field": field}


def _field(
    wells: dict[str, pd.Categorical], candidates: list[pd.Categorical], clock: np.ndarray | None
) -> pd.Categorical | None:
    """Each row's field of view, from all the columns that divide the rows further and are not the names of frames."""
    field = None
    for column in candidates:
        if len(column.categories) < 2 or (
            clock is not None and pd.Series(clock).groupby(column.codes).nunique().max() < 2
        ):
            continue
        if field is None:
            field = column
            continue
        codes = pd.DataFrame({role: each.codes for role, each in (wells | {"field": field}).items()})
        if len(codes.assign(further=column.codes).drop_duplicates()) > len(codes.drop_duplicates()):
            field = pd.Categorical(np.asarray(field, object) + " " + np.asarray(column, object))
    return field


def _read_spots(table: Table, found: dict[str, int], units: dict[str, str], holds_steps: bool) -> Tracked:
    is_clock = "time" in found and any(":" in cell for cell in table.sample(found["time"]))
    is_linked = set(cellprofiler.LINKS) <= found.keys()
    when = table.keys[found["frame"] if "frame" in found else found["time"]]
    is_manual = {"distance", "velocity"} <= found.keys() and when.startswith(("slice", "timepoint"))
    as_numbers = ["frame", "x", "y", "z", "point"]
    as_text = ["track", "cluster", "unit", *DIVIDERS]
    (as_text if is_clock else as_numbers).append("time")
    if is_linked:
        as_numbers += cellprofiler.LINKS
    if is_manual:
        as_numbers += ["distance", "velocity"]
    if table.keys[found.get("track", found["x"])] != "tid":  # PID is a point's number only beside MTrackJ's TID.
        as_numbers.remove("point")
    cells, numbers, labels = _read_roles(table, found, as_text, as_numbers)
    tracks = {"track": _track_names(cells, found)} if "track" in found else {}
    spots = pd.DataFrame({**tracks, **numbers, **labels}, copy=False)
    tracked = Tracked(table.label, spots, units, holds_steps, table.notes)
    if is_clock:
        spots["time"], units["time"] = _minutes(cells.text(found["time"]), table.label), "min"
    if "unit" in found and not units["x"]:  # Imaris
        stated = sorted({find_unit(unit, "length") or unit for unit in cells.labels(found["unit"]).categories if unit})
        if len(stated) > 1:
            raise WellpoweredError(f"{table.label} mixes the units {listing(stated)}. Export the positions alone.")
        units["x"] = "".join(stated)
    if is_linked or (is_manual and when.startswith("slice")):
        units["x"] = units["x"] or PIXEL
    if is_linked:
        cellprofiler.link(tracked, cells.lines)
    if "image" in found and found["image"] == found.get("frame"):
        cellprofiler.frames_from_images(tracked)
    if is_manual:
        _manual_tracking(tracked)
    if "point" in spots and "frame" not in spots and spots["time"].nunique() < 2:
        spots["frame"] = spots["point"]
        tracked.notes.append(
            f"{table.label} has no times, so the points of each track were taken to be a frame apart. If frames were"
            " skipped, or to correct drift, use MTrackJ's .mdf file, which has the frames."
        )
    return tracked


def _minutes(cells: np.ndarray, label: str) -> np.ndarray:
    times = pd.Series(cells)
    if times.str.fullmatch(r"\d+:\d\d:\d\d(?:\.\d+)?|").all():
        elapsed = pd.to_timedelta(times, errors="coerce")
    else:
        moments = pd.to_datetime(times.where(times.str.match(r"\d{4}-")), format="ISO8601", errors="coerce", utc=True)
        elapsed = moments - moments.min()
    if (wrong := elapsed.isna() & (times != "")).any():
        raise WellpoweredError(
            f"{label} has the times {listing(times[wrong].unique(), 3)}, which are unclear. Write numbers, h:mm:ss or"
            " 2024-03-01 12:00:00."
        )
    return elapsed.dt.total_seconds().to_numpy() / 60


def _manual_tracking(tracked: Tracked) -> None:
    """Manual Tracking marks each track's first row with a distance of -1, and starts again from 1 in each session."""
    spots = tracked.table
    is_first = (spots["distance"] == -1) & (spots["velocity"] == -1)
    if "frame" in spots and ((spots["distance"] < 0) & ~is_first).any():  # Steps from a reference point have signs.
        is_first &= (spots["frame"].diff() != 1) | (spots["track"] != spots["track"].shift())
    if spots["track"][is_first].duplicated().any():
        turn = is_first.groupby(spots["track"], observed=True).cumsum().fillna(1).astype(int)
        numbered = spots["track"].astype(str) + " (" + turn.astype(str) + ")"
        spots["track"] = spots["track"].astype(object).where(turn <= 1, numbered)
        tracked.notes.append(f"{tracked.label} uses some track numbers again; the second track 1 is called '1 (2)'.")
    if "frame" not in spots:
        return
    pixels = np.hypot(spots["x"].diff(), spots["y"].diff())
    steps = spots[(spots["frame"].diff() == 1) & (spots["velocity"] > 0) & (pixels > 0)]
    if len(steps):
        size = (steps["distance"] / pixels[steps.index]).median()
        interval = (steps["distance"] / steps["velocity"]).median()
        tracked.hint = (
            f"Manual Tracking was set to a pixel size of {size:.3g} and a frame interval of {interval:.3g}, in units"
            " that it does not record. If those are right, put them in the layout."
        )


def _read_summaries(table: Table, found: dict[str, int], units: dict[str, str]) -> Tracked:
    cells, numbers, labels = _read_roles(table, found, ("track", "cluster", *DIVIDERS), SUMMARY)
    given = pd.DataFrame(numbers)
    needed = given[["duration", "spots", "path_length" if "path_length" in found else "mean_speed"]]
    if (wrong := ~((needed >= 0) & (needed < 1e15)).all(axis=1) & (given["spots"] != 1)).any():
        raise WellpoweredError(
            f"{table.label} lacks a duration, length or number of spots on lines {listing(cells.lines[wrong])}. Export"
            " it again."
        )
    events = given.reindex(columns=["gaps", "splits", "merges", "complex"]).fillna(0)
    tracks = given.reindex(columns=["path_length", "displacement", "duration", "spots"]).assign(
        track=np.asarray(_track_names(cells, found)),
        gaps=events["gaps"],
        branches=events.drop(columns="gaps").sum(axis=1),
        **labels,
    )
    if "path_length" not in found:
        tracks["path_length"] = given["mean_speed"] * given["duration"]
        if events["gaps"].any():
            table.notes.append(
                "Older TrackMate track tables give the mean of the steps' speeds, which differs a little from path"
                " length over duration where a track has gaps. Their spots tables give the exact figure."
            )
    length_unit = units.get("path_length") or units.get("displacement", "")
    return Tracked(table.label, tracks, {"x": length_unit, "time": units["duration"]}, notes=table.notes)


def _read_mdf(path: Path) -> Tracked:
    """MTrackJ's own file: `Cluster ID`, `Track ID`, then `Point ID x y z t c` in pixels and frames."""
    rows, ids = [], {"Cluster": "1", "Track": ""}
    with reading(path):
        lines = [line.split() for line in as_utf8(path, read_bytes(path)).decode().splitlines() if line.strip()]
        if lines[0][0] != "MTrackJ" or lines[-1][0] != "End":
            raise ValueError("it lacks the first or last line of an MTrackJ data file")
        for kind, *values in lines:
            if kind in ids:
                ids[kind] = values[0]
            elif kind == "Point":
                x, y, z, frame = map(float, values[1:5])
                rows.append((ids["Cluster"], ids["Track"], x, y, z, frame))
    numbers = dict.fromkeys(["x", "y", "z", "frame"], float)
    spots = pd.DataFrame(rows, columns=["cluster", "track", *numbers]).astype(numbers)
    if spots["cluster"].nunique() > 1:
        spots["track"] = spots["cluster"] + ":" + spots["track"]
    return Tracked(str(path), spots, {"x": PIXEL, "frame": FRAME})
