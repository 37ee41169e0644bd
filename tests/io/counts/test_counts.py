import numpy as np
import pandas as pd
import pytest

import wellpowered as wp
from tests.io.compare import assert_same_table
from wellpowered import WellpoweredError

NAMES = ["WT_1", "WT_10", "KO_1"]
COUNTS = pd.DataFrame(
    [[1, 20, 300], [4, 0, 6], [7, 8, 9], [0, 0, 1]], pd.Index(["NA", "007", "g3", "g4"], name="gene"), NAMES
)
SHEET = pd.DataFrame({"group": list("aab")}, NAMES)
#: Genes, and by sample the sums of log(1 + count) and log(length), from tximport 1.26.
TXIMPORT = {
    "salmon": (58288, [114377.497686, 105111.76694], [342623.342242, 342504.930575]),
    "kallisto": (34756, [94504.752461], [234022.45118]),
}
ANNOTATED = COUNTS.assign(
    gene_name=list("ABCD"), Length=1000, entrezgene_id=[1, 2, 3, 4], chr=[1, 2, 2, 3], about="a; b"
)


@pytest.fixture
def tools(shared):
    return shared / "data/tool_outputs"


@pytest.mark.parametrize("sheet", [None, SHEET], ids=["alone", "with a sheet"])
@pytest.mark.parametrize(
    "text",
    [
        COUNTS.to_csv(),
        COUNTS.to_csv(index_label=""),
        COUNTS.to_csv(index_label=False, sep="\t"),
        COUNTS.to_csv(index_label=False, sep=" ", quoting=2),
        COUNTS.to_csv(index_label=False).replace("KO_1", "KO_1,"),
        COUNTS.reset_index().to_csv(),
        COUNTS.T.to_csv(index_label="sample"),
        COUNTS.astype(float).to_csv(sep=";", decimal=","),
        ANNOTATED.to_csv(),
        "condition,WT,WT,KO\n" + COUNTS.to_csv(),
        COUNTS.to_csv() + "__no_feature,5,5,5\n",
        COUNTS.to_csv() + "Total,12,28,316\n",
        COUNTS.to_parquet(),
    ],
    ids=range(13),
)
def test_forms_of_one_table(text, sheet, write):
    assert_same_table(wp.io.read_counts(write(text), sheet).counts, COUNTS)


def test_the_sheet_decides_which_way_round(write):
    assert_same_table(wp.io.read_counts(write(COUNTS.T.to_csv()), SHEET).counts, COUNTS)


def test_gene_names_join_a_result(write):
    assert wp.io.read_counts(write(ANNOTATED.to_csv())).with_gene_names(COUNTS[::-2])["gene_name"].tolist() == [
        "D",
        "B",
    ]


def test_gene_names_are_kept_and_saved(write, tmp_path):
    wp.save(wp.io.read_counts(write(ANNOTATED.to_csv())), tmp_path / "counts.wp")
    assert wp.load(tmp_path / "counts.wp").gene_names.to_dict() == dict(zip(COUNTS.index, "ABCD", strict=True))


@pytest.mark.parametrize(
    "form",
    ["/some/path/{}Aligned.sortedByCoord.out.bam", "C:\\run\\{}.bam", "X.data.{}_S1_L001", "out/{}/accepted_hits.bam"],
)
def test_names_match_paths(form, write):
    read = wp.io.read_counts(write(COUNTS.rename(columns=form.format).to_csv()), SHEET[::-1])
    assert_same_table(read.counts, COUNTS)
    assert f"WT_1 = {form.format('WT_1')};" in read.notes[0]


@pytest.mark.parametrize(
    ("columns", "wanted"),
    [
        (["X1.a", "X2.a", "b"], ["1-a", "2-a", "B"]),
        (["Dox+_1.bam", "Dox-_1.bam", "x.bam"], ["Dox+_1", "Dox-_1", "x"]),
        (["ko_wt_1.bam", "wt_1.bam", "x"], ["ko_wt_1", "wt_1", "x"]),
    ],
)
def test_names_that_nearly_collide(columns, wanted, write):
    assert list(wp.io.read_counts(write(COUNTS.set_axis(columns, axis=1).to_csv()), wanted).counts) == wanted


