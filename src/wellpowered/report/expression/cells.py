"""The reports of sums of single cells, and of their tests by cell type."""

from collections.abc import Iterator

from wellpowered import de
from wellpowered.de.pseudobulk.groups import GroupTests
from wellpowered.de.pseudobulk.sums import Pseudobulk
from wellpowered.de.study.result import GroupStudy
from wellpowered.report.explorer import Explorer, Explorers
from wellpowered.report.expression import methods, parts
from wellpowered.report.page import Picture, Report, Section, Table

#: Contrasts that get figures of their own, and groups that get a volcano among the saved figures.
MOST_DRAWN, MOST_VOLCANOES = 3, 6
SHARE_COLUMNS = [
    "baseMean",
    "share",
    "share_reference",
    "log2FoldChange",
    "lower",
    "upper",
    "pvalue",
    "padj",
    "follows",
    "status",
]


def sums_report(bulk: Pseudobulk) -> Report:
    sections = [Section("Cells", _cells(bulk))]
    return Report("Pseudobulk", [bulk.headline()], bulk.verdicts, sections, f"{methods.SUMMED}.")


def groups_report(study: GroupStudy) -> Report:
    first = next(iter(study.tests.values()))
    calls = study.groups["called"].groupby("group", sort=False).sum()
    ranked = {
        name: study.studies[name]
        for name in calls[list(study.studies)].sort_values(ascending=False, kind="stable").index
    }
    sums = Table(
        parts.flagged_first(study.sample_checks).reset_index(), f"Each group is checked alone. {parts.SAMPLES}"
    )
    explorers = {name: Explorer(each.fit, each.tables, each.sample_checks) for name, each in ranked.items()}
    leader, leading = next(iter(ranked.items()))
    sections = [Section("Samples", [sums, *_cells(first)]), _groups(study), Section("Genes", [Explorers(explorers)])]
    if any(table["pvalue"].count() for table in leading.tables.values()):
        sections.append(Section("Heat map", [parts.heat_map(leading, group=leader)]))
    text, references = methods.describe_tests(leading.fit, [each.results for each in study.tests.values()])
    text = f"{methods.SUMMED}, and each group was analysed alone. {text}"
    if study.gene_sets is not None:
        sections.append(parts.gene_sets(study))
        text += methods.SETS
    if study.share_tables:
        sections.append(_shares(study))
        text += methods.SHARES
    title = "Differential expression by cell type"
    return Report(
        title, study.answers(), study.verdicts, sections, text, references, more_figures=lambda: _for_print(study)
    )


def _cells(result: Pseudobulk | GroupTests) -> list[Picture | Table]:
    picture = Picture("cells", de.plots.cells(result), "A sum of few cells is noisy.")
    return [picture, Table(result.cells, "The cells of each group in each sample.")]


def _groups(study: GroupStudy) -> Section:
    caption = "Groups with more cells have more power, so counts of calls do not rank effects."
    drawn = list(study.tests.items())[:MOST_DRAWN]
    shown: list[Picture | Table] = [
        Picture("calls", de.plots.calls(each), f"{name}. {caption}") for name, each in drawn
    ]
    shown.append(Table(study.groups.reset_index(), "P-values are adjusted within each group and contrast."))
    name, tests = max(study.tests.items(), key=lambda item: item[1].groups["called"].sum())
    groups = tests.groups["called"].dropna().astype(int).nlargest(12).index
    if len(groups) > 1:
        overlap = de.plots.overlap({group: study.studies[group].tables[name] for group in groups})
        caption = (
            f"{name}. Each bar counts the genes that are called in just the groups marked below it. A gene that is"
            " called in one group and not in another need not differ between them."
        )
        shown.append(Picture("overlap", overlap, caption))
    return Section("Groups", shown)


def _shares(study: GroupStudy) -> Section:
    assert study.proportions is not None
    by_factor = {
        str(table.attrs["levels"] and table.attrs["levels"][0]): name
        for name, table in reversed(study.share_tables.items())
    }
    shown: list[Picture | Table] = [
        Picture(
            "shares",
            de.plots.proportions(study.share_tables[name]),
            f"Each point is a sample, and bars are means. padj is that of {name}.",
        )
        for name in list(by_factor.values())[:MOST_DRAWN]
    ]
    table = parts.by_evidence(study.proportions).filter(SHARE_COLUMNS).reset_index()
    caption = "The fold change is that of the odds. follows names a type whose change explains this one's."
    return Section("Shares of cell types", [*shown, Table(table, caption)])


def _for_print(study: GroupStudy) -> Iterator[Picture]:
    for name, tests in study.tests.items():
        for group in tests.groups["called"].dropna().nlargest(MOST_VOLCANOES).index:
            title = f"volcano {group}" + f" {name}" * (len(study.tests) > 1)
            yield Picture(title, de.plots.volcano(study.studies[group].tables[name]), "")
