"""Counts of every kind pass as counts, and RPKM, TPM and CPM do not, in random subsets of 2 to 100 real samples.

The rules on counting noise and even totals were made on the data in TUNING (nine variants), and revised four times
after looks at those in CHECKED; these subsets are drawn afresh. The rules on the worth of a read and on size factors
were tuned on all the bulk tables. Lengths are RSEM's where the ids are human Ensembl ones, and else drawn at random.
scaledTPM and lengthScaledTPM are made as tximport makes them.
"""

from collections import Counter, defaultdict

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Mark
from wellpowered.data.counts import check_counts

DATA = SHARED / "data"
TUNING = ("pasilla", "montgomery", "melanoma", "yeast_48x2", "kang_ifnb")
CHECKED = ("airway", "gtex", "fission", "yeast_dnmt3b", "zebrafish", "nfcore", "salmon", "pbmc3k")
SIZES = (2, 3, 4, 6, 8, 12, 24, 100)
ROUNDS = 2


def read(name):
    """Real counts, and their genes' lengths in kilobases: none for UMIs, which are summed over pools of cells."""
    tools, rng = DATA / "tool_outputs", np.random.default_rng(0)
    if (DATA / "single_cell" / name).is_dir():
        cells = wp.io.read_cells(DATA / "single_cell" / name).X
        pools = rng.choice(24, cells.shape[0], p=rng.dirichlet(np.full(24, 5)))
        return (cells.T @ np.eye(24)[pools]), None
    if name == "salmon":
        table = wp.io.read_counts(tools / "salmon", tx2gene=tools / "salmon/tx2gene.derived.csv.gz")
        return table.counts.to_numpy(), table.lengths.to_numpy() / 1000
    path = tools / "nfcore/salmon.merged.gene_counts.tsv" if name == "nfcore" else DATA / f"bulk/{name}/counts.tsv.gz"
    counts = wp.io.read_counts(path).counts
    return counts.to_numpy(float), np.repeat(gene_lengths(counts.index, rng)[:, None], counts.shape[1], axis=1)


def gene_lengths(genes, rng):
    human = pd.read_csv(DATA / "tool_outputs/rsem/ERR188021.genes.results.gz", sep="\t", index_col=0)["length"] / 1000
    known = human.groupby(human.index.str[:15]).first().reindex(genes.astype(str).str[:15]).to_numpy()
    return np.where(known > 0, known, rng.lognormal(0.1 if len(genes) < 8000 else 0.7, 0.7, len(genes)))


def strong_genes(table, rng, *, of_counts):
    """By one of the rules that people use to drop weak genes."""
    least, share = rng.choice([1, 5, 10] if of_counts else [0.5, 1]), rng.choice([0, 0.5, 0.8, 1])
    return (table >= least).mean(axis=1) >= share if share else table.mean(axis=1) >= least


def kinds_of_counts(counts, lengths, rng):
    whole = np.rint(counts).astype(int)
    yield "counts", counts
    yield "thinned counts", rng.binomial(whole, rng.choice([0.3, 0.03, 0.003]))
    depth = min(rng.choice([3e5, 1e6, 3e6]), whole.sum(axis=0).min())
    yield "thinned counts", rng.binomial(whole, depth / whole.sum(axis=0))
    rates = counts[:, :1] * rng.choice([1, 0.1, 0.02]) * rng.lognormal(0, rng.choice([0, 0.2]), counts.shape[1])
    yield "technical replicates", rng.poisson(rates)
    if lengths is None:
        return
    # Single-end reads leave most genes one length in all samples.
    spread = np.where(rng.random((len(counts), 1)) < 0.5, rng.choice([0, 0.004]), 0.08)
    lengths = lengths * rng.lognormal(0, spread, counts.shape)
    for kind, rates in (
        ("scaledTPM", counts / lengths),
        ("lengthScaledTPM", counts / lengths * lengths.mean(axis=1, keepdims=True)),
    ):
        scaled = rates / rates.sum(axis=0) * counts.sum(axis=0)
        yield kind, scaled
        yield f"{kind}, rounded", scaled.round()


def kinds_of_rates(counts, lengths):
    rates = {"CPM": counts / counts.sum(axis=0) * 1e6}
    logs = np.log(counts[counts.all(axis=1)])
    rates["counts over size factors"] = counts / np.exp(np.median(logs - logs.mean(axis=1, keepdims=True), axis=0))
    if lengths is not None:
        rates["RPKM"] = rates["CPM"] / lengths
        rates["TPM"] = rates["RPKM"] / rates["RPKM"].sum(axis=0) * 1e6
    for kind, table in rates.items():
        yield kind, table
        yield kind, table.round(2)
        yield f"{kind}, rounded", table.round()


def trials(names, seed):
    """The data set, whether the table holds counts, its kind, which genes it has, and the table."""
    for name in names:
        rng = np.random.default_rng([seed, *name.encode()])
        every, all_lengths = read(name)
        for size in sorted({min(size, every.shape[1]) for size in SIZES}) * ROUNDS:
            samples = rng.choice(every.shape[1], size, replace=False)
            counts, lengths = every[:, samples], None if all_lengths is None else all_lengths[:, samples]
            made = {True: kinds_of_counts(counts, lengths, rng), False: kinds_of_rates(counts, lengths)}
            for are_counts, tables in made.items():
                for kind, table in tables:
                    yield name, are_counts, kind, "all", table
                    yield name, are_counts, kind, "filtered", table[strong_genes(table, rng, of_counts=are_counts)]
                    yield name, are_counts, kind, "3,000", table[rng.permutation(len(table))[:3000]]


def passes(table):
    try:
        check_counts(table, allow_empty_samples=True)
    except wp.WellpoweredError as error:
        return "look normalised" not in str(error)
    return True


def run():
    for part, names in (("used for checking", CHECKED), ("used for tuning", TUNING)):
        tried, wrong, of_all_genes = Counter(), defaultdict(Counter), Counter()
        for name, are_counts, kind, genes, table in trials(names, seed=7):
            if len(table) >= 100:
                tried[are_counts, kind] += 1
                if passes(table) != are_counts:
                    wrong[are_counts, kind][name] += 1
                    of_all_genes[are_counts, kind] += genes == "all"
        for (are_counts, kind), total in sorted(tried.items(), reverse=True):
            missed = wrong[are_counts, kind]
            where = ", ".join(f"{name} {count}" for name, count in missed.most_common())
            detail = f" ({where}); {of_all_genes[are_counts, kind]} of them with all genes"
            what = f"{kind}: {'refused' if are_counts else 'taken as counts'}, data {part}"
            yield Mark(what, f"{missed.total()} of {total}" + detail * bool(missed), "0", not missed)
