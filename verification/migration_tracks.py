"""The measures of tracks, on persistent random walks of unequal lengths, with and without noise.

celltrackR is not run. Its vignette "Track Analysis Methods" (Wortel, 2021) prints the MSD of 50 of its T cells. It has
no estimate of persistence, so ours is set beside the usual one: Fürth's formula, fitted to the MSD of all tracks."""

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit
from scipy.stats import ttest_rel

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Agreement, Mark
from verification._levels import false_rates
from wellpowered.core.checks import quiet

MATCHED = ("v", "straightness_matched", "turning_angle", "msd_exponent", "fmi_matched", "persistence_time", "diffusion")
#: The T cells that the vignette draws with R's set.seed(2021), and their MSD at 1 to 4 steps as it prints them.
VIGNETTE_TRACKS = (
    "104 106 11 126 20 226 24 246 25 27 30 31 37 39 41 43 50 5695 5828_2 5945 62 6276 6375 6403 6425 66 6761 6782 "
    "7071 7093 7181 7581 7603 7636 7816 7832 8076 8198 8529 8755 8793 8847 9014 9136 9264 9270 9334 9499 9574 96 "
)
VIGNETTE_MSD = (19.26447, 41.5, 67.9, 97.1)


def persistent_walks(rng, spots, *, persistence=4.0, diffusion=2.0, noise=0.0, flow=0.0, axes="xy"):
    """A track for each entry of `spots`, a minute a frame. Its velocity is an exact Ornstein-Uhlenbeck process."""
    kept, variance = np.exp(-1 / persistence), diffusion / persistence
    lost = 1 - kept
    shared = diffusion * lost**2
    moved = diffusion * (2 - persistence * lost * (3 - kept))
    shocks = rng.multivariate_normal(
        [0, 0], [[variance * (1 - kept**2), shared], [shared, moved]], (max(spots), len(spots), len(axes))
    )
    velocity = rng.normal(0, np.sqrt(variance), shocks.shape[1:3])
    steps = np.empty(shocks.shape[:3])
    for frame, shock in enumerate(shocks):
        steps[frame] = persistence * lost * velocity + shock[..., 1]
        velocity = kept * velocity + shock[..., 0]
    steps[..., 0] += flow
    position = steps.cumsum(axis=0) + rng.normal(0, noise, steps.shape)
    track, frame = np.nonzero(np.arange(max(spots)) < np.asarray(spots)[:, None])
    return pd.DataFrame({"track": track, "t": frame, **dict(zip(axes, position[frame, track].T, strict=True))})


