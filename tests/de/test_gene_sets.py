import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

import wellpowered as wp
from wellpowered.de.engines import summaries
from wellpowered.de.sets.scores import beyond_best_split
from wellpowered.de.sets.variances import SetPrior, directions

IDS = np.array([f"ENSG{index:011d}" for index in range(1200)])
SETS = {f"set{index}": IDS[30 * index : 30 * index + 30].tolist() for index in range(40)}
SHEET = pd.DataFrame(
    {"group": list("ab") * 6, "donor": np.repeat(list("uvwxyz"), 2), "site": np.repeat(list("pqr"), 4)},
    [f"s{index}" for index in range(12)],
)
ANNOTATION = pd.DataFrame(
    {"ensembl": IDS, "symbol": [f"SYM{i}" for i in range(1200)], "entrez": np.arange(1200) + 5000.0}
)


def study(seed=0, change=0.0, donors=0.0):
    """The genes of a set move together from sample to sample. In group b, set0 goes up and set1 down."""
    rng = np.random.default_rng(seed)
    shared = rng.normal(0, 0.15, (40, 12)) + rng.normal(0, donors, (40, 6)).repeat(2, axis=1)
    shared[:2] += np.outer([change, -change], SHEET["group"] == "b")
    logs = rng.uniform(5, 10, (1200, 1)) + shared.repeat(30, axis=0) + rng.normal(0, 0.2, (1200, 12))
    return pd.DataFrame(rng.poisson(2**logs), [f"{each}.4" for each in IDS], SHEET.index)


@pytest.fixture(scope="module")
def fit():
    return wp.de.fit(study(change=1.0), SHEET, "~ group")


def test_planted_sets_are_found_with_their_size_and_direction(fit):
    table = wp.de.gene_sets(fit, SETS, ("group", "b", "a"))
    assert table.index[table["padj"] < 0.01].tolist() == ["set0", "set1"]
    assert table["direction"][:2].tolist() == ["up", "down"]
    assert table["log2FoldChange"][:2].to_numpy() == pytest.approx([1, -1], abs=0.25)
    assert table.loc["set1", ["size", "matched", "genes", "up"]].tolist() == [30, 30, 30, 0]
    pvalues = wp.de.test(fit, "group")["pvalue"][30:60]
    assert table.loc["set1", "down"] == (pvalues < 0.05).sum()
    assert table.loc["set1", "leading"] == ", ".join(pvalues.nsmallest(10).index)


@pytest.mark.parametrize("design", ["~ group", "~ donor + group", "~ group + (1|donor)"])
def test_correlated_genes_give_uniform_pvalues(design):
    fits = (wp.de.fit(study(seed, donors=0.2 * ("donor" in design)), SHEET, design) for seed in range(10))
    pvalues = np.concatenate([wp.de.gene_sets(each, SETS, "group")["pvalue"] for each in fits])
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01
    assert (pvalues < 0.05).mean() < 0.08


def test_a_random_term_takes_out_the_donors():
    counts = study(change=0.6, donors=1.0)
    plain, paired = (
        wp.de.gene_sets(wp.de.fit(counts, SHEET, d), SETS, "group") for d in ("~ group", "~ group + (1|donor)")
    )
    assert (4 * paired["lfcSE"][:2] < plain["lfcSE"][:2]).all()


def test_hidden_factors_are_allowed_for():
    loadings = np.random.default_rng(5).normal(0, 1, 40).repeat(30)
    loadings[: 2 * 30] = 1
    counts = (study(change=0.6) * 2 ** np.outer(loadings, np.linspace(-1, 1, 6).repeat(2))).round()
    plain, hidden = (wp.de.gene_sets(wp.de.fit(counts, SHEET, "~ group", hidden=each), SETS) for each in (None, 1))
    assert (hidden["pvalue"][:2] < 0.001).all()
    assert (plain["pvalue"][:2] > 0.05).all()


@pytest.mark.parametrize(("given", "kept"), [(40, 40), (9, 1)])
def test_order_does_not_matter_nor_do_a_few_other_sets(fit, given, kept):
    names = list(SETS)[:given]
    whole = wp.de.gene_sets(fit, {name: SETS[name] for name in names}, "group")
    turned = wp.de.fit(study(change=1.0).iloc[::-1, ::-1], SHEET, "~ group")
    other = wp.de.gene_sets(turned, {name: SETS[name] * 2 for name in names[::-1][:kept]}, ("group", "a", "b"))
    np.testing.assert_allclose(other["stat"], -whole.loc[other.index, "stat"], rtol=1e-3, atol=1e-3)


def test_copies_of_a_set_add_no_evidence(fit):
    copies, alone = (wp.de.gene_sets(fit, dict.fromkeys(range(count), SETS["set5"]), "group") for count in (30, 1))
    np.testing.assert_allclose(copies["pvalue"], alone["pvalue"].item())


def test_directions_count_the_independent_rows():
    assert directions(np.repeat(np.diag([1.0, -2, 30, 0])[:3], 5, axis=0)) == pytest.approx(3)


