import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import wellpowered as wp
from verification.migration_tracks import MATCHED, VIGNETTE_MSD, persistent_walks, short_and_long, vignette_msd
from wellpowered.core.checks import quiet


def by_definition(points, frames, window, direction):
    """One track's measures, a window and a turn at a time."""
    steps = np.diff(points, axis=0)
    turns = [
        np.degrees(np.arctan2(abs(first[0] * second[1] - first[1] * second[0]), first @ second))
        for first, second, span in zip(steps[:-1], steps[1:], frames[2:] - frames[:-2], strict=True)
        if span == 2 and first.any() and second.any()
    ]
    straightness, forward, slopes, longer = [], [], [], max(window // 4, 2)
    for start in range(len(points) - window):
        part = points[start : start + window + 1]
        length = np.linalg.norm(np.diff(part, axis=0), axis=1).sum()
        if frames[start + window] - frames[start] == window and length:
            straightness.append(np.linalg.norm(part[-1] - part[0]) / length)
            forward.append((part[-1] - part[0]) @ direction / length)
            near, far = (((part[lag:] - part[:-lag]) ** 2).sum(axis=1).mean() for lag in (1, longer))
            slopes += [np.log(far / near) / np.log(longer)] if far else []
    return [np.mean(each) if each else np.nan for each in (turns, straightness, forward, slopes)]


def assert_as_defined(spots, interval, **options):
    with quiet():
        result = wp.migration.speeds(spots.assign(direction="up"), **options)
    ours = result.tracks.set_index("track")
    for name, rows in spots.groupby("track"):
        if len(rows) > 1:
            points, frames = rows[["x", "y"]].to_numpy(float), np.rint(rows["t"].to_numpy() / interval)
            known = by_definition(points, frames, result.window, [0, -1])
            row = ours.loc[str(name)]
            measured = row[["turning_angle", "straightness_matched", "fmi_matched", "msd_exponent"]].astype(float)
            np.testing.assert_allclose(measured, known, atol=1e-5)
            length, net = np.linalg.norm(np.diff(points, axis=0), axis=1).sum(), points[-1] - points[0]
            if length:
                whole = [length / np.ptp(rows["t"]), np.hypot(*net) / length, -net[1] / length, -net[0] / length]
                measured = row[["v", "straightness", "fmi", "fmi_perpendicular"]].astype(float)
                np.testing.assert_allclose(measured, whole, atol=1e-12)


@given(
    st.lists(st.lists(st.tuples(st.sampled_from([1] * 7 + [2]), *[st.integers(0, 2)] * 2), max_size=14), max_size=4),
    st.integers(4, 9),
)
def test_measures_follow_their_definitions_with_gaps_and_pauses(tracks, window):
    tracks = [*tracks, [(1, step, 0) for step in range(30)]]
    spots = pd.DataFrame(
        [(name, *row) for name, rows in enumerate(tracks) for row in rows], columns=["track", "t", "x", "y"]
    )
    assert_as_defined(spots.assign(t=spots.groupby("track")["t"].cumsum()), 1, window=window)


@pytest.mark.parametrize(("name", "tracks"), [("TCells", 199), ("BCells", 74), ("Neutrophils", 411)])
def test_real_immune_cells_follow_the_definitions(name, tracks, shared):
    spots = pd.read_csv(shared / f"data/tool_outputs/tracking/celltrackr/{name}.csv").rename(columns={"id": "track"})
    assert spots["track"].nunique() == tracks
    assert_as_defined(spots, 24)


def test_the_msd_is_what_celltrackr_prints(shared):
    assert vignette_msd(shared) == VIGNETTE_MSD


@pytest.mark.parametrize(("axes", "noise"), [("xy", 0), ("xy", 0.5), ("xyz", 0.5)])
def test_a_persistent_walk_is_recovered_through_noise_and_gaps(axes, noise):
    rng = np.random.default_rng(1)
    spots = persistent_walks(rng, rng.integers(15, 80, 600), noise=noise, axes=axes).sample(frac=0.98, random_state=1)
    with quiet():
        result = wp.migration.speeds(spots.assign(t=spots["t"] * 3))
    well = result.motility.iloc[0]
    np.testing.assert_allclose([well["persistence_time"], well["diffusion"]], [12, 2 / 3], rtol=0.12)
    assert well["noise"] == pytest.approx(noise, abs=0.1)
    for name in ("persistence_time", "diffusion"):
        assert result.tracks[name].mean() == pytest.approx(well[name])


def test_only_plain_straightness_follows_the_length_of_tracks():
    result = short_and_long(np.random.default_rng(2), 1, 1500, noise=0.3, flow=0.3)
    means = result.tracks.groupby("compound")[["straightness", *MATCHED]].mean()
    np.testing.assert_allclose(means.loc["short", list(MATCHED)], means.loc["long", list(MATCHED)], rtol=0.15)
    assert means["straightness"]["short"] > 1.4 * means["straightness"]["long"]
    assert "straightness_matched" in result.checks.set_index("name")["message"]["track length"]


@pytest.mark.parametrize(
    ("walk", "status", "diffusion"),
    [({"persistence": 0.01}, "no persistence seen", 2), ({"diffusion": 1e-9, "flow": 1}, "too straight", np.nan)],
)
def test_what_the_tracks_cannot_show_is_missing(walk, status, diffusion):
    well = wp.migration.speeds(persistent_walks(np.random.default_rng(3), [50] * 200, **walk)).motility.iloc[0]
    assert well["status"] == status and np.isnan(well["persistence_time"])
    np.testing.assert_allclose(well["diffusion"], diffusion, rtol=0.1)


def test_directions_are_as_an_image_is_shown():
    known = {"Right": 0.6, "+x": 0.6, "-x": -0.6, "down": 0.8, "-y": -0.8, "90": -0.8, "-90°": 0.8, "": np.nan}
    rows = [(str(well), text, 1, t, 3 * t, 4 * t) for well, text in enumerate(known) for t in range(6)]
    tracks = wp.migration.speeds(pd.DataFrame(rows, columns=["well", "direction", "track", "t", "x", "y"])).tracks
    np.testing.assert_allclose(tracks[["fmi", "fmi_matched"]].T, [list(known.values())] * 2)


def test_tracks_are_drawn_from_one_origin():
    spots = persistent_walks(np.random.default_rng(4), [20] * 10)
    result = wp.migration.speeds(spots.assign(x=spots["x"] + 500, compound=spots["track"] % 2))
    for ax, (_, rows) in zip(
        wp.migration.track_plots.origin(result).axes, spots.groupby(spots["track"] % 2), strict=True
    ):
        tracks = rows.groupby("track")[["x", "y"]]
        lines = np.array(ax.collections[0].get_segments())
        assert not lines[:, 0].any()
        np.testing.assert_allclose(lines[:, -1], tracks.last() - tracks.first(), atol=1e-9)
