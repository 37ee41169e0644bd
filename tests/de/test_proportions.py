import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import special, stats

import wellpowered as wp

SHEET = pd.DataFrame({"condition": list("ab") * 6, "donor": np.repeat(list("uvwxyz"), 2)}, [f"s{i}" for i in range(12)])
USUAL = pd.Series([40, 20, 15, 10, 8, 4, 2, 1], ["T", "B", "NK", "mono", "DC", "plasma", "mast", "stem"])


def study(seed=0, donors=0.0, cells=3000, **folds):
    """Counts of types by samples, with these fold changes in number under condition b."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, np.linspace(0.08, 0.25, 8)[:, None], (8, 12)) + rng.normal(0, donors, (8, 6)).repeat(
        2, axis=1
    )
    changes = np.outer(np.log([folds.get(name, 1) for name in USUAL.index]), SHEET["condition"] == "b")
    shares = special.softmax(np.log(USUAL.to_numpy())[:, None] + noise + changes, axis=0)
    return pd.DataFrame(rng.multinomial(cells, shares.T).T, USUAL.index, SHEET.index)


def test_a_planted_change_is_found():
    counts = study(mast=3)
    table = wp.de.proportions(counts, SHEET, "~ condition", ("condition", "b", "a"))
    assert table.index[table["padj"] < 0.01].tolist() == ["mast"]
    assert table.loc["mast", "share"] == pytest.approx(counts.loc["mast"][1::2].mean() / 3000)
    assert (table["follows"] == "").all()


def test_intervals_cover_the_true_change_in_odds():
    rows = pd.DataFrame([wp.de.proportions(study(seed, DC=2), SHEET).loc["DC"] for seed in range(60)])
    assert rows["log2FoldChange"].mean() == pytest.approx(1, abs=0.05)
    assert ((rows["lower"] < 1) & (rows["upper"] > 1)).mean() > 0.88


def test_it_agrees_with_limma_on_the_logits(fixture):
    reference = fixture("proportions")
    table = wp.de.proportions(reference[SHEET.index], SHEET, "~ donor + condition")
    np.testing.assert_allclose(table["log2FoldChange"] * np.log(2), reference["effect"], rtol=1e-6)
    np.testing.assert_allclose(table["pvalue"], reference["pvalue"], rtol=1e-4)


def test_every_form_of_input_gives_one_answer():
    counts = study(cells=400, B=2)
    pairs = counts.stack()
    cells = pairs.index.repeat(pairs).to_frame(index=False, name=["type", "sample"]).join(SHEET, on="sample")
    data = AnnData(np.random.default_rng(0).poisson(2, (len(cells), 3)), cells.rename(index=str))
    expected = wp.de.proportions(counts, SHEET)["pvalue"].sort_index()
    for table in (
        wp.de.proportions(data, sample="sample", groupby="type"),
        wp.de.proportions(AnnData(obs=data.obs[["type", "sample"]]), SHEET[::-1], sample="sample", groupby="type"),
        wp.de.proportions(cells, sample="sample", groupby="type"),
        wp.de.proportions(wp.de.pseudobulk(data, "sample", "type")),
        wp.de.proportions(counts.T[::-1].assign(Total=400), SHEET),
        wp.de.proportions(counts.rename_axis("cell_type").reset_index(), SHEET.rename_axis("sample").reset_index()),
        wp.de.proportions(counts / 400, SHEET, cells=400),
        wp.de.proportions(counts / 4, SHEET, cells=counts.sum()),
    ):
        np.testing.assert_allclose(table["pvalue"].sort_index(), expected)


def test_a_change_that_forces_the_others_is_named():
    with pytest.warns(UserWarning, match="a change in 'T' moves all others"):
        table = wp.de.proportions(study(T=4, stem=0.15), SHEET)
    assert (table["padj"] < 0.05).all()
    assert table["follows"].tolist() == ["", *["T"] * 6, ""]


@pytest.mark.parametrize("design", ["~ donor + condition", "~ condition + (1|donor)"])
def test_pvalues_are_uniform_with_donors(design):
    pvalues = [wp.de.proportions(study(seed, 0.5), SHEET, design, alpha=1e-9)["pvalue"]["mono"] for seed in range(60)]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_a_type_too_rare_to_see_does_not_follow_the_number_of_cells():
    counts = study(cells=np.tile([500, 8000], 6))
    counts.loc["rare"], counts.loc["absent"] = [0, 1] + [0] * 10, 0
    table = wp.de.proportions(counts, SHEET)
    assert table.loc["rare", "pvalue"] > 0.05
    assert table.loc["absent", "status"] == "no cells"
    assert np.isnan(table.loc["absent", "pvalue"])


def test_a_reduced_design_gives_f():
    joint, single = (wp.de.proportions(study(), SHEET, reduced=each) for each in ("~ 1", None))
    np.testing.assert_allclose(joint["stat"], single["stat"] ** 2)


@pytest.mark.parametrize("reduced", [None, "~ 1"])
def test_a_small_group_of_skewed_shares_keeps_the_level(reduced):
    rng, names = np.random.default_rng(0), [f"s{number}" for number in range(20)]
    sheet = pd.DataFrame({"condition": np.repeat(["a", "b"], [17, 3])}, names)
    shares = (pd.DataFrame(rng.dirichlet(np.ones(200), 20).T, columns=names).rename("t{}".format) for _ in range(40))
    pvalues = pd.concat(wp.de.proportions(each, sheet, reduced=reduced)["pvalue"] for each in shares)
    assert 0.02 < (pvalues < 0.05).mean() < 0.055
    assert (pvalues < 0.002).mean() < 0.003


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda counts: counts.mask(counts == counts.loc["T", "s3"]), "'T' in 's3' is missing"),
        (lambda counts: -counts, "Give numbers"),
        (lambda counts: counts[:1], "two cell types"),
        (lambda counts: counts.drop(columns="s3"), "s3"),
        (lambda counts: counts.rename(index={"B": "T"}), "twice"),
        (lambda counts: counts * 0 + 100, "same shares"),
    ],
)
def test_bad_tables_are_refused(change, message):
    with pytest.raises(wp.WellpoweredError, match=message):
        wp.de.proportions(change(study()), SHEET)


def test_the_plot_shows_each_sample_of_the_clearest_types():
    counts = study(mast=3)
    figure = wp.de.plots.proportions(wp.de.proportions(counts, SHEET, "~ donor + condition"), most=3)
    assert len(figure.axes) == 3
    assert figure.axes[0].get_title().startswith("mast")
    np.testing.assert_allclose(figure.axes[0].collections[0].get_offsets()[:, 1], counts.loc["mast"] / 3000)


def test_a_column_that_varies_within_samples_is_explained():
    cells = pd.DataFrame({"donor": list("aabbccdd"), "visit": list("xy") * 4, "type": list("TTTBBBBT")})
    with pytest.raises(wp.WellpoweredError, match="name both columns"):
        wp.de.proportions(cells, design="~ visit", sample="donor", groupby="type")


def test_two_pairs_do_not_borrow_more_than_they_can_judge():
    sheet = SHEET[:4]
    row = wp.de.proportions(study()[sheet.index], sheet, "~ donor + condition").iloc[0]
    assert row["pvalue"] >= 2 * stats.t.sf(abs(row["stat"]), 2.5) * (1 - 1e-9)


def test_a_group_of_one_is_no_surer_than_an_outlier_is_rare():
    counts, sheet = study(DC=30), SHEET.loc[["s0", "s2", "s4", "s6", "s8", "s1"]]
    assert wp.de.proportions(counts[sheet.index], sheet).at["DC", "pvalue"] == 0.003
    assert wp.de.proportions(counts, SHEET).at["DC", "pvalue"] < 1e-6
