import pytest

import wellpowered as wp
from tests.power.toy import Mean


@pytest.mark.parametrize(("measure", "effect"), [("false_positive_rate", 0.0), ("coverage", 0.0), ("bias", 0.3)])
def test_the_band_of_a_rate_stays_between_0_and_1(measure, effect):
    study = wp.power.run(Mean(effect=effect), {"subjects": [3, 4, 5, 6, 7, 8]}, 20, rng=1, threads=1)
    mean, margin = study.summary[measure], 1.96 * study.summary[f"{measure}_se"]
    assert (mean - margin).min() < 0 or (mean + margin).max() > 1
    band = wp.power.plots.curves(study, measure).axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min() >= 0 and band.max() <= 1) == (measure != "bias")