def test_a_column_of_the_sheet_may_name_the_files(write):
    path = write(COUNTS.set_axis(["SRR2.bam", "SRR1.bam", "SRR3.bam"], axis=1).to_csv())
    assert list(wp.io.read_counts(path, SHEET.assign(run=["SRR1", "SRR2", "SRR3"])).counts) == ["WT_10", "WT_1", "KO_1"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (["WT_1_L1.bam", "WT_1_L2.bam", "x"], "'WT_1' matches more than one column.*'WT_1_L1.bam', 'WT_1_L2.bam'"),
        (["WT_10.bam", "WT_11.bam", "x"], "matches the sheet's 'WT_1'.*'WT_10.bam'"),
        (["WT_1", "WT_1", "x"], "more than one column"),
    ],
)
def test_names_that_do_not_match_uniquely(columns, message, write):
    with pytest.raises(WellpoweredError, match=message):
        wp.io.read_counts(write(COUNTS.set_axis(columns, axis=1).to_csv()), ["WT_1"])


def test_a_sign_is_part_of_a_name(write):
    for column, wanted in (("Dox+_1", "Dox-_1"), ("Dox-_1", "Dox+_1")):
        with pytest.raises(WellpoweredError, match="No column"):
            wp.io.read_counts(write(f"gene,{column}\ng,1\n"), [wanted])


def test_the_gene_max_is_no_summary(write):
    assert list(wp.io.read_counts(write("gene,a\ng1,1\ng2,3\nMAX,4\n")).counts.index) == ["g1", "g2", "MAX"]


def test_repeated_genes_and_dates_are_named(write):
    read = wp.io.read_counts(write("gene,a\n1-Mar,1\n1-Mar,2\nSep-02,3\n2024-09-07,4\nSEPT9,5\nDEC1,6\n"))
    assert read.counts["a"].to_dict() == {"1-Mar": 1, "1-Mar-1": 2, "Sep-02": 3, "2024-09-07": 4, "SEPT9": 5, "DEC1": 6}
    assert "'1-Mar', 'Sep-02', '2024-09-07' look like dates" in read.notes[0]
    assert "more than one row: '1-Mar'" in read.notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gene,a,b\ng1,1,2\ng2,3,4\ng3,5", "'g3 in b'"),
        ("gene,a,b\ng1,1,x\ng2,3,4\ng3,5,6\n", "'b'.*'x' on lines 2"),
        ("g1,1,2\ng2,3,4\n", "no header"),
        ("a,b\n1,2\n3,4\n", "no column of gene names"),
        ("gene,a,a\ng1,1,2\n", "more than one sample called 'a'"),
    ],
)
def test_bad_counts(text, message, write):
    with pytest.raises(WellpoweredError, match=message):
        wp.io.read_counts(write(text))


def star(forward, reverse):
    summary = "".join(f"N_{name}\t900\t900\t900\n" for name in ("unmapped", "multimapping", "noFeature", "ambiguous"))
    return f"{summary}g1\t{forward + reverse}\t{forward}\t{reverse}\ng2\t0\t0\t0\n"


@pytest.mark.parametrize(
    ("forward", "reverse", "strand", "count"),
    [(95, 5, "forward", 95), (3, 97, "reverse", 97), (45, 55, "unstranded", 100)],
)
def test_star_strand_is_chosen_from_the_data(forward, reverse, strand, count, write):
    write("not counts", "star/aLog.final.out")
    write(star(forward, reverse), "star/aReadsPerGene.out.tab")
    read = wp.io.read_counts(write(star(forward, reverse), "star/b_ReadsPerGene.out.tab").parent)
    assert read.counts.to_dict("list") == {"a": [count, 0], "b": [count, 0]}
    assert f"STAR's {strand} counts" in read.notes[-1]


