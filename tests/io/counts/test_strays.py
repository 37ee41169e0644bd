"""What people and companies add to a table of counts is left out, or the table is refused."""

import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered import WellpoweredError
from wellpowered.data.counts import check_counts

SAMPLES = ["WT_1", "WT_2", "WT_3", "KO_1", "KO_2", "KO_3"]
rng = np.random.default_rng(3)
COUNTS = pd.DataFrame(
    rng.negative_binomial(10, 10 / (10 + rng.lognormal(5, 2, (400, 1)) * rng.uniform(0.6, 1.5, 6))),
    pd.Index([f"ENSMUSG{gene:011}" for gene in range(400)], name="gene"),
    SAMPLES,
)


def with_rows(*names, first=False):
    rows = pd.DataFrame([[1, 2, 3, 1, 2, 3]] * len(names), list(names), SAMPLES)
    return pd.concat([rows, COUNTS] if first else [COUNTS, rows]).rename_axis("gene")


@pytest.mark.parametrize("sheet", [None, SAMPLES])
@pytest.mark.parametrize(
    "text",
    [
        with_rows("batch", "RIN", first=True).to_csv(),
        with_rows("RIN").T.rename_axis("sample").to_csv(),
        with_rows("Unassigned_NoFeatures", "X__ambiguous").to_csv(),
        COUNTS.assign(WT_mean=COUNTS.iloc[:, :3].mean(axis=1), sum_KO=COUNTS.iloc[:, 3:].sum(axis=1)).to_csv(),
        COUNTS.add_suffix("_count").join((COUNTS / 31).add_suffix("_fpkm")).to_csv(),
        "!series_matrix_table_begin\n" + COUNTS.to_csv(sep="\t") + "!series_matrix_table_end\n",
    ],
    ids=["facts", "turned", "summaries", "groups", "company", "GEO"],
)
def test_only_the_counts_are_read(text, sheet, write):
    np.testing.assert_array_equal(wp.io.read_counts(write(text), sheet).counts, COUNTS)


def test_a_gene_called_rin_and_a_sample_of_total_rna_stay(write):
    table = with_rows("rin").rename(index=lambda name: name.replace("ENSMUSG00000000", "Abc"))
    table = table.rename(columns={"WT_3": "WT_total"})
    assert wp.io.read_counts(write(table.to_csv())).counts.equals(table)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.concat([COUNTS, COUNTS]), "pasted twice"),
        (COUNTS.stack().rename_axis(["gene", "sample"]).rename("count"), "pivot"),
        (np.log2(COUNTS + 1).round(), "logs that were rounded"),
        (COUNTS / [0.8, 1.1, 1.3, 0.7, 1.05, 1.2], "times one factor"),
    ],
)
def test_refusals(table, cause, write):
    with pytest.raises(WellpoweredError, match=cause):
        check_counts(wp.io.read_counts(write(table.to_csv())).counts)
