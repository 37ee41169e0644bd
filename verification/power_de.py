"""Do plans come true? Real power is that of 60 thinned studies from a pool of real replicates, on 3,000 of its genes.

Each pool gives 16 pilots of 3 samples and 16 of 6, none of them used in learning, and each pilot is judged with the
calibration that was learnt without its data set. It plans two designs: 5 a group with log2 fold changes of 0.5 to 2,
and 10 a group (3 for GTEx) with 1. Paired studies are melanoma's patients with two visits, labelled at random."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import wellpowered as wp
from verification import Mark, _pilots, _pools
from verification._pools import MAIN, UNSEEN
from wellpowered.core.checks import quiet
from wellpowered.de.pilots.doubt import Calibration
from wellpowered.de.pilots.pilot import read_pilot

PILOTS, SIZES = 16, (0.5, 2.0)
LEFT_OUT = json.loads(Path(__file__).with_name("power_de_left_out.json").read_text())


def planned(experiment, replicates, seed=1):
    return wp.power.run(experiment, replicates=replicates, rng=seed, threads=1).summary.iloc[0]


def intervals(name, samples):
    designs = [(5, SIZES), (10 if 10 in _pools.sizes(name) else 3, 1.0)]
    real = [_pilots.real_power(name, *design) for design in designs]
    for seed, table in enumerate(_pilots.pilots(name, samples, PILOTS, seed=2)):
        pilot = read_pilot(table, False, None, Calibration(*LEFT_OUT[_pilots.data_set(name)]))
        for (per_group, size), truth in zip(designs, real, strict=True):
            row = planned(wp.de.Experiment(per_group, log2_fold_change=size, pilot=pilot), 4, seed)
            held, width = row["power_lower"] <= truth <= row["power_upper"], row["power_upper"] - row["power_lower"]
            yield name, samples, per_group, truth, held, width, row["power"] - truth


def small_pilots():
    rows = [row for name in MAIN + UNSEEN for samples in (3, 6) for row in intervals(name, samples)]
    rows = pd.DataFrame(rows, columns=["pool", "samples", "per_group", "real", "held", "width", "error"])
    summary = {"real": "first", "held": "mean", "width": "median", "error": "median"}
    print(rows.groupby(["pool", "per_group", "samples"]).agg(summary).round(2).to_string())
    for where, pools in (("four pools", MAIN), ("three more pools", UNSEEN)):
        part = rows[rows["pool"].isin(pools)]
        three, six = (part[part["samples"] == samples] for samples in (3, 6))
        held, worst = part["held"].mean(), part.groupby("pool")["held"].mean().min()
        shown = (
            f"{held:.0%} (pilots of 3: {three['held'].mean():.0%}; 6: {six['held'].mean():.0%}; worst pool {worst:.0%})"
        )
        yield Mark(f"{where}: 90% intervals hold the real power", shown, "90%; fails under 85%", held >= 0.85)
        width, widest = three["width"].median(), three.groupby(["pool", "per_group"])["width"].median().max()
        shown = f"{width:.2f} (widest pool and design {widest:.2f}); {six['width'].median():.2f}"
        yield Mark(f"{where}: median width from 3; from 6", shown, "under 0.45 from 3", width < 0.45)
        errors = three["error"].median(), six["error"].median()
        shown = "{:+.3f}; {:+.3f}".format(*errors)
        yield Mark(f"{where}: median error from 3; from 6", shown, "within 0.03", np.abs(errors).max() <= 0.03)


def paired():
    counts, samples = _pools.read("melanoma")
    counts = counts[counts.mean(axis=1) >= _pilots.MIN_MEAN].sample(2000, random_state=0)
    pilot = read_pilot(wp.de.fit(counts, samples, "~ patient + visit", threads=1), False, None)
    visits = samples.reset_index().pivot_table("sample", "patient", "visit", "first").dropna().to_numpy()
    rng = np.random.default_rng(0)
    for pairs in (8, 16):
        matrix = np.column_stack([np.tile(np.eye(pairs), (2, 1)), np.repeat([0, 1], pairs)])
        dealt = (rng.permuted(rng.permutation(visits)[:pairs], axis=1).T.ravel() for _ in range(24))
        real = np.mean([_pilots.study_power(counts[names].to_numpy(), matrix, SIZES, rng) for names in dealt])
        ours, unpaired = (
            planned(wp.de.Experiment(pairs, log2_fold_change=SIZES, pilot=pilot, paired=each), 10)["power"]
            for each in (True, False)
        )
        shown = f"{ours:.2f}, real {real:.2f} (planned without pairs: {unpaired:.2f})"
        yield Mark(f"melanoma: planned power of {pairs} pairs", shown, "within 0.1", abs(ours - real) <= 0.1)


def as_the_user_runs_it(paired):
    experiment = wp.de.Experiment(5, paired=paired, preset="human-cells", genes=2000)
    sheet = pd.DataFrame({"group": np.repeat(["a", "b"], 5), "pair": [*"vwxyz"] * 2}, [*"ABCDEFGHIJ"])
    rng, powers = np.random.default_rng(2), []
    for _ in range(30):
        counts, (truth, _) = experiment.simulate(rng)
        fit = wp.de.fit(pd.DataFrame(counts, columns=sheet.index), sheet, f"~ {'pair + ' * paired}group", threads=1)
        table = wp.de.test(fit, ("group", "b", "a"), alpha=experiment.alpha, threads=1)
        powers.append(((table["padj"] < experiment.alpha) & (table["log2FoldChange"] * truth > 0))[truth != 0].mean())
    row = planned(experiment, 30)
    error = np.hypot(row["power_se"], pd.Series(powers).sem())
    shown = f"{row['power']:.3f}; {np.mean(powers):.3f} (error {error:.3f})"
    what = f"{'paired' if paired else 'unpaired'}: planned; from de.fit and de.test"
    return Mark(what, shown, "within 3 errors", abs(row["power"] - np.mean(powers)) <= 3 * error)


def run():
    with quiet():
        return [*paired(), as_the_user_runs_it(False), as_the_user_runs_it(True), *small_pilots()]