def test_star_samples_that_disagree(write):
    write(star(95, 5), "star/aReadsPerGene.out.tab")
    folder = write(star(50, 50), "star/bReadsPerGene.out.tab").parent
    with pytest.raises(WellpoweredError, match="'b' look unstranded; 'a' look forward"):
        wp.io.read_counts(folder)
    assert wp.io.read_counts(folder, strand="unstranded").counts.loc["g1"].tolist() == [100, 100]


def test_htseq_files_are_aligned_by_gene_and_a_short_one_is_refused(write):
    write("g1\tA\t1\ng2\tB\t2\n__no_feature\t\t9\n", "htseq/a.txt")
    write("sample,group\na,x\nb,y\n", "htseq/samples.csv")
    folder = write("g2\tB\t4\ng1\tA\t3\n__no_feature\t\t9\n", "htseq/b.txt").parent
    read = wp.io.read_counts(folder)
    assert (read.counts.to_dict("list"), read.gene_names.tolist()) == ({"a": [1, 2], "b": [3, 4]}, ["A", "B"])
    write("g1\tA\t3\n", "htseq/b.txt")
    with pytest.raises(WellpoweredError, match=r"b.txt.*'g2'"):
        wp.io.read_counts(folder)


@pytest.mark.parametrize(
    "tx2gene",
    ["t1.1\tG\nt2.1\tG\nt3.1\tH\nt4.1\tK\nt5.1\tK\n", "gene_id,transcript_id\nG,t1\nG,t2\nH,t3\nK,t4\nK,t5\n"],
)
def test_transcripts_are_summed_with_average_lengths(tx2gene, write):
    quantified = {
        "a": [(100, 3, 30), (500, 1, 50), (200, 1, 2)],
        "b": [(100, 0, 0), (500, 0, 0), (800, 2, 1.5)],
        "c": [(100, 0, 0), (800, 1, 7), (1, 1, 0)],
    }
    for name, rows in quantified.items():
        rows = [*rows, (10, 0, 0), (30, 0, 0)]
        lines = (
            f"t{index}.1|more|\t9\t{length}\t{tpm}\t{reads}\n" for index, (length, tpm, reads) in enumerate(rows, 1)
        )
        folder = write(
            "Name\tLength\tEffectiveLength\tTPM\tNumReads\n" + "".join(lines), f"salmon/{name}/quant.sf"
        ).parents[1]
    read = wp.io.read_counts(folder, tx2gene=write(tx2gene))
    assert read.counts.to_dict("list") == {"a": [80, 2, 0], "b": [0, 1.5, 0], "c": [7, 0, 0]}
    np.testing.assert_allclose(read.lengths, [[200, 400, 800], [200, 800, 1], [20, 20, 20]])
    with pytest.raises(WellpoweredError, match="--tx2gene"):
        wp.io.read_counts(folder)
    with pytest.raises(WellpoweredError, match="needs two columns"):
        wp.io.read_counts(folder, tx2gene=write("t1,G\n,t2,G\n"))
    with pytest.raises(WellpoweredError, match="lacks 5 transcripts"):
        wp.io.read_counts(folder, tx2gene=write("x\tG\ny\tG\n"))


def test_lengths_from_a_table_of_their_own(write):
    read = wp.io.read_counts(write(COUNTS.to_csv()), SHEET, lengths=write((COUNTS[::-1] + 100).to_csv(), "lengths.csv"))
    assert_same_table(read.lengths, COUNTS + 100.0)


def test_real_feature_counts(tools):
    names = [f"{group}_{number}" for group in ("HBR", "UHR") for number in (1, 2, 3)]
    known = pd.read_csv(tools / "featurecounts/hbr_uhr.txt", sep="\t", skiprows=1, index_col=0).iloc[:, 5:]
    for sheet in (None, names):
        counts = wp.io.read_counts(tools / "featurecounts/hbr_uhr.txt", sheet).counts
        assert_same_table(counts, known.set_axis(names, axis=1).rename_axis("gene"))


