import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered import WellpoweredError

# In each, one cell goes 10 µm in 4 minutes, by a step of (3, 4) µm every 2 minutes.
TRACKMATE = (
    "LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME\nLabel,Spot ID,Track"
    " ID,X,Y,Z,T,Frame\nLabel,Spot ID,Track ID,X,Y,Z,T,Frame\n,,,({0}),({0}),({0}),({1}),\n"
)


def trackmate(length="micron", time="sec", size=1, interval=120):
    rows = (
        f"ID{frame},{frame},7,{3 * frame * size},{4 * frame * size},0,{frame * interval},{frame}\n"
        for frame in (2, 0, 1)
    )
    return TRACKMATE.format(length, time) + "".join(rows) + "ID9,9,,50,50,0,0,0\n"


def plain(header, size=1, interval=2):
    return (
        header + "\n" + "".join(f"7,{frame * interval},{3 * frame * size},{4 * frame * size}\n" for frame in range(3))
    )


PIXELS = {"pixel_size": "0.5", "frame_interval": "2"}
FILES = {
    "TrackMate": (trackmate(), {}),
    "TrackMate in Windows-1252": (trackmate("µm", "min", 1, 2).encode("cp1252"), {}),
    "TrackMate in mm and hours": (trackmate("mm", "h", 1e-3, 1 / 30), {}),
    "TrackMate without its first row": (trackmate().split("\n", 1)[1], {}),
    "TrackMate, calibrated twice": (trackmate(), PIXELS),
    "TrackMate, uncalibrated": (trackmate("pixel", "frame", 2, 1), PIXELS),
    "TrackMate with ImageJ's default second": (trackmate("pixel", "sec", 2, 1), PIXELS),
    "TrackMate with wrong units": (
        trackmate("inch", "min", 2, 1),
        PIXELS | {"length_unit": "px", "time_unit": "frame"},
    ),
    "TrackMate tracks": (
        "TRACK_ID,NUMBER_SPOTS,NUMBER_SPLITS,TRACK_DURATION,TOTAL_DISTANCE_TRAVELED\n,,,(sec),(micron)\n7,3,0,240,10\n8,9,1,240,90\n",
        {},
    ),
    "Manual Tracking": (
        " \tTrack n°\tSlice"
        " n°\tX\tY\tDistance\tVelocity\n1\t7\t1\t0\t0\t-1\t-1\n2\t7\t2\t6\t8\t5\t2.5\n3\t7\t3\t12\t16\t5\t2.5\n".encode(
            "cp1252"
        ),
        PIXELS,
    ),
    "MTrackJ": (
        (
            "Nr\tTID\tPID\tx [micron]\ty [micron]\tt [sec]\tD2P"
            " [micron]\n1\t7\t1\t0\t0\t0\tNA\n2\t7\t2\t3\t4\t120\t5\n3\t7\t3\t6\t8\t240\t5\n"
        ),
        {},
    ),
    "MTrackJ.mdf": (
        (
            "MTrackJ 1.5.1 Data File\nAssembly 1\nCluster 1\nTrack 7\nPoint 1 0 0 1 1 1\nPoint 2 6 8 1 2 1\nPoint 3 12"
            " 16 1 3 1\nEnd of MTrackJ Data File\n"
        ),
        PIXELS,
    ),
    "CellProfiler": (
        "Image,Nuclei,Nuclei,Nuclei,Nuclei,Nuclei,Nuclei\nImageNumber,ObjectNumber,Location_Center_X,Location_Center_Y,TrackObjects_Label_50,TrackObjects_ParentImageNumber_50,TrackObjects_ParentObjectNumber_50\n1,1,0,0,7,0,0\n2,1,9,9,nan,0,0\n2,2,6,8,7,1,1\n3,1,12,16,7,2,2\n",
        PIXELS,
    ),
    "Imaris in 3D": (
        (
            "\nPosition\n ==== \nPosition X,Position Y,Position"
            " Z,Unit,Time,TrackID,ID,\n0,0,0,um,1,7,1,\n3,0,4,um,2,7,2,\n6,0,8,um,3,7,3,\n1,1,1,um,3,,4,\n"
        ),
        {"frame_interval": "120 s"},
    ),
    "units in headers": (plain("Cell ID,Time (h),x_nm,y_nm", 1000, 1 / 30), {}),
    "units in the layout": (plain("particle,frame,x,y", 2, 1), {"Pixel size (nm)": "500", "frame_interval_s": "120"}),
    "times with no unit": (plain("track,t,x,y", 2, 120), PIXELS),
    "clock times": ("track,time,x (um),y (um)\n7,0:59:00,0,0\n7,1:01:00,3,4\n7,1:03:00,6,8\n", {}),
    "slices in z": ("track,frame,x,y,z\n7,1,0,0,1\n7,2,6,0,2\n7,3,12,0,3\n", PIXELS | {"z_step": "4"}),
}