def short_and_long(rng, wells, cells, **walk):
    """Wells of the same cells, whose tracks have 12 to 20 spots or 40 to 80."""
    tables = []
    for name, (fewest, most) in {"short": (12, 20), "long": (40, 80)}.items():
        spots = persistent_walks(rng, rng.integers(fewest, most + 1, wells * cells), **walk)
        tables.append(spots.assign(compound=name, well=name + (spots["track"] // cells).astype(str), direction="right"))
    with quiet():
        return wp.migration.speeds(pd.concat(tables, ignore_index=True))


def real_tracks():
    """Immune cells in tissue, and neutrophils in a dish. Times are in frames."""
    folder = SHARED / "data/tool_outputs/tracking"
    for path in [*sorted(folder.glob("celltrackr/*.csv")), *sorted(folder.glob("essen_chemokines/*.csv"))]:
        spots = pd.read_csv(path).iloc[:, -4:].set_axis(["track", "t", "x", "y"], axis=1)
        yield spots.assign(t=spots["t"] / spots["t"].diff().median())


@quiet()
def vignette_msd(shared):
    spots = pd.read_csv(shared / "data/tool_outputs/tracking/celltrackr/TCells.csv").rename(columns={"id": "track"})
    msd = wp.migration.speeds(spots[spots["track"].isin(VIGNETTE_TRACKS.split())]).msd["msd"]
    return (round(msd[0], 5), *msd[1:4].round(1))


@quiet()
def over_furth(spots):
    """Our diffusion and persistence time, over those from the pooled MSD within a window."""
    result = wp.migration.speeds(spots)
    msd = result.msd[result.msd["lag"] <= result.window]

    def furth(lag, diffusion, persistence, noise):
        return 4 * diffusion * (lag + persistence * np.expm1(-lag / persistence)) + noise

    start = msd["msd"].iloc[0] / 2, 2, 0
    fitted = curve_fit(furth, msd["lag"], msd["msd"], start, sigma=msd["msd"], bounds=(0, np.inf))[0]
    return result.motility[["diffusion", "persistence_time"]].iloc[0].to_numpy() / fitted[:2]


def against_celltrackr():
    ours = vignette_msd(SHARED)
    shown = [", ".join(map(str, each)) for each in (ours, VIGNETTE_MSD)]
    yield Agreement("MSD at 1 to 4 steps, against celltrackR's vignette of T cells", *shown, ours == VIGNETTE_MSD)
    whole = list(real_tracks())[:3]
    cut = [each[each.groupby("track")["t"].transform("size") >= 20].groupby("track").head(20) for each in whole]
    for what, tables, most in (
        ("cut to 20 spots", cut, 0.2),
        ("whole, where the MSD favours long tracks", whole, None),
    ):
        ratios = np.array([over_furth(each) for each in tables])
        name = f"diffusion and persistence time over Fürth's formula, celltrackR's 3 cell types {what}"
        measured = "; ".join(f"{each.min():.2f} to {each.max():.2f}" for each in ratios.T)
        if most is None:
            yield Mark(name, measured)
        else:
            yield Agreement(name, measured, f"within {most:.0%}", bool(np.abs(ratios - 1).max() < most))


def with_added_noise(rng, spots, draws=20):
    """For each draw of noise with an sd of 2, the share of it that is found, and diffusion over what it was without."""
    before = wp.migration.speeds(spots).motility.iloc[0]
    shaken = (spots.assign(**{axis: spots[axis] + rng.normal(0, 2, len(spots)) for axis in "xy"}) for _ in range(draws))
    after = pd.concat(wp.migration.speeds(each).motility for each in shaken)
    return np.sqrt(after["noise"] ** 2 - before["noise"] ** 2) / 2, after["diffusion"] / before["diffusion"]


def cut_over_whole(spots):
    """The mean measures of tracks of 36 spots once they are cut into three, over what they were."""
    tracks = spots.groupby("track")
    whole = spots[(tracks.cumcount() < 36) & (tracks["t"].transform("size") >= 36)]
    pieces = whole.assign(track=np.arange(len(whole)) // 12)
    long, short = (
        wp.migration.speeds(each, window=8).tracks[["straightness", *MATCHED[:4]]].mean() for each in (whole, pieces)
    )
    return short / long


def on_real_tracks(rng):
    with quiet():
        noise, diffusion = np.swapaxes([with_added_noise(rng, spots) for spots in real_tracks()], 0, 1)
        changes = pd.DataFrame(map(cut_over_whole, real_tracks()))
    for what, ratios, most in (
        ("added noise, found over true, mean of 20 draws", noise.mean(axis=1), 0.15),
        ("diffusion with added noise over without, mean of 20 draws", diffusion.mean(axis=1), 0.15),
        ("diffusion with added noise over without, single draws", diffusion, None),
        ("v and the matched measures, cut over whole", changes[list(MATCHED[:4])].to_numpy(), 0.1),
        ("plain straightness, cut over whole", changes["straightness"].to_numpy(), None),
    ):
        mark = () if most is None else (f"{1 - most:g} to {1 + most:g}", bool(np.abs(ratios - 1).max() < most))
        yield Mark(f"7 real data sets: {what}", f"{ratios.min():.2f} to {ratios.max():.2f}", *mark)


def run():
    yield from against_celltrackr()
    yield from on_real_tracks(np.random.default_rng(1))
    rng = np.random.default_rng(2027)
    for noise in (0.0, 0.5):
        where = f"noise {noise:g} µm"
        result = short_and_long(rng, 200, 50, noise=noise)
        means = result.tracks.groupby("compound")[["straightness", *MATCHED]].mean()
        truths = {"persistence_time": 4.0, "diffusion": 2.0}
        for name, truth in truths.items():
            ratios = means[name] / truth
            measured = f"{ratios['short']:.3f}, {ratios['long']:.3f}"
            yield Mark(
                f"{name} over the truth, short and long tracks, {where}",
                measured,
                "0.9 to 1.1",
                ratios.between(0.9, 1.1).all(),
            )
        estimate = result.motility["noise"].median()
        yield Mark(f"estimated noise, {where}", f"{estimate:.3f}", "within 0.1", abs(estimate - noise) < 0.1)
        ratios = (means.loc["short"] / means.loc["long"]).drop(["fmi_matched", *truths])
        yield Mark(f"plain straightness, short over long tracks, {where}", f"{ratios.pop('straightness'):.2f}")
        worst = (ratios - 1).abs().max()
        yield Mark(
            f"largest change with length in v and the matched measures, {where}",
            f"{worst:.1%}",
            "under 2%",
            worst < 0.02,
        )
        # Sets of four wells a side are experiments in which the treatment changes only the length of tracks.
        wells = result.tracks.groupby(["compound", "well"])[list(MATCHED)].mean()
        sides = [wells.loc[name].to_numpy() for name in ("short", "long")]
        picks = [rng.permuted(np.tile(np.arange(200), (4000, 1)), axis=1)[:, :4] for _ in sides]
        pvalues = ttest_rel(*(side[pick] for side, pick in zip(sides, picks, strict=True)), axis=1).pvalue
        rate = (pvalues < 0.05).sum(axis=0) / np.isfinite(pvalues).sum(axis=0)
        what = f"false positives from length alone, worst of 7 measures, {where}"
        yield false_rates(what, f"{rate.max():.1%}", rate, 4000)
    means = short_and_long(rng, 100, 50, noise=0.5, flow=0.5).tracks.groupby("compound")[["fmi", "fmi_matched"]].mean()
    ratios = means.loc["short"] / means.loc["long"]
    yield Mark("fmi in a flow, short over long tracks", f"{ratios['fmi']:.3f}")
    yield Mark(
        "fmi_matched in a flow, short over long tracks",
        f"{ratios['fmi_matched']:.3f}",
        "0.95 to 1.05",
        abs(ratios["fmi_matched"] - 1) < 0.05,
    )
    for what, walk, low, high in (
        ("random walks without noise", {"persistence": 0.01}, 0, 0.01),
        ("fixed cells", {"diffusion": 1e-9, "noise": 0.5}, 0.99, 1),
    ):
        rate = short_and_long(rng, 200, 20, **walk).motility["noisy"].mean()
        yield Mark(f"wells warned of noise, {what}", f"{rate:.1%}", f"{low:.0%} to {high:.0%}", low <= rate <= high)