@pytest.mark.parametrize("subjects", [None, np.tile(np.arange(3), 2)])
def test_with_three_a_group_other_sets_add_power_and_keep_the_level(subjects):
    rng, side = np.random.default_rng(2), np.repeat([0, 1], 3)
    sizes = np.exp(rng.uniform(1, 6, 6000))
    spreads = np.sqrt(sizes**-0.5 * 6 / rng.chisquare(6, 6000))[:, None]
    scores = spreads * (rng.normal(size=(6000, 6)) + np.outer(4 * (np.arange(6000) < 1000), side))
    question = summaries.Hypothesis(np.column_stack([np.ones(6), side]), np.array([0.0, 1]), subjects=subjects)
    prior = SetPrior(scores, question, 1 / sizes, sizes)
    own, pooled = (summaries.test_rows(scores, question, moderated=each) for each in (False, prior))
    assert (pooled.pvalue[:1000] < 0.005).mean() > 1.2 * (own.pvalue[:1000] < 0.005).mean()
    assert (pooled.pvalue[1000:] < 0.05).mean() < 0.057
    assert (pooled.pvalue[1000:] < 0.005).mean() < 0.007


def test_a_reduced_design_tests_all_that_it_lacks(fit):
    joint, single = (wp.de.gene_sets(fit, SETS, reduced=each) for each in ("~ 1", None))
    np.testing.assert_allclose(joint["stat"], single["stat"] ** 2, rtol=1e-6)
    counts = study()
    counts.iloc[:30, 4:8] *= 2  # The middle site, which the last coefficient does not show.
    table = wp.de.gene_sets(wp.de.fit(counts, SHEET, "~ group + site"), SETS, reduced="~ group")
    assert table.index[table["padj"] < 0.01].tolist() == ["set0"]


@pytest.mark.parametrize("spell", ["SYM{}".format, "Sym{}".format, lambda index: 5000 + index])
def test_names_match_through_the_annotation(fit, spell):
    sets = {"set0": [*map(spell, range(30)), "absent"], "lone": [spell(40)], "none": ["absent"]}
    table, by_id = wp.de.gene_sets(fit, sets, annotation=ANNOTATION), wp.de.gene_sets(fit, {"set0": SETS["set0"]})
    assert table.loc["set0", "pvalue"] == pytest.approx(by_id.loc["set0", "pvalue"])
    assert table[["size", "matched"]].to_numpy().tolist() == [[31, 30], [1, 1], [1, 0]]
    assert table["status"].tolist() == ["ok", "too few genes", "no gene matched"]
    assert table.loc["set0", "leading"].startswith("SYM")
    assert "31 of the 32 genes" in wp.checks(table).set_index("name").loc["matched", "message"]


def test_a_fit_with_symbols_needs_no_annotation():
    from anndata import AnnData

    counts = study(change=1.0)
    data = AnnData(sparse.csr_matrix(counts.T), SHEET, ANNOTATION[["symbol"]].set_axis(counts.index))
    table = wp.de.gene_sets(wp.de.fit(data, design="~ group"), {"first": ANNOTATION["symbol"][:30]})
    assert table.loc["first", ["genes", "direction"]].tolist() == [30, "up"]


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ({"a": ["TP53", "FOS"]}, "Give an annotation"),
        ({}, "empty"),
        ("a.gmt", "read_gene_sets"),
        ({"a": IDS[:1]}, "min_genes"),
        ({"a": []}, "No gene"),
    ],
)
def test_unusable_sets_are_refused(fit, sets, message):
    with pytest.raises(wp.WellpoweredError, match=message):
        wp.de.gene_sets(fit, sets)


def test_few_matches_are_a_warning(fit):
    with pytest.warns(UserWarning, match="for this species"):
        wp.de.gene_sets(fit, {"a": [*IDS[:2], "x", "y", "z"]})


def test_the_variance_of_a_gene_ignores_labels_and_most_of_a_change():
    rng = np.random.default_rng(0)
    errors, sides = rng.normal(size=(500, 8)), np.repeat([-1, 1], 4) / np.sqrt(8)
    np.testing.assert_allclose(beyond_best_split(rng.permuted(errors, axis=1), sides), beyond_best_split(errors, sides))
    assert beyond_best_split(3 * sides[None], sides) == pytest.approx(0.05 * 9)


def test_rows_get_the_tests_of_the_textbook():
    values, side = np.random.default_rng(1).normal(size=(20, 12)), np.tile([0, 1], 6)
    question = summaries.Hypothesis(np.column_stack([np.ones(12), side]), np.array([0.0, 1]))
    first, second = values[:, 1::2], values[:, ::2]
    np.testing.assert_allclose(
        summaries.test_rows(values, question).pvalue, stats.ttest_ind(first, second, axis=1).pvalue
    )
    paired = summaries.test_rows(
        values + 5 * np.arange(6).repeat(2), question._replace(subjects=np.arange(6).repeat(2))
    )
    np.testing.assert_allclose(paired.pvalue, stats.ttest_rel(first, second, axis=1).pvalue, rtol=1e-4)


def test_the_barcode_has_a_bar_for_each_gene(fit):
    sets = {"$a_$": [f"SYM{index}" for index in range(30)]}
    figure = wp.de.plots.barcode(wp.de.test(fit), sets, "$a_$", annotation=ANNOTATION)
    places = [bar[0, 0] for bar in figure.axes[0].collections[0].get_segments()]
    assert len(places) == 30
    assert min(places) > 0.95


def test_sets_of_weak_genes_are_level_though_one_group_is_far_shallower():
    sheet, depths = pd.DataFrame({"group": [*"ab"] * 20}).rename(index="s{}".format), np.resize([1, 0.2], 40)
    rng = np.random.default_rng(1)
    counts = pd.DataFrame(rng.poisson(rng.lognormal(-1.5, 1, (1200, 1)) * depths), IDS, sheet.index)
    table = wp.de.gene_sets(wp.de.fit(counts, sheet, "~ group", size_factors=depths), SETS)
    assert abs(table["stat"].mean()) < 0.4
