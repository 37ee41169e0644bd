"""Count tables and sheets that once gave a wrong answer: each case as reported, then other inputs of its kind."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from wellpowered import WellpoweredError
from wellpowered.data.counts import check_counts

CASES = Path(__file__).parent
NAMES = ["a1", "a2", "a3", "b1", "b2", "b3"]
SHEET = pd.DataFrame({"group": list("aaabbb")}, pd.Index(NAMES, name="sample"))


@pytest.fixture
def counts():
    rng = np.random.default_rng(15)
    means = rng.lognormal(4, 2, (1500, 1)) * [1, 1.6, 0.7, 1.2, 0.8, 1.4]
    genes = pd.Index([f"ENSG{number:011}" for number in range(1500)], name="gene")
    return pd.DataFrame(rng.negative_binomial(8, 8 / (8 + means)), genes, NAMES)


@pytest.fixture
def both_ways(tmp_path):
    """What the intake makes of a table: given in Python, and from its file as the commands read it."""

    def take(table, sheet=None, **options):
        table.to_csv(tmp_path / "table.csv", **options)
        read = wp.io.read_counts(tmp_path / "table.csv", sheet)
        direct, from_file = check_counts(table, sheet), check_counts(read.with_gene_names(read.counts), sheet)
        np.testing.assert_allclose(direct.values, from_file.values)
        assert (list(direct.genes), list(direct.samples)) == (list(from_file.genes), list(from_file.samples))
        assert direct.symbols is from_file.symbols is None or list(direct.symbols) == list(from_file.symbols)
        return direct

    return take


@pytest.fixture
def de_fit(cli, tmp_path):
    def run(case, *words, table="counts.csv", status=0):
        files = (CASES / case / table, "--samples", CASES / case / "samples.csv")
        printed = cli("de", "fit", *files, "--design", "~ condition", *words, "--out", tmp_path / "out", status=status)
        return " ".join(printed.split()) if status else pd.read_csv(tmp_path / "out/results.csv", index_col=0)

    return run


def read_case(case, **options):
    return wp.io.read_counts(CASES / case / "counts.csv", wp.io.read_samples(CASES / case / "samples.csv"), **options)


def test_numbered_sample_column_swaps_groups(de_fit):
    results = de_fit("numbered-sample-column-swaps-groups", "--contrast", "condition", "drug", "ctl")
    assert results["log2FoldChange"].iloc[0] == pytest.approx(1.99, abs=0.1)
    assert (results["log2FoldChange"].iloc[:30] > 0).all()


def test_an_exact_column_beats_loose_names(counts, both_ways):
    table = counts.rename(columns="run {}".format)
    taken = both_ways(table, SHEET.assign(file=table.columns[::-1]))
    assert list(taken.samples) == NAMES[::-1]


@pytest.mark.parametrize("form", ["{}", "/data/{}.bam"], ids=["exact", "loose"])
def test_two_pairings_that_differ_are_refused_until_one_is_deleted(form, counts, tmp_path):
    table, sheet = counts.rename(columns=form.format), SHEET.assign(library=NAMES[::-1])
    table.to_csv(tmp_path / "table.csv")
    for take in (lambda: check_counts(table, sheet), lambda: wp.io.read_counts(tmp_path / "table.csv", sheet)):
        with pytest.raises(WellpoweredError, match=r"two ways.*'a1' of column 'sample'.*'b3' of column 'library'"):
            take()
    assert list(check_counts(table, sheet.drop(columns="library")).sheet["group"]) == list("aaabbb")
    assert list(check_counts(table, sheet.set_index("library")).sheet["group"]) == list("bbbaaa")


def test_a_slip_in_one_name_does_not_hand_over_to_another_column(counts):
    for header in ("next", "paired_with"):
        with pytest.raises(WellpoweredError, match=r"two ways|'a_one'"):
            check_counts(counts, SHEET.assign(**{header: NAMES[::-1]}).rename(index={"a1": "a_one"}))


def test_partners_and_run_order_are_no_second_pairing(counts):
    assert list(check_counts(counts, SHEET.assign(paired_with=NAMES[::-1])).samples) == NAMES
    sheet = SHEET.set_axis(list("123456")).assign(order=[3, 1, 2, 6, 5, 4])
    assert list(check_counts(counts.set_axis(sheet.index, axis=1), sheet).sheet["group"]) == list("aaabbb")


def test_names_that_r_made_alike():
    with pytest.raises(WellpoweredError, match=r"'Dox-1' matches more than one.*'Dox.1', 'Dox.1.1'"):
        read_case("names-that-r-made-alike")
    read = wp.io.read_counts(CASES / "names-that-r-made-alike/counts.csv", ["Dox.1.1", "Dox.2.1", "Dox.3.1"])
    assert read.counts.iloc[0].tolist() == [369, 187, 276]


def test_names_that_r_made_alike_in_python(counts):
    table = counts.set_axis(["X4.OHT.", "X4.OHT..1", "c", "c.1", "d.1", "d.1.1"], axis=1)
    with pytest.raises(WellpoweredError, match="more than one"):
        check_counts(table, pd.DataFrame(index=["4-OHT-", "c"]))
    assert list(check_counts(table, pd.DataFrame(index=["c", "d-1", "d-1-1"])).values[0]) == list(
        table.iloc[0, [2, 4, 5]]
    )


def test_gene_ids_dropped_for_symbols(de_fit):
    results = de_fit("gene-ids-dropped-for-symbols")
    assert list(results.index) == [f"ENSXXXG{number:011}" for number in range(200)]
    assert list(results["gene_name"][:3]) == ["Abc1", "Abc1", "1-Mar"]


@pytest.mark.parametrize(
    "layout",
    [["symbol", "accession"], ["gene", "ensembl_gene_id"], ["Name", "Description"], ["Associated", "Locus tag"]],
    ids=str,
)
def test_ids_are_kept_and_symbols_go_beside_them(layout, counts, both_ways):
    symbols = ["Y_RNA", "Y_RNA", "", *(f"Abc{number}" for number in range(3, len(counts)))]
    about = zip(layout, (counts.index, symbols) if layout[0] == "Name" else (symbols, counts.index), strict=True)
    table = pd.concat([pd.DataFrame(dict(about)), counts.reset_index(drop=True)], axis=1).assign(kind="coding")
    taken = both_ways(table, SHEET, index=False)
    assert (list(taken.genes), list(taken.symbols)) == (list(counts.index), symbols)


def test_entrez_numbers_are_ids(counts, both_ways):
    table = counts.reset_index(drop=True)
    table.insert(0, "Symbol", [f"Abc{number // 2}" for number in range(len(counts))])
    table.insert(1, "EntrezID", [str(7 * number) for number in range(len(counts))])
    assert list(both_ways(table, SHEET, index=False).genes[:3]) == ["0", "7", "14"]
    assert list(check_counts(table.astype({"EntrezID": int}), SHEET).genes[:3]) == [0, 7, 14]


def test_row_numbers_left_by_a_filter_are_no_ids(counts, both_ways):
    table = counts.rename_axis("gene_id").reset_index()[5::2]
    assert list(both_ways(table.loc[list(table.index)], SHEET).genes) == list(counts.index[5::2])


def test_rpkm_taken_as_counts(de_fit):
    assert "look normalised" in de_fit("rpkm-taken-as-counts", table="rpkm.csv", status=2)
    assert len(de_fit("rpkm-taken-as-counts")) == 1000


def test_rounded_cpm(de_fit):
    assert "adds up to a million" in de_fit("rounded-cpm", status=2)


def per_million(table):
    return table / table.sum() * 1e6


@pytest.mark.parametrize(
    "normalise",
    [
        lambda counts, kilobases: per_million(counts) / kilobases,
        lambda counts, kilobases: (counts / counts.sum() * 3e4 / kilobases).round(2),
        lambda counts, kilobases: per_million(counts / kilobases).round(),
        lambda counts, kilobases: per_million(counts / kilobases)[::2],
        lambda counts, kilobases: per_million(counts).astype(int),
        lambda counts, kilobases: (counts / [1, 1.6, 0.7, 1.2, 0.8, 1.4] * 1.1)[counts.min(axis=1) > 20],
    ],
    ids=["RPKM", "deep RPKM", "rounded TPM", "some TPM", "truncated CPM", "size factors"],
)
def test_normalised_values_are_refused(normalise, counts):
    table = normalise(counts, np.random.default_rng(1).lognormal(0.7, 0.7, (len(counts), 1)))
    with pytest.raises(WellpoweredError, match="look normalised"):
        check_counts(table, SHEET)
    with pytest.raises(WellpoweredError, match=r"not raw counts.*log2\(value \+ 1\)|look normalised"):
        check_counts(table, SHEET, scale="auto")
    assert not check_counts(np.log2(table + 1), SHEET, scale="auto").are_counts


def test_counts_drawn_down_to_a_million_are_counts(counts):
    rng, deep = np.random.default_rng(1), (counts * 20).to_numpy()
    exactly = np.column_stack([rng.multivariate_hypergeometric(each, 10**6) for each in deep.T])
    assert check_counts(exactly).are_counts and check_counts(rng.binomial(deep, 1e6 / deep.sum(axis=0))).are_counts


@pytest.mark.parametrize("depths", [[1, 1e-4], [1, 1, 1e-3], [1, 0.3], [1, 0.1, 0.01, 0.01], [1] * 6], ids=str)
def test_poisson_counts_of_any_depths_are_counts(depths):
    rng = np.random.default_rng(1)
    assert check_counts(rng.poisson(rng.lognormal(1, 2, (3000, 1)) * depths)).are_counts


def test_a_feature_called_mean_is_kept_unless_it_is_the_mean(counts):
    assert len(check_counts(counts[:30].rename(index={counts.index[3]: "mean"})).genes) == 30
    assert len(check_counts(pd.concat([counts[:30], counts[:30].agg(["mean"]).round()])).genes) == 30


def test_total_row_first(de_fit):
    assert list(de_fit("total-row-first").index) == [f"g{number}" for number in range(300)]
    assert "Left out the summary rows 'Total'." in read_case("total-row-first").notes


@pytest.mark.parametrize("name", ["Library size", "alle Gene", "", "__no_feature", "Mean"])
@pytest.mark.parametrize("place", [0, 700, 1500])
def test_totals_anywhere(name, place, counts, both_ways):
    row = {"Mean": counts.mean(), "Library size": counts.sum() * 2}.get(name, counts.sum())
    taken = both_ways(pd.concat([counts[:place], row.to_frame(name).T, counts[place:]]), SHEET)
    np.testing.assert_array_equal(taken.values, counts)


def test_a_gene_with_most_of_the_reads_is_no_total(counts):
    counts.iloc[0] = (counts.sum() * [1, 1.1, 0.9, 1, 3, 1]).astype(int)
    assert len(check_counts(counts).genes) == len(counts)


def test_annotation_taken_as_a_sample(cli, tmp_path):
    printed = cli("counts", "check", CASES / "annotation-taken-as-a-sample/counts.csv", "--out", tmp_path)
    assert "Read 'exon_count' as annotation" in printed
    assert wp.io.read_counts(CASES / "annotation-taken-as-a-sample/counts.csv").counts.shape == (300, 6)


@pytest.mark.parametrize(
    "column",
    [
        lambda counts, rng: (1000 * (counts["a1"] + 1) ** 0.15 * rng.lognormal(0, 0.6, len(counts))).astype(int),
        lambda counts, rng: np.sort(rng.integers(1, 10**8, len(counts))),
        lambda counts, rng: rng.random(len(counts)),
        lambda counts, rng: rng.integers(0, 2, len(counts)),
        lambda counts, rng: 9606,
        lambda counts, rng: counts.sum(axis=1),
        lambda counts, rng: counts["a1"] / 17.3,
        lambda counts, rng: counts.mean(axis=1).round(),
        lambda counts, rng: counts.max(axis=1),
        lambda counts, rng: (counts > 0).sum(axis=1),
    ],
    ids=["length", "position", "p-value", "flag", "constant", "sum", "FPKM", "mean", "largest", "detected"],
)
def test_annotation_is_known_by_its_contents(column, counts, both_ways):
    taken = both_ways(counts.assign(extra=column(counts, np.random.default_rng(1))))
    assert list(taken.samples) == NAMES and "'extra' as annotation" in taken.notes[0]


def test_odd_samples_are_no_annotation(counts, both_ways):
    rng = np.random.default_rng(1)
    failed = rng.binomial(counts["a1"], 1e-4)
    other_tissue = rng.poisson(counts["a1"] * rng.lognormal(0, 2, len(counts)))
    table = counts.rename(columns={"a2": "GC", "a3": "End"}).assign(failed=failed, liver=other_tissue)
    assert list(both_ways(table).samples) == list(table)


def test_copied_replicates(de_fit):
    assert "'c1' and 'c2'; 'c2' and 'c3'; 't1' and 't2'" in de_fit("copied-replicates", status=2)


def test_a_copy_that_was_touched_is_refused_until_it_is_taken_out(counts):
    counts["b3"] = counts["a2"] + (np.arange(len(counts)) % 100 == 0)
    with pytest.raises(WellpoweredError, match=r"identical.*'a2' and 'b3'\."):
        check_counts(counts.T, SHEET)
    assert list(check_counts(counts, SHEET[:5]).samples) == NAMES[:5]


@pytest.mark.parametrize("factor", [0.05, 0.5, 0.97, 1.1, 2, 7.3])
@pytest.mark.parametrize("rounding", [np.rint, np.floor, np.asarray])
def test_a_copy_times_a_factor_is_refused(counts, factor, rounding):
    counts["b3"] = rounding(counts["a2"] * factor)
    with pytest.raises(WellpoweredError, match=r"multiples of each other.*: 'a2' and 'b3'\."):
        check_counts(counts, SHEET)


@pytest.mark.parametrize("depth", [0.01, 1, 1000])
def test_technical_replicates_are_no_copies(counts, depth):
    lanes = np.random.default_rng(1).poisson(counts[["a1"]] * depth, (len(counts), 40))
    assert check_counts(lanes).values.shape == lanes.shape


def test_logs_of_intensities_are_no_multiples():
    rng = np.random.default_rng(1)
    logs = rng.normal(26, 2, (500, 1)) + rng.normal(0, 0.1, (500, 6))
    assert not check_counts(logs, scale="auto").are_counts


def test_na_for_zero_after_merge(de_fit):
    assert "--na-as-zero" in de_fit("na-for-zero-after-merge", status=2)
    known = pd.read_csv(CASES / "na-for-zero-after-merge/counts.csv", index_col=0)
    assert list(de_fit("na-for-zero-after-merge", "--na-as-zero").index) == list(known.index)
    np.testing.assert_array_equal(read_case("na-for-zero-after-merge", na_as_zero=True).counts, known.fillna(0))
    with pytest.raises(WellpoweredError, match=r"fillna\(0\)"):
        check_counts(known)


def test_zeros_are_offered_only_for_blanks_that_stand_for_them(counts, tmp_path):
    path, merged = tmp_path / "table.csv", counts.mask(counts == 0)
    merged.T.to_csv(path)
    np.testing.assert_array_equal(wp.io.read_counts(path, SHEET, na_as_zero=True).counts, counts)
    path.write_text(merged.to_csv()[:-20])
    with pytest.raises(WellpoweredError, match="cut short"):
        wp.io.read_counts(path, na_as_zero=True)
    for table in (counts.mask(counts == 7), merged.assign(a1=np.nan), (counts + 1).mask(counts == counts.max())):
        table.to_csv(path)
        with pytest.raises(WellpoweredError, match="Fill in"):
            wp.io.read_counts(path, SHEET)


def test_tx2gene_from_biomart():
    folder = CASES / "tx2gene-from-biomart"
    read = wp.io.read_counts(folder / "salmon", tx2gene=folder / "tx2gene.txt")
    assert set(read.counts.index) == {f"G{number}.1" for number in range(15)}
    assert (read.gene_names["G0.1"], read.gene_names["G14.1"], read.counts.loc["G0.1", "A"]) == ("N0", "", 22)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        (
            "Gene stable ID,Gene stable ID version,Transcript stable ID,Transcript stable ID version,Gene name",
            "{g},{g}.1,{t},{t}.1,{n}",
        ),
        ("external_gene_name,ensembl_transcript_id_version,ensembl_gene_id", "{n},{t}.1,{g}"),
        ("tx,gene,ens_gene", "{t},{n},{g}"),
        ("", "{t},{n},{g}"),
        ("", "{g},{t},{n}"),
        ("#!genome-build GRCh38", '1\tens\texon\t1\t9\t.\t+\t.\tgene_id "{g}"; transcript_id "{t}"; gene_name "{n}";'),
    ],
    ids=["BioMart", "biomaRt", "sleuth", "no header", "gene first", "GTF"],
)
def test_transcripts_are_summed_by_id_in_any_layout(header, row, tmp_path):
    rows = [row.format(t=f"T{each}", g=f"ENSG{each // 2:011}", n="Y_RNA" * (each < 20)) for each in range(30)]
    (tmp_path / "map").write_text("\n".join([header, *rows]).strip() + "\n")
    read = wp.io.read_counts(CASES / "tx2gene-from-biomart/salmon", tx2gene=tmp_path / "map")
    assert read.counts["A"].to_dict() == {f"ENSG{each:011}": 22 + 4 * each for each in range(15)}
    assert list(read.gene_names) == ["Y_RNA"] * 10 + [""] * 5
