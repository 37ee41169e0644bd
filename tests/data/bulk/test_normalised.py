"""Rates that were rounded to whole numbers, in samples that differ as much as tumours do."""

import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered import WellpoweredError
from wellpowered.data.bulk.normalised import unit_in
from wellpowered.data.counts import check_counts


def tumours(samples, reads, seed):
    rng = np.random.default_rng(seed)
    spread = rng.lognormal(-0.5, 0.5, (12_000, 1))
    shares = rng.lognormal(0, 1.8, (12_000, 1)) * rng.lognormal(0, spread.clip(max=1.2), (12_000, samples))
    return rng.poisson(shares / shares.sum(axis=0) * reads), rng.lognormal(0.7, 0.6, (12_000, 1))


@pytest.mark.parametrize("samples", [4, 6, 30])
def test_rounded_rpkm_are_refused(samples):
    counts, kilobases = tumours(samples, 3e7, samples)
    with pytest.raises(WellpoweredError, match="vary less than counting"):
        check_counts((counts / 30 / kilobases).round())


@pytest.mark.parametrize("samples", [2, 4, 30])
@pytest.mark.parametrize(("least", "share"), [(0, 0), (1, 1), (1, 0.7), (5, 0.5), (10, 1)])
def test_counts_with_the_same_totals_pass_after_any_filter(samples, least, share):
    counts, _ = tumours(samples, 6e5, samples)
    assert check_counts(counts[(counts >= least).mean(axis=1) >= share]).are_counts


def test_filtered_cpm_of_shallow_libraries_are_refused():
    cpm = tumours(4, 4e5, 1)[0] / 0.4
    with pytest.raises(WellpoweredError, match="skipped"):
        check_counts(cpm[cpm.mean(axis=1) > 5][::2].round())


@pytest.mark.parametrize(
    ("names", "unit"),
    [
        (["WT1_FPKM", "fpkm.KO1"], "FPKM"),
        (["GSE1_rpkms.txt"], "RPKM"),
        (["TPM1_KO", "TPM1_WT"], None),
        (["CPM_1", "vehicle_1"], None),
        (["salmon_lengthScaledTPM.csv"], None),
        (["counts_for_tpm.csv"], None),
    ],
)
def test_units_in_names(names, unit):
    assert unit_in(names) == unit


@pytest.mark.parametrize(("file", "header"), [("rpkm.csv", "{}"), ("table.csv", "{}_RPKM")])
def test_a_name_that_says_rpkm_is_believed_where_the_totals_fit(file, header, tmp_path):
    sheet = pd.DataFrame(index=["a1", "b1"])

    def read(reads):
        table = pd.DataFrame(tumours(2, reads, 1)[0], columns=map(header.format, sheet.index)).rename(
            index="g{}".format
        )
        table.to_csv(tmp_path / file)
        return check_counts(wp.io.read_counts(tmp_path / file, sheet).counts, sheet)

    assert read(2e7).are_counts
    with pytest.raises(WellpoweredError, match="says RPKM"):
        read(6e5)
