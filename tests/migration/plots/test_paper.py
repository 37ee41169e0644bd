"""The figure and the sentence."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import wellpowered as wp
from verification._plates import dosed
from wellpowered.core.checks import quiet
from wellpowered.migration.posterior.wording import p_text

SPEED = "Speed (µm/min)"


@pytest.fixture(scope="module")
def table():
    data = wp.migration.simulate(plates=3, wells=1, cells=40, effects=[-0.5], sigma_bio=0.03, rng=2).data
    names = data["compound"].map({"control": "Control", "C1": "Drug $5_$"})
    return pd.DataFrame({"Replicate": data["plate"], "Treatment": names, SPEED: data["v"]})


def test_the_superplot_has_the_cells_the_repeats_and_the_estimate(table):
    fit = wp.migration.fit(table, "Control", rng=1)
    figure = wp.migration.plots.superplot(fit)
    ax, means = figure.axes[0], table.groupby(["Replicate", "Treatment"])[SPEED].mean().unstack()
    assert (figure.get_figwidth(), ax.get_ylabel()) == (3.5, SPEED)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["Control", "Drug $5_$"]
    drawn = np.concatenate([cloud.get_offsets()[:, 1] for cloud in ax.collections[:2]])
    np.testing.assert_allclose(np.sort(drawn), np.sort(table[SPEED]))
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines if line.get_marker() in "os^"], means)
    control, interval = stats.gmean(means["Control"]), ax.collections[-1].get_segments()[1][:, 1]
    np.testing.assert_allclose(interval / control, fit.effects[["fold_lower", "fold_upper"]].iloc[0], rtol=0.01)


def test_the_sentence_has_the_paired_t_test_and_opens_the_report(table):
    fit = wp.migration.fit(table, "Control", rng=1)
    logs = np.log(table.groupby(["Treatment", "Replicate"])[SPEED].mean().unstack().to_numpy())
    test, ratio = stats.ttest_rel(logs[1], logs[0]), np.exp((logs[1] - logs[0]).mean())
    lower, upper = np.exp(test.confidence_interval())
    pvalue = fit.effects["pvalue"].item()
    assert pvalue == pytest.approx(test.pvalue, rel=0.05)  # The model also corrects the bias of a log mean.
    text = wp.migration.sentence(fit)
    assert text == (
        f"Speed was {1 - ratio:.0%} lower with Drug $5_$ than with Control (ratio {ratio:.2f}, 95% CI {lower:.2f} to"
        f" {upper:.2f}; P = {pvalue:.2g}; n = 3 independent repeats, 240 cells)."
    )
    page = wp.report.migration(fit).html()
    assert page.index('alt="superplot"') < page.index(text) < page.index("<h2>Checks")


@pytest.mark.parametrize(
    ("header", "second", "names"),
    [
        ("dose", "C2", ["C1", "C2"]),
        ("dose", "C1", ["C1 (dose 1)", "C1 (dose 10)"]),
        ("Dose (µM)", "C2", ["C1 1 µM", "C2 10 µM"]),
    ],
)
def test_the_sentence_names_a_dose_as_a_reader_would(header, second, names):
    cells = wp.migration.simulate(plates=3, wells=1, effects=[-0.5, -1], rng=1).data
    cells.loc[cells["compound"] == "C2", ["compound", "dose"]] = second, "10"
    text = wp.migration.sentence(wp.migration.fit(cells.rename(columns={"dose": header}), rng=1))
    assert all(f" lower with {name} than with control (" in text for name in names)


def test_one_experiment_makes_no_claim(table):
    with quiet():
        report = wp.report.migration(wp.migration.fit(table.drop(columns="Replicate"), "Control", rng=1))
    picture, (text,) = report.opening
    assert "no claim" in text
    assert not picture.figure.axes[0].texts
    assert [section.title for section in report.sections] == ["The data", "Model checks"]


@pytest.mark.parametrize(
    ("family", "name"), [("normal", "difference of differences"), ("beta", "ratio of odds ratios")]
)
def test_factorial_doses_and_further_measures_are_reported(family, name, fit):
    rng, doses = np.random.default_rng(1), (0.03, 0.3, 3)
    lines = [
        dosed(rng, doses=doses, top=top, family=family, plates=8).assign(line=line)
        for line, top in (("WT", 0.3), ("KO", 1))
    ]
    control = {"line": "WT", "compound": "DMSO"}
    with quiet():
        result = wp.migration.fit(
            pd.concat(lines, ignore_index=True), control, treatment=list(control), family=family, rng=1
        )
    report = wp.report.migration(result, others={"report-2.html": fit})
    assert {"Factors and interactions", "Dose response"} <= {section.title for section in report.sections}
    (_, words), further = report.opening, report.sections[-2].parts
    assert f"differed between KO and WT ({name} " in words[0]
    assert further[-1].target == "report-2.html"


def test_the_drawn_curve_is_half_way_at_its_ec50():
    fit = wp.migration.fit(dosed(np.random.default_rng(1)), "DMSO", rng=1)
    row = wp.migration.dose_response(fit).iloc[0]
    doses, ratios = wp.migration.plots.dose_response(fit).axes[0].lines[1].get_data()
    assert np.interp(row["ec50"], doses, ratios) == pytest.approx((1 + row["fold_change"]) / 2, rel=1e-3)
    assert "The EC50 of drug was" in wp.migration.sentence(fit)


def test_a_p_value_is_not_rounded_across_the_level():
    assert [p_text(each) for each in (0.04988, 0.0502, 1e-9)] == ["P = 0.04988", "P = 0.05", "P < 0.0001"]


def test_the_sentence_counts_the_cells_of_its_own_repeats():
    data = wp.migration.simulate(plates=5, wells=1, cells=40, effects=[-0.5, 0.5], rng=2).data
    fit = wp.migration.fit(data[(data["compound"] != "C2") | (data["plate"] < "P4")], rng=1)
    first, second = wp.migration.sentence(fit).split(". Speed")
    assert "n = 5 independent repeats, 400 cells" in first and "n = 3 independent repeats, 240 cells" in second
