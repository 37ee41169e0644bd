"""Shares of cell types in 20 real people: agreement with propeller's method, and the level in random splits.

The allowance for skewness was chosen on those people, among seven rules and with other seeds, and so was the limit on
the prior, among five. Held back were made-up tables, in which 24 well-counted genes of real bulk samples stand for
cell types. The first limit failed on those of melanoma at 2 against 2, and was then tightened."""

import io
import subprocess

import numpy as np
import pandas as pd

import wellpowered as wp
from benchmarks.harness import SHARED
from verification import Agreement, Mark, most_by_chance
from verification._pools import pool
from wellpowered.core.checks import quiet
from wellpowered.stats.multitest import benjamini_hochberg

FILE = SHARED / "data/single_cell/pbmc_proportions.csv"
CELLS, SPLITS, LEVEL = 174_684 / 20, 1000, 0.05
PAIRED = "~ pair + group"
# Half a cell added, the logit, and limma's robust moderated t.
PROPELLER = """
shares <- as.matrix(read.csv(commandArgs(TRUE)[1], row.names = 1))
counts <- shares * as.numeric(commandArgs(TRUE)[2]) + 0.5
design <- cbind(1, substr(colnames(shares), 1, 1) == "O", substr(colnames(shares), 2, 2) == "M")
fit <- limma::eBayes(limma::lmFit(qlogis(prop.table(counts, 2)), design), robust = TRUE)
write.csv(data.frame(age = fit$p.value[, 2], sex = fit$p.value[, 3]))
"""


def agreement(shares):
    sheet = pd.DataFrame({"age": shares.columns.str[0], "sex": shares.columns.str[1]}, shares.columns)
    done = subprocess.run(
        ["Rscript", "-", FILE, str(CELLS)], input=PROPELLER, capture_output=True, text=True, check=True
    )
    for name, theirs in pd.read_csv(io.StringIO(done.stdout), index_col=0).items():
        ours = wp.de.proportions(shares, sheet, "~ age + sex", name, cells=CELLS)["pvalue"]
        apart, calls = np.abs(np.log10(ours / theirs)).max(), [benjamini_hochberg(p) < LEVEL for p in (ours, theirs)]
        yield Agreement(
            f"Agreement with propeller's method on {name}: largest gap in log10 p",
            f"{apart:.2f}; {calls[0].sum()} and {calls[1].sum()} types called",
            "under 0.3; the same calls",
            apart < 0.3 and (calls[0] == calls[1]).all(),
        )


def level(what, deal, design="~ group"):
    rng = np.random.default_rng(17)
    tables = [wp.de.proportions(*deal(rng), design, "group") for _ in range(SPLITS)]
    small, called = (
        (pd.concat(tables)["pvalue"].dropna() < LEVEL).mean(),
        np.mean([t["padj"].min() < LEVEL for t in tables]),
    )
    most = most_by_chance(LEVEL, SPLITS)
    return Mark(
        f"P under 0.05, and studies with a call: {what}",
        f"{small:.1%}; {called:.1%}",
        f"5%; fails over {most:.1%}",
        max(small, called) <= most,
    )


def paired(deal):
    def with_pairs(rng):
        chosen, sheet = deal(rng)
        return chosen, sheet.assign(pair=sheet.groupby("group").cumcount().map("p{}".format))

    return with_pairs


@quiet()
def marks(shares):
    def split(first, second, table=shares, cells=None):
        def deal(rng):
            chosen = table[rng.choice(table.columns, first + second, replace=False)]
            sheet = pd.DataFrame({"group": np.repeat(["a", "b"], [first, second])}, chosen.columns)
            if cells is not None:
                drawn = rng.multinomial(np.repeat(cells, [first, second]), (chosen / chosen.sum()).T)
                chosen = pd.DataFrame(drawn.T, chosen.index, chosen.columns)
            return chosen, sheet

        return deal

    def twice(rng):
        chosen, sheet = split(4, 4)(rng)
        sheet = pd.concat([sheet, sheet]).rename_axis("donor").reset_index().rename(index="s{}".format)
        drawn = rng.multinomial(3000, (chosen / chosen.sum())[sheet["donor"]].T)
        return pd.DataFrame(drawn.T, chosen.index, sheet.index), sheet

    def genes_of(name, first, second):
        counts = pd.DataFrame(pool(name)).rename(index="gene{}".format, columns="s{}".format)
        counts = counts[counts.median(axis=1) > 100]
        return lambda rng: split(first, second, counts.sample(24, random_state=rng))(rng)

    pooled = shares.groupby(np.arange(len(shares)) % 4).sum().rename(index="type{}".format)
    return [
        *agreement(shares),
        *(
            level(f"{first} against {second} people", split(first, second))
            for first, second in ((2, 2), (3, 3), (5, 5), (10, 10), (1, 5), (3, 10), (2, 10), (3, 17))
        ),
        *(
            level(f"held back, {first} against {second}, genes of {name}", genes_of(name, first, second))
            for name, first, second in (("Montgomery", 3, 10), ("melanoma", 3, 10), ("GTEx", 2, 8))
        ),
        *(level(f"{count} pairs of people", paired(split(count, count)), PAIRED) for count in (2, 3, 4)),
        *(
            mark
            for name, use in (("melanoma", "tuned on"), ("Montgomery", "held back"), ("GTEx", "held back"))
            for mark in (
                level(f"{use}, 2 against 2, genes of {name}", genes_of(name, 2, 2)),
                level(f"{use}, 1 against 5, genes of {name}", genes_of(name, 1, 5)),
                level(f"{use}, 3 pairs, genes of {name}", paired(genes_of(name, 3, 3)), PAIRED),
            )
        ),
        level("3 against 3, pooled into 4 types", split(3, 3, pooled)),
        level("10 against 10, with 500 against 5,000 cells", split(10, 10, cells=(500, 5000))),
        level("4 against 4, cells drawn twice, a random term for donors", twice, "~ group + (1|donor)"),
    ]


def run():
    yield from marks(pd.read_csv(FILE, index_col=0))
