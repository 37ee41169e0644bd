import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered.markers.groups import UNEVEN_DEPTH
from wellpowered.markers.summary import called

LABELS = np.repeat(["deep", "shallow"], 500)


def cells(kept, markers=0):
    """The first genes are four times as high in the deep cells."""
    rng = np.random.default_rng(3)
    means = np.outer(np.where(LABELS == "deep", 1, kept) * rng.lognormal(0, 0.3, 1000), rng.lognormal(-1.5, 1, 1500))
    means[:500, :markers] *= 4
    return pd.DataFrame(rng.poisson(means)).add_prefix("g")


@pytest.mark.parametrize("logged", [False, True])
def test_depth_alone_makes_no_marker(logged):
    counts = cells(0.4)
    values = np.log1p(counts.div(counts.sum(axis=1), axis=0) * 1e4) if logged else counts
    with pytest.warns(wp.WellpoweredWarning, match="more genes than the rest"):
        table = wp.markers.rank(values, LABELS)
    small = table[table["padj"] < 0.05]
    assert len(small) > 500 and (small["status"] == UNEVEN_DEPTH).all()
    assert called(table).sum() == 0


@pytest.mark.filterwarnings("ignore::wellpowered.WellpoweredWarning")
def test_real_markers_stay_beside_uneven_depths():
    table = wp.markers.rank(cells(0.4, markers=40), LABELS).query("group == 'deep' and status == 'ok' and padj < 0.05")
    found = table["gene"].astype(str).str[1:].astype(int)[table["stat"] > 0]
    assert len(found) >= 34 and (found < 40).all()


def test_even_depths_mark_nothing():
    assert (wp.markers.rank(cells(1, markers=10), LABELS)["status"] == "ok").all()
