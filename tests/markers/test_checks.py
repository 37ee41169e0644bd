import html

import numpy as np
import polars as pl
import pytest

import wellpowered as wp
from wellpowered.core.errors import WellpoweredError
from wellpowered.markers.logistic import fit as logistic


@pytest.fixture
def doubtful(annotate):
    """A group of five cells, and a gene that two of another group's 40 cells have."""
    values = np.ones((405, 2))
    values[2:, 0] = 0
    return annotate(values, np.repeat(["a", "b", "tiny"], [40, 360, 5]))


def test_python_the_terminal_and_the_report_show_the_same_checks(doubtful, cli, tmp_path):
    with pytest.warns(wp.WellpoweredWarning) as raised:
        table = wp.markers.rank(doubtful, "group", scale="linear", pvalues="normal")
    checks = wp.checks(table)
    warned = checks[checks["verdict"] == "warning"]
    assert list(warned["name"]) == ["group size", "rare genes"]
    assert list(warned["message"]) == [str(each.message) for each in raised]
    doubtful.write_h5ad(tmp_path / "cells.h5ad")
    options = ["--groupby", "group", "--scale", "linear", "--pvalues", "normal", "--out", tmp_path / "out"]
    printed = cli("markers", "rank", tmp_path / "cells.h5ad", *options)
    for shown in (printed, wp.markers.describe(table), html.unescape((tmp_path / "out/report.html").read_text())):
        assert all(shown.count(message) == 1 for message in checks["message"])


def test_a_table_saved_without_checks_is_still_judged(doubtful):
    table = wp.markers.rank(doubtful, "group", scale="linear", pvalues="normal")
    expected = wp.markers.describe(table)
    del table.attrs["checks"]
    assert wp.markers.describe(table) == expected


def test_no_convergence_is_a_warning(cells, monkeypatch):
    monkeypatch.setattr(logistic, "MOST_ITERATIONS", 1)
    with pytest.warns(wp.WellpoweredWarning, match="Raise the penalty"):
        wp.markers.rank(cells, "group", method="logreg")


def test_without_settings_only_what_needs_none_works(cells):
    table = wp.markers.rank(cells, "group")
    bare = pl.from_pandas(table)
    assert list(wp.markers.top(bare, 3)["gene"]) == list(wp.markers.top(table, 3)["gene"])
    with pytest.raises(WellpoweredError, match="lost its settings"):
        wp.markers.describe(bare)