@pytest.fixture
def measure(write):
    """Speeds from a layout with a row for each (content, settings)."""

    def run(*files, name="tracks.csv", **options):
        rows = [
            {"file": write(content, f"{index}{name}").name, "plate": "P1", "well": f"A{index}", "compound": "c"}
            | settings
            for index, (content, settings) in enumerate(files)
        ]
        layout = write(pd.DataFrame(rows).to_csv(index=False), "layout.csv")
        return wp.migration.speeds(wp.io.read_tracks(layout, **options))

    return run


@pytest.mark.parametrize("name", FILES)
def test_every_tracker_gives_the_same_speed(name, measure):
    result = measure(FILES[name], name=name)
    assert (result.unit, result.tracks["track"].tolist()) == ("µm/min", ["7"])
    np.testing.assert_allclose(result.tracks[["v", "duration", "spots"]], [[2.5, 4, 3]])


def test_files_in_different_units_are_converted(measure):
    result = measure(*(file for name, file in FILES.items() if name.startswith("TrackMate")))
    np.testing.assert_allclose(result.tracks["v"], 2.5)
    assert (result.movies["untracked_spots"].sum(), result.movies["uncut_tracks"].sum()) == (8, 1)


def test_columns_can_be_named(measure):
    file = plain("who,when (min),a (um),b (um)"), {}
    with pytest.raises(WellpoweredError, match="--column track=NAME"):
        measure(file)
    columns = {"track": "who", "time": "when (min)", "x": "a (um)", "y": "b (um)"}
    assert measure(file, columns=columns).tracks["v"].tolist() == [2.5]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([(trackmate(), {}), (trackmate("pixel"), {})], "cannot be mixed.*'1tracks.csv' in pixel.*pixel_size"),
        ([(trackmate(), {}), (trackmate(time="frame", interval=1), {})], "cannot be mixed.*frame_interval"),
        ([(trackmate(), {"frame_interval": "5"})], "2 min apart by its own times, but 5 min"),
        ([(trackmate("inch"), {})], "'inch'.*length_unit"),
        ([(plain("track,t,x,y", 1, 7), PIXELS)], "steps of 7 with no unit"),
        ([(trackmate(), {"pixel_size": "-1"})], "Line 2 .* '-1' for pixel_size"),
        ([(trackmate(), {"file": "gone.csv"})], "no file 'gone.csv', which line 2"),
        ([(trackmate(), {}), (trackmate(), {"file": "0tracks.csv"})], "count them twice"),
        ([(trackmate(), {}), (trackmate(), {"well": "A0", "compound": "d"})], "one treatment only"),
        ([FILES["TrackMate tracks"], (trackmate(interval=240), {})], "Export the spots table"),
    ],
)
def test_what_cannot_be_right_is_refused(files, message, measure):
    with pytest.raises(WellpoweredError, match=message):
        measure(*files)


def test_one_file_with_many_wells_and_fields(measure):
    rows = [
        f"{well},{site},1,{frame},{frame * step},0\n"
        for well, site, step in (("A00", 1, 1), ("A00", 2, 2), ("A01", 1, 3))
        for frame in range(3)
    ]
    text = "Metadata_Well,site,track,frame,x,y\n" + "".join(rows)
    result = measure((text, {}), (text, {"file": "0tracks.csv"}))
    assert result.tracks[["well", "v"]].to_numpy().tolist() == [["A0", 1], ["A0", 2], ["A1", 3]]
    with pytest.raises(WellpoweredError, match="'A00', 'A01', but not 'B1'"):
        measure((text, {"well": "B1"}))


def test_manual_tracks_that_reuse_a_number_stay_apart(measure):
    text = "Track n°,Slice n°,X,Y,Distance,Velocity\n1,1,0,0,-1,-1\n1,2,1,0,1,1\n1,3,90,0,-1,-1\n1,4,92,0,2,2\n"
    assert measure((text, {})).tracks.set_index("track")["v"].to_dict() == {"1": 1, "1 (2)": 2}


def speeds_of(path, **options):
    return wp.migration.speeds(wp.io.read_movie(path, **options)).tracks.set_index("track")


def by_definition(spots):
    """Speeds from the columns track, t and the axes, a track at a time."""
    tracks = spots.set_axis(["track", "t", *spots.columns[2:]], axis=1).sort_values("t").groupby("track")
    return {
        str(name): np.linalg.norm(np.diff(rows.iloc[:, 2:], axis=0), axis=1).sum() / np.ptp(rows["t"])
        for name, rows in tracks
        if len(rows) > 1
    }


