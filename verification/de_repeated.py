"""Repeated measures on the melanoma tumours, of which 44 patients have two and 21 have one.

Patients are drawn and dealt into two groups at random, and keep all their samples. For a null contrast within patients,
each patient's samples get the phases "a" and "b" in random order. Binomial thinning then gives a tenth of the genes a
log2 fold change of 0.5 to 2 between the groups, and another tenth one between the phases. Calls are at padj < 0.05."""

import hashlib

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks import deseq2
from benchmarks.harness import CACHE, rscript
from benchmarks.jobs.de_repeated import SCRIPT, analyse, log_values, melanoma
from verification import Agreement, Mark
from wellpowered.core.random import spawn
from wellpowered.data.design import build_design
from wellpowered.de.engines.repeated import fit_repeated

NULL_STUDIES, STUDIES = 60, 16
#: duplicateCorrelation is slow, so studies with effects have only this many genes.
GENES = 1500
FIXED = "~ group + visit + phase"
DESIGN = f"{FIXED} + (1|patient)"
CONTRASTS = {"between": "group", "within": "phase"}


def deal(samples, patients, rng):
    """A sheet of that many patients. Two in three are seen twice, as in the whole study."""
    seen = samples["patient"].value_counts().sort_index()
    twice = round(patients * np.mean(seen == 2))
    chosen = [*rng.permutation(seen.index[seen == 2])[:twice], *rng.permutation(seen.index[seen == 1])][:patients]
    sheet = samples[samples["patient"].isin(chosen)]
    place = sheet["patient"].map({patient: index for index, patient in enumerate(chosen)})
    is_second = (place // 2 + (sheet["visit"] == "On")) % 2
    return sheet.assign(group=np.where(place % 2, "b", "a"), phase=np.where(is_second, "b", "a"))


def with_effects(counts, sheet, rng):
    """Counts, and for each contrast the genes that differ."""
    counts, differs = counts[sheet.index].sample(GENES, random_state=rng), []
    counts = counts[counts.mean(axis=1) >= 1]
    for column in CONTRASTS.values():
        thinned = wp.counts.thin(counts, sheet, group=column, group_only=0.1, rng=rng)
        counts = thinned.data
        differs.append(pd.Series(thinned.truth["effect"].to_numpy() != "neither", counts.index))
    return counts, differs


def in_r(task, fixed, studies):
    """The peer's table for each (values, sheet). Tables are kept for later runs."""
    keys = (f"{values.to_csv()}{sheet.to_csv()}{fixed}{SCRIPT.read_text()}".encode() for values, sheet in studies)
    folders = [CACHE / "repeated" / hashlib.sha256(key).hexdigest()[:16] for key in keys]
    pending = [
        (folder, study) for folder, study in zip(folders, studies, strict=True) if not (folder / f"{task}.csv").exists()
    ]
    for folder, study in pending:
        folder.mkdir(parents=True, exist_ok=True)
        deseq2.write_inputs(*study, folder)
    if pending:
        rscript(SCRIPT, task, fixed, *(folder for folder, _ in pending))
    return [pd.read_csv(folder / f"{task}.csv", index_col=0) for folder in folders]


def score(padj, differs):
    """The false discovery proportion and the power."""
    called = padj.reindex(differs.index) < 0.05
    return (called & ~differs).sum() / max(called.sum(), 1), called[differs].mean()


def null_studies(counts, samples):
    for patients in (6, 10, 20, 65):
        sheets = [deal(samples, patients, rng) for rng in spawn(patients, NULL_STUDIES)]
        tables = (analyse(counts[sheet.index], sheet, DESIGN, CONTRASTS.values()) for sheet in sheets)
        shares = np.mean([[(table["padj"] < 0.05).any() for table in pair] for pair in tables], axis=0)
        for kind, share in zip(CONTRASTS, shares, strict=True):
            what = f"{patients} patients, {kind} them: of {NULL_STUDIES} null studies, those with a call"
            yield Mark(what, f"{share:.1%}", "5%; at most 10% by chance", share <= 0.1)


def studies_with_effects(counts, samples):
    for patients in (6, 12, 30):
        rngs = spawn(1000 + patients, STUDIES)
        sheets = [deal(samples, patients, rng) for rng in rngs]
        tables, truths = zip(*map(with_effects, [counts] * STUDIES, sheets, rngs), strict=True)
        studies = list(zip(tables, sheets, strict=True))
        ours, theirs = [analyse(*study, DESIGN, CONTRASTS.values()) for study in studies], in_r("limma", FIXED, studies)
        for index, (kind, column) in enumerate(CONTRASTS.items()):
            scores = [
                (*score(own[index]["padj"], truth[index]), *score(peer[f"{column}b"], truth[index]))
                for own, peer, truth in zip(ours, theirs, truths, strict=True)
            ]
            false, power, peer_false, peer_power = np.mean(scores, axis=0)
            what, beside = f"{patients} patients, {kind} them", "duplicateCorrelation"
            measured = f"{false:.3f} ({beside}: {peer_false:.3f})"
            most = 0.05 + 2 * np.std(scores, axis=0, ddof=1)[0] / STUDIES**0.5
            yield Mark(f"{what}: false discovery proportion", measured, "0.05, within 2 se", false <= most)
            if kind == "within":
                yield Agreement(f"{what}: power", f"{power:.3f}", f"{beside}'s {peer_power:.3f}", power >= peer_power)
            else:
                yield Mark(f"{what}: power", f"{power:.3f} ({beside}: {peer_power:.3f})")


def components(counts, samples):
    values = log_values(counts).sample(100, random_state=1).round(6)
    design = build_design(samples, "~ visit + (1|patient)", allow_random=True)
    fit = fit_repeated(values.to_numpy(), design.matrix, design.subjects, values.mean(axis=1).to_numpy())
    [peer] = in_r("lmer", "~ visit", [(values, samples)])
    gap = (np.abs(np.column_stack(fit.components()) - peer.to_numpy()).max(axis=1) / peer.sum(axis=1)).max()
    what = "Variances of 100 genes: largest difference from lme4, as a share of their sum"
    return Agreement(what, f"{gap:.1e}", "under 1e-3", gap < 1e-3)


def run():
    counts, samples = melanoma()
    yield components(counts, samples)
    yield from null_studies(counts, samples)
    yield from studies_with_effects(counts, samples)
