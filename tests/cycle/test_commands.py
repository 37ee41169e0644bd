import numpy as np
import pandas as pd
from anndata import AnnData

import wellpowered as wp

QUICK = ("--starts", 2, "--replicates", 19)


def test_simulate_fit_and_place(cli, tmp_path):
    cli("cycle", "simulate", "--noise", 0.5, "--size-sd", 0.5, "--out", tmp_path / "data")
    values, truth = tmp_path / "data/values.csv", tmp_path / "data/truth.csv"
    printed = cli("cycle", "fit", values, *QUICK, "--truth", truth, "--regress-out", "--out", tmp_path / "fit")
    assert "There is a cycle" in printed
    assert "The mean error is 0.1" in (tmp_path / "fit/report.html").read_text(encoding="utf-8")
    cells = pd.read_csv(tmp_path / "fit/cells.csv", index_col="cell")
    assert wp.cycle.score(cells, pd.read_csv(truth, index_col="cell"))["error"] < 0.17
    assert pd.read_csv(tmp_path / "fit/corrected.csv", index_col="cell").std().max() < 0.85
    cli("cycle", "place", tmp_path / "fit/fit.wp", values, "--out", tmp_path / "new")
    np.testing.assert_allclose(pd.read_csv(tmp_path / "new/cells.csv")["angle"], cells["angle"], atol=1e-6)


def test_h5ad_and_a_table_agree_with_labels_from_a_file(cli, ring, tmp_path):
    AnnData(ring.data).write_h5ad(tmp_path / "cells.h5ad")
    ring.data.to_csv(tmp_path / "cells.csv")
    stage = pd.cut(ring.truth["angle"], [0, 3, 5, 7], labels=["G1", "S", "G2M"])
    pd.DataFrame({"sorted": stage, "run": [1, 2] * 150})[::-1].to_csv(tmp_path / "labels.csv")
    options = ("--labels", tmp_path / "labels.csv", "--label-column", "sorted", "--covariates", "run", "--no-test")
    for name in ("h5ad", "csv"):
        cli("cycle", "fit", tmp_path / f"cells.{name}", *QUICK, *options, "--no-report", "--out", tmp_path / name)
    first, second = (pd.read_csv(tmp_path / name / "cells.csv", index_col="cell") for name in ("h5ad", "csv"))
    pd.testing.assert_frame_equal(first, second, atol=1e-6)
    assert (first["call"] == stage).mean() > 0.88


def test_bad_input_names_the_file(cli, ring, tmp_path):
    ring.data[:4].to_csv(tmp_path / "few.csv")
    assert "few.csv" in cli("cycle", "fit", tmp_path / "few.csv", "--out", tmp_path / "out", status=2)


def test_a_report_warns_of_no_cycle_and_keeps_names_as_text():
    data = wp.cycle.simulate(shape="clusters", features=3, noise=0.3, rng=1).data.set_axis(
        ["<script>x", "$x^$", "=1+1"], axis=1
    )
    labels = pd.cut(wp.cycle.fit(data, starts=1).cells["angle"], 3, labels=["G1", "S", "G2M"])
    page = wp.report.cycle(
        wp.cycle.fit(data, starts=2, labels=labels), wp.cycle.test(data, replicates=19, rng=1)
    ).html()
    assert "No evidence of a cycle" in page
    assert "<script>x" not in page