@pytest.fixture
def real(shared):
    return shared / "data/tool_outputs/tracking"


def test_real_trackmate_7_against_its_own_tracks_table(real):
    known = pd.read_csv(real / "trackmate_v7/tracks.csv", skiprows=[1, 2, 3], dtype={"TRACK_ID": str}).set_index(
        "TRACK_ID"
    )
    known["v"] = known["TOTAL_DISTANCE_TRAVELED"] / known["TRACK_DURATION"]
    for name in ("spots", "tracks"):
        ours = speeds_of(real / f"trackmate_v7/{name}.csv")
        assert set(ours.index) == set(known.index)
        theirs = known.loc[
            ours.index, ["v", "TRACK_DISPLACEMENT", "CONFINEMENT_RATIO", "TRACK_DURATION", "NUMBER_SPOTS"]
        ]
        np.testing.assert_allclose(ours[["v", "displacement", "straightness", "duration", "spots"]], theirs, rtol=1e-12)
        gapless = known.query("NUMBER_GAPS == 0")
        np.testing.assert_allclose(ours["v"][gapless.index], gapless["TRACK_MEAN_SPEED"], rtol=1e-12)


def test_real_older_trackmate_against_its_own_tracks_table(real):
    known = pd.read_csv(real / "trackmate_old/Track statistics.csv", dtype={"TRACK_ID": str}).set_index("TRACK_ID")
    gapless = known.query("NUMBER_GAPS == 0")
    for name in ("Spots in tracks statistics", "Track statistics"):
        ours = speeds_of(real / f"trackmate_old/{name}.csv").loc[gapless.index]
        np.testing.assert_allclose(
            ours[["v", "displacement"]], gapless[["TRACK_MEAN_SPEED", "TRACK_DISPLACEMENT"]], atol=2e-3
        )


def test_real_plain_and_imaris_tables(real):
    for path in (real / "essen_chemokines").iterdir():
        assert speeds_of(path)["v"].to_dict() == pytest.approx(by_definition(pd.read_csv(path).iloc[:, 1:]))
    [path] = (real / "imaris").iterdir()
    spots = pd.read_csv(path, skiprows=3)[["TrackID", "Time", "Position X", "Position Y", "Position Z"]]
    assert speeds_of(path)["v"].to_dict() == pytest.approx(by_definition(spots))


def test_real_manual_tracking_against_its_own_velocities(real):
    path = real / "manual_tracking/example.xlsx"
    for sheet, table in pd.read_excel(path, sheet_name=None, engine="openpyxl").items():
        known = table[table["Velocity"] >= 0].groupby("Track n")["Velocity"].mean().rename(index="{:g}".format)
        ours = speeds_of(path, sheet=sheet, pixel_size=0.129, frame_interval=2)["v"]
        assert ours.to_dict() == pytest.approx(known.to_dict(), abs=1e-3)


def test_real_cellprofiler_steps_by_following_parents(real):
    path = real / "cellprofiler/bloboverlap15_spots.csv"
    rows = list(pd.read_csv(path).itertuples(index=False, name=None))
    parents, chains = [row[3:5] for row in rows], {}
    for image, number, label, *parent, x, y in rows:
        continues = parents.count(tuple(parent)) == 1 and chains.get(tuple(parent), [None])[0] == label
        chains[image, number] = [*chains.pop(tuple(parent)), np.hypot(x, y)] if continues else [label]
    known = sorted(np.mean(steps) for _, *steps in chains.values() if steps)
    np.testing.assert_allclose(np.sort(speeds_of(path)["v"]), known, atol=1e-12)


@pytest.mark.parametrize(("header", "minutes"), [("Elapsed (h)", 120), ("Zeit [s]", 2 / 60), ("minutes", 2)])
def test_times_are_known_by_their_unit(header, minutes, write):
    rows = "".join(f"1,{2 * step},{step},0,50\n" for step in range(4))
    [movie] = wp.io.read_movie(write(f"cell,{header},x,y,exposure (ms)\n{rows}"))
    assert movie.spots["t"].tolist() == pytest.approx([minutes * step for step in range(4)])


@pytest.mark.parametrize("header", ["Image", "experiment"])
def test_movies_in_one_table_stay_apart(header, write):
    rows = "".join(f"1,{frame},{frame},0,{movie}\n" for movie in "ab" for frame in range(4))
    assert [len(movie.spots) for movie in wp.io.read_movie(write(f"track,frame,x,y,{header}\n{rows}"))] == [4, 4]
