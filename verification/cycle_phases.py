"""Samples that lack some phases, or are small. Each study is judged by a table that was built without it.

The mark is the stated level: calls may be wrong as often as their probabilities say, give or take two standard errors.
Leng's and McDavid's cells were sorted. The UMI sets have no truth, so they are split by the calls of their whole fit,
and show agreement with it. How layouts are weighed was chosen on these sets, in about 33 variants. The last 21
saw neither McDavid's PC3, nor mixology's Drop-seq, nor the small samples that are drawn here.
"""

from itertools import combinations

import numpy as np
import pandas as pd

import wellpowered as wp
from scripts.cycle_reference import STUDIES, build, read
from verification import Agreement, Mark, most_by_chance

PHASES = ("G1", "S", "G2M")
FEW = (10, 20, 30)
CONFIDENT = 0.8
WITH_ALL_PHASES = ("whole", "10 to 30 cells")
GROUPS = {"Leng": ["Leng"], "McDavid": ["McDavid"], "UMI sets": ["mixology", "neurospheres"]}


def samples(phases, rng):
    """The cells of each sample, by its kind."""

    def of(*chosen):
        return phases.index[phases.isin(chosen)]

    return {
        "whole": [of(*PHASES)],
        "one phase": [of(phase) for phase in PHASES],
        "two phases": [of(*pair) for pair in combinations(PHASES, 2)],
        "10 to 30 cells": [rng.choice(of(*PHASES), size, replace=False) for size in FEW * 3],
        "10 to 30 cells of one phase": [rng.choice(of(each), size, replace=False) for each in PHASES for size in FEW],
    }


def scored(study, rng):
    reference = build(without=study)
    for values, about in map(read, STUDIES[study]):
        phases = about["phase"] if "phase" in about else wp.cycle.fit(values, reference=reference).cells["call"]
        for kind, chosen in samples(phases, rng).items():
            for names in chosen:
                for told in (False, True) if kind in WITH_ALL_PHASES else (False,):
                    cells = wp.cycle.fit(values.loc[names], reference=reference, all_phases=told, threads=1).cells
                    call = cells["call"].astype(str).replace("G0", "G1")
                    stated = cells["call_probability"].where(call != "undetermined")
                    wrong = call != phases[names].astype(str)
                    yield pd.DataFrame({"kind": kind + ", with all_phases" * told, "stated": stated, "wrong": wrong})


def judged(mark, what, calls, also=""):
    if calls.empty:
        return Mark(what, "no such calls")
    wrong, stated = calls["wrong"].mean(), 1 - calls["stated"].mean()
    passed = wrong <= most_by_chance(stated, len(calls))
    return mark(what, f"{wrong:.1%} of {len(calls):,}{also}", f"{stated:.1%}, as stated", passed)


def run(seed=1):
    rng = np.random.default_rng(seed)
    for group, studies in GROUPS.items():
        mark = Agreement if group == "UMI sets" else Mark
        for kind, cells in pd.concat(each for study in studies for each in scored(study, rng)).groupby(
            "kind", sort=False
        ):
            undetermined = f" ({cells['stated'].isna().mean():.0%} of cells undetermined)"
            yield judged(mark, f"{group}, {kind}: calls of over 80% that are wrong", cells[cells["stated"] > CONFIDENT])
            yield judged(mark, f"{group}, {kind}: all calls that are wrong", cells.dropna(), undetermined)
