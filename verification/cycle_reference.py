"""The fit and the test by reference, on real cells. Each study is judged by a table that was built without it.

The model's form and constants were chosen on these same sets and on pbmc3k, with none held back.
"""

import anndata
import numpy as np
import pandas as pd
import scanpy

import wellpowered as wp
from benchmarks.harness import SHARED
from scripts.cycle_reference import STUDIES, build, read
from verification import Mark
from wellpowered.cycle.em.basis import difference

SHUFFLES, HALVINGS, THINNINGS = 25, 3, 10


def calls(values, reference):
    return wp.cycle.fit(values, reference=reference, threads=1).cells["call"].astype(str).replace("G0", "G1")


def scanpy_calls(values, are_logs):
    cells = anndata.AnnData(values if are_logs else np.log1p(values))
    s_genes, g2m_genes = (list(values.columns.intersection(wp.cycle.MARKERS[phase])) for phase in ("S", "G2M"))
    scanpy.tl.score_genes_cell_cycle(cells, s_genes=s_genes, g2m_genes=g2m_genes)
    return cells.obs["phase"]


def halves_agree(values, reference, rng):
    genes = rng.permutation(reference.index[reference["strength"] > 0].intersection(values.columns))
    first, second = (wp.cycle.fit(values, reference=reference.drop(half)).cells for half in (genes[::2], genes[1::2]))
    apart = np.abs(difference(first["angle"], second["angle"]))
    return (apart <= np.hypot(first["half_width"], second["half_width"])).mean()


def thinned(values, rng):
    return pd.DataFrame(rng.binomial(values.round().astype(int), 0.2), values.index, values.columns)


def of_counts(name, values, reference, rng):
    whole = wp.cycle.fit(values, reference=reference).cells
    thin = wp.cycle.fit(thinned(values, rng), reference=reference).cells
    sure = (whole["call_probability"] > 0.9) & (thin["call"] != "undetermined")
    changed = (whole["call"] != thin["call"])[sure].mean()
    yield Mark(
        f"{name}: calls of over 90% that fivefold thinning changes", f"{changed:.1%}", "at most 10%", changed <= 0.1
    )
    both = sure & (thin["call_probability"] > 0.9)
    yield Mark(f"{name}: the same, if both calls are over 90%", f"{(whole['call'] != thin['call'])[both].mean():.1%}")
    if "mixology" in name:
        share = (whole["call"] == "G0").mean()
        yield Mark(f"{name}: called G0", f"{share:.1%}", "at most 5%", share <= 0.05)
        fresh = np.random.default_rng(2)
        fits = (wp.cycle.fit(thinned(values, fresh), reference=reference) for _ in range(THINNINGS))
        most = max((fit.cells["call"] == "G0").mean() for fit in fits)
        yield Mark(f"{name}: called G0, the most of {THINNINGS} thinnings", f"{most:.1%}", "at most 2%", most <= 0.02)


def false_cycles(values, reference, rng):
    """P-values with random genes under the names of the reference's."""
    genes = reference.index[reference["strength"] > 0].intersection(values.columns)
    for _ in range(SHUFFLES):
        table = reference.loc[genes].set_axis(rng.choice(values.columns, len(genes), replace=False))
        yield wp.cycle.test(values, reference=table, replicates=39, rng=rng, threads=1).pvalue


def run():
    rng, scores, nulls = np.random.default_rng(1), [], []
    for study, files in STUDIES.items():
        reference = build(without=study)
        for file in files:
            name, (values, about) = file.partition(".")[0], read(file)
            if "phase" in about:
                scores.append((calls(values, reference) == about["phase"]).mean())
                theirs = (scanpy_calls(values, study == "McDavid") == about["phase"]).mean()
                mark = f"above scanpy's {theirs:.3f}"
                yield Mark(f"{name}: calls that match the sorting", f"{scores[-1]:.3f}", mark, scores[-1] > theirs)
            else:
                yield from of_counts(name, values, reference, rng)
            agree = np.mean([halves_agree(values, reference, rng) for _ in range(HALVINGS)])
            yield Mark(
                f"{name}: halves of the genes agree as 90% intervals say", f"{agree:.1%}", "at least 85%", agree >= 0.85
            )
            pvalue = wp.cycle.test(values, reference=reference, rng=1).pvalue
            yield Mark(f"{name}: the test's p", f"{pvalue:.3g}", "at most 0.05", pvalue <= 0.05)
            if file == files[0]:
                nulls += false_cycles(values, reference, rng)
    mean, rate = np.mean(scores), np.mean(np.array(nulls) <= 0.05)
    yield Mark("the four sorted sets: mean of calls that match", f"{mean:.3f}", "at least 0.68", mean >= 0.68)
    yield Mark(f"cycles found in {len(nulls)} sets of random genes", f"{rate:.1%}", "at most 7%", rate <= 0.07)
    blood = {name: wp.io.read_cells(SHARED / "data/single_cell" / name) for name in ("pbmc3k", "kang_ifnb")}
    shares = wp.cycle.fit(blood["pbmc3k"]).cells["call"].value_counts(normalize=True)
    dividing = shares["S"] + shares["G2M"]
    yield Mark("pbmc3k: called S or G2M", f"{dividing:.1%} (G0: {shares['G0']:.1%})", "at most 1%", dividing <= 0.01)
    few = (np.random.default_rng(size).choice(len(blood["pbmc3k"]), size, replace=False) for size in range(10, 31))
    dividing = pd.concat(calls(blood["pbmc3k"][rows].copy(), "auto") for rows in few).isin(["S", "G2M"]).mean()
    yield Mark("pbmc3k in 21 samples of 10 to 30 cells: called S or G2M", f"{dividing:.1%}")
    for name, cells in blood.items():
        tested = wp.cycle.test(cells, rng=1)
        kind = "test's" if tested.draws else "shape test's"
        yield Mark(f"{name}: the {kind} p", f"{tested.pvalue:.3g}", "above 0.05", not tested.cyclic)