def test_real_htseq_against_the_published_table(tools, shared):
    names = [f"{group}_rep0{number}" for group in ("Snf2", "WT") for number in (1, 2, 3)]
    known = pd.read_csv(shared / "data/bulk/yeast_48x2/counts.tsv.gz", sep="\t", index_col=0)[names]
    assert_same_table(wp.io.read_counts(tools / "htseq/yeast_48x2", names).counts, known)
    known = pd.read_csv(tools / "htseq/current_format.tsv", sep="\t", index_col=0)[:-5]
    np.testing.assert_array_equal(wp.io.read_counts(tools / "htseq/current_format.tsv").counts, known)


def test_real_star_rsem_and_nfcore(tools):
    known = pd.read_csv(next((tools / "star").iterdir()), sep="\t", header=None, index_col=0)[4:]
    assert wp.io.read_counts(tools / "star").counts["ERR458837_subsamp_1"].to_dict() == known[2].to_dict()
    known = pd.read_csv(tools / "rsem/ERR188021.genes.results.gz", sep="\t", index_col=0)
    read = wp.io.read_counts(tools / "rsem")
    np.testing.assert_allclose(read.counts["ERR188021"], known["expected_count"])
    np.testing.assert_allclose(read.lengths["ERR188021"], known["effective_length"].replace(0, 1))
    known = pd.read_csv(tools / "nfcore/salmon.merged.gene_counts.tsv", sep="\t", index_col=0)
    read = wp.io.read_counts(tools / "nfcore/salmon.merged.gene_counts.tsv")
    assert_same_table(read.counts, known.iloc[:, 1:].rename_axis("gene"), check_dtype=False)
    assert read.gene_names.tolist() == known["gene_name"].tolist()


@pytest.mark.parametrize("tool", ["salmon", "kallisto"])
def test_real_transcripts_against_tximport(tool, tools):
    """The figures are tximport's; `python -m verification io_tximport` compares every gene."""
    genes, counts, lengths = TXIMPORT[tool]
    read = wp.io.read_counts(tools / tool, tx2gene=tools / "salmon/tx2gene.derived.csv.gz")
    assert len(read.counts) == genes
    np.testing.assert_allclose([np.log1p(read.counts).sum(), np.log(read.lengths).sum()], [counts, lengths], rtol=1e-10)


@pytest.mark.parametrize("padding", ["\t\t\t", ""])
def test_a_download_from_the_gdc(padding, write):
    header = "gene_id gene_name gene_type unstranded stranded_first stranded_second"
    header += " tpm_unstranded fpkm_unstranded fpkm_uq_unstranded"
    summary = "".join(
        f"N_{name}\t\t\t90\t90\t90{padding}\n" for name in ("unmapped", "multimapping", "noFeature", "ambiguous")
    )
    sheet = "File ID\tFile Name\tData Type\tSample ID\tSample Type\n"
    for number, (folder, sample) in enumerate([("f0-9c", "TCGA-A1-01A"), ("0a-3d", "TCGA-A1-11A")], 1):
        rows = [
            (f"ENSG0{gene}.1", f"S{gene}", "lncRNA", 20 * gene * number, 11 * gene, 10 * gene, 0.5, 0.2, 0.1)
            for gene in (1, 2)
        ]
        body = "".join("\t".join(map(str, row)) + "\n" for row in rows)
        name = f"{folder[::-1]}.rna_seq.augmented_star_gene_counts.tsv"
        file = write(
            "# gene-model: GENCODE v36\n" + header.replace(" ", "\t") + f"\n{summary}{body}", f"gdc/{folder}/{name}"
        )
        write("id\tnotes\n", f"gdc/{folder}/annotations.txt")
        sheet += f"{folder}\t{name}\tGene Expression Quantification\t{sample}\tTumor\n"
    read = wp.io.read_counts(file.parents[1], wp.io.read_samples(write(sheet)))
    assert read.counts.to_dict("list") == {"TCGA-A1-01A": [20, 40], "TCGA-A1-11A": [40, 80]}
    assert read.gene_names.to_dict() == {"ENSG01.1": "S1", "ENSG02.1": "S2"}
    assert wp.io.read_counts(file, strand="reverse").counts.to_dict("list") == {"d3-a0": [10, 20]}
