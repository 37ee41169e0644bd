import numpy as np
import pandas as pd
import pytest

import wellpowered as wp


@pytest.mark.parametrize("backed", [False, True])
@pytest.mark.parametrize("form", ["tocsr", "tocsc", "toarray"])
def test_sums_match_pandas(cells, form, backed, tmp_path, monkeypatch):
    monkeypatch.setitem(wp.de.pseudobulk.__globals__, "BLOCK_VALUES", 5000)
    data = cells.copy()
    data.X = getattr(data.X, form)()
    if backed:
        data.write_h5ad(tmp_path / "cells.h5ad")
        data = wp.io.read_cells(tmp_path / "cells.h5ad", backed=True)
    bulk = wp.de.pseudobulk(data, "donor", "kind")
    sums = cells.to_df().groupby([cells.obs["kind"], cells.obs["donor"]], observed=True).sum()
    for kind, counts in bulk.counts.items():
        np.testing.assert_array_equal(counts.T, sums.loc[kind])
    np.testing.assert_array_equal(bulk.cells, pd.crosstab(cells.obs["donor"], cells.obs["kind"])[bulk.cells.columns])
    assert list(bulk.samples) == ["donor", "condition"] and "1 cell without" in bulk.notes[0]


def test_raw_counts_are_found_or_asked_for(cells):
    data = cells.copy()
    data.X = data.X.log1p()
    with pytest.raises(wp.WellpoweredError, match="needs raw"):
        wp.de.pseudobulk(data, "donor")
    data.layers["counts"] = cells.X
    bulk = wp.de.pseudobulk(data, ["donor", "condition"])
    assert bulk.counts["all"].sum().sum() == cells.X.sum() and bulk.samples.index[0] == "d0|ctl"


def test_each_group_is_tested_by_itself(cells, tmp_path):
    bulk = wp.de.pseudobulk(cells, "donor", "kind")
    tests = wp.de.test_groups(bulk, "~ condition", ("condition", "trt", "ctl"), alpha=0.01)
    called = tests.results.query("padj < 0.01")
    assert set(called.query("group == 'T'")["gene"]) >= set(cells.var_names[:10]) and len(called) <= 13
    assert "for every sample" in tests.groups.loc["rare", "status"]
    alone = wp.de.test(wp.de.fit(bulk.counts["B"], bulk.samples), alpha=0.01)
    np.testing.assert_array_equal(tests.results.query("group == 'B'")["padj"], alone["padj"])
    for result in (bulk, tests):
        wp.save(result, tmp_path / "saved")
        assert repr(wp.load(tmp_path / "saved")) == repr(result)
    with pytest.raises(wp.WellpoweredError, match="one value in each sample"):
        wp.de.test_groups(bulk, "~ kind")
    with pytest.raises(wp.WellpoweredError, match="Did you mean 'alpha'"):
        wp.de.test_groups(bulk, "~ condition", alpah=0.1)
