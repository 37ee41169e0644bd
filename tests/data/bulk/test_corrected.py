import hashlib
import json

import anndata
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered.data.counts import check_counts
from wellpowered.io.counts.corrected import recorded_correction


@pytest.fixture(scope="module")
def study():
    return wp.counts.simulate(genes=60, per_group=4, batches=2, rng=1)


@pytest.fixture(scope="module")
def corrected(study):
    return wp.batch.correct(study.data, study.samples, "batch", "~ group", threads=1).corrected


@pytest.mark.parametrize(
    "operation",
    [
        lambda table: table.T,
        lambda table: table.reset_index(),
        lambda table: table[table.sum(axis=1) > 10].astype(float).round(),
        lambda table: pd.DataFrame(table.to_numpy(), table.index, list(table)),
        lambda table: pd.concat([table.iloc[:, :3], table.iloc[:, 3:]], axis=1),
        lambda table: table.merge(pd.DataFrame({"symbol": "A"}, table.index), left_index=True, right_index=True),
        lambda table: table.rename_axis("gene"),
        lambda table: anndata.AnnData(table.T.astype(float)),
    ],
)
def test_the_mark_outlives_attrs(operation, corrected, study):
    bare = corrected.copy()
    bare.attrs = {}
    assert check_counts(operation(bare), study.samples).corrected == "combat-seq"
    assert check_counts(operation(study.data), study.samples).corrected is None


def test_the_mark_travels_with_the_file(cli, study, corrected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study.data.to_csv("counts.csv")
    study.samples.to_csv("samples.csv")
    cli(
        "batch",
        "correct",
        "counts.csv",
        "--samples",
        "samples.csv",
        "--batch",
        "batch",
        "--keep",
        "~ group",
        "--out",
        "out",
    )
    table = pd.read_csv("out/corrected.csv", index_col=0)
    assert table.equals(corrected) and check_counts(table).corrected == "combat-seq"
    (tmp_path / "out/corrected.csv").rename("renamed.csv")
    table.to_csv("trip.tsv", sep="\t")
    pd.read_csv("renamed.csv").to_csv("numbered.csv")
    corrected.T.to_csv("turned.csv")
    wp.io.write_workbook({"counts": table}, "book.xlsx")
    for name in ("renamed.csv", "trip.tsv", "numbered.csv", "turned.csv", "book.xlsx"):
        wp.save(wp.io.read_counts(name), "read.wp")
        read = wp.load("read.wp").counts
        assert read.equals(corrected) and check_counts(read, study.samples).corrected == "combat-seq"


def test_an_unmarked_file_is_known_by_the_record_beside_it(cli, corrected, tmp_path):
    """As version 0.1.0 left its results."""
    path = tmp_path / "corrected.csv"
    corrected.rename_axis("gene").to_csv(path)
    outputs = {path.name: hashlib.sha256(path.read_bytes()).hexdigest()}
    record = {"format_version": 1, "command": "batch correct", "options": {"method": "combat-seq"}, "earlier": []}
    (tmp_path / "run.json").write_text(json.dumps(record | {"outputs": outputs}))
    assert "combat-seq" in cli("counts", "check", path, "--out", tmp_path / "out")


def test_a_second_correction_replaces_the_mark(corrected, study):
    again = wp.batch.correct(corrected, study.samples, "batch", "~ group", method="linear", threads=1).corrected
    assert again.index.name == "gene_batch_corrected_by_linear"


def test_a_table_that_r_wrote_again_is_known_by_its_values(cli, study, corrected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study.data.to_csv("counts.csv")
    study.samples.to_csv("samples.csv")
    cli("batch", "correct", "counts.csv", "--samples", "samples.csv", "--batch", "batch", "--keep", "~ group",
        "--out", "out", "--no-report")  # fmt: skip
    corrected.iloc[5:, ::-1].add_prefix("X").to_csv("from_r.txt", sep=" ", index_label=False)
    for name, method in (("from_r.txt", "combat-seq"), ("counts.csv", None)):
        assert recorded_correction(wp.io.read_counts(name).counts, tmp_path / name) == method
