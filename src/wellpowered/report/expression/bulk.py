"""The report of a study with one fit."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from wellpowered import de
from wellpowered.core.plotting import panels, plot, shorten
from wellpowered.de.charts import grids, model, samples
from wellpowered.de.charts.sheet import overview_values
from wellpowered.de.engines.tested import DEFAULT
from wellpowered.de.permute import Permutations
from wellpowered.de.result import Fit
from wellpowered.de.study.gather import merge_checks
from wellpowered.de.study.result import Study
from wellpowered.report.explorer import Explorer
from wellpowered.report.expression import methods, parts
from wellpowered.report.expression.sketches import sketch
from wellpowered.report.page import Picture, Report, Section, Sketch, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_GENES_SHOWN = 6
#: Contrasts that get a panel or a figure of their own.
MOST_DRAWN = 6


def study_report(study: Study, shuffles: Mapping[str, Permutations], values: pd.DataFrame | None) -> Report:
    fit, tables, values = study.fit, study.tables, overview_values(study.fit, values)
    first = next(iter(tables.values()))
    answer = study.answers()
    if len(tables) == 1:
        answer[1:1] = _detail(first)
    answer += [f"{name}: " * (len(tables) > 1) + each.headline() for name, each in shuffles.items()]
    answer.append(fit.headline())
    checks = [*study.verdicts, *merge_checks({name: each.verdicts for name, each in shuffles.items()})]
    sections = [_samples(study, values)]
    if len(tables) > 1:
        sections.append(_contrasts(study))
    sections.append(Section("Genes", [Explorer(fit, tables, study.sample_checks, values)]))
    if any(table["pvalue"].count() for table in tables.values()):
        sections.append(Section("Heat map", [parts.heat_map(study, values)]))
    text, references = methods.describe_tests(fit, list(tables.values()))
    if study.set_tables:
        sections.append(parts.gene_sets(study))
        text += methods.SETS
    sections.append(_model(study, shuffles))
    checks = list(dict.fromkeys(checks))
    return Report(
        "Differential expression", answer, checks, sections, text, references, more_figures=lambda: _for_print(study)
    )


def samples_report(fit: Fit, values: pd.DataFrame | None) -> Report:
    text = "Counts were normalised and transformed by the methods of DESeq2 (Love et al. 2014)."
    measures = pd.DataFrame({"reads": fit.values.sum(axis=0).astype(int), "size_factor": fit.size_factors})
    used = Table(measures, "The samples that were used.")
    section = Section("Samples", [*_likeness(fit, None, overview_values(fit, values)), used])
    return Report("Samples", [fit.headline()], fit.verdicts, [section], text, [methods.DESEQ2])


def _detail(table: pd.DataFrame) -> Iterator[str]:
    if table.attrs["reduced"]:
        yield f"Fold changes are those of {table.attrs['comparison']}."
    if len(clearest := _clearest(table)):
        changes = map("{} {:+.2f}".format, _names(clearest), clearest["log2FoldChange"])
        yield f"Clearest, with log2 fold changes: {'; '.join(changes)}."


def _samples(study: Study, values: pd.DataFrame) -> Section:
    fit, about = study.fit, study.tables[str(study.contrasts["called"].idxmax())].attrs
    used = fit.samples[[name for name in fit.samples if name in fit.design.values or name == fit.design.subject]]
    used = used.rename(columns=lambda name: f"{name} (sheet)" if name in study.sample_checks else name)
    measures, caption = [fit.size_factors, fit.hidden], parts.SAMPLES
    if about["test"] != DEFAULT:
        measures.append(pd.Series(fit.outliers, fit.samples.index, name="outliers"))
        caption += " outliers counts the genes in which this sample's count was far off."
    table = parts.flagged_first(
        pd.concat([study.sample_checks[["status"]], used, study.sample_checks, *measures], axis=1).rename_axis("sample")
    )
    checked = sketch(
        "sample checks", samples.sample_checks(study.sample_checks), "Lines are medians. Samples in red stand out."
    )
    likeness = _likeness(fit, about["levels"] and about["levels"][0], values)
    return Section("Samples", [checked, Table(table, caption), *likeness])


def _likeness(fit: Fit, factor: str | None, values: pd.DataFrame) -> list[Sketch]:
    return [
        sketch(
            "pca", samples.pca(fit, factor, values=values), "From the 500 most variable genes, on a stabilised scale."
        ),
        sketch("distances", grids.distances(fit, values), "Replicates should be nearest to each other."),
    ]


def _contrasts(study: Study) -> Section:
    overlap = (
        "Each bar counts the genes that are called in just the contrasts marked below it. A gene that is called in one"
        " contrast and not in another need not differ between them."
    )
    return Section(
        "Contrasts",
        [
            Picture("summary", de.plots.summary(study.tables), "P-values are adjusted within each contrast."),
            Table(study.contrasts, "The genes that were tested and called in each contrast."),
            Picture("overlap", de.plots.overlap(study.tables), overlap),
        ],
    )


def _model(study: Study, shuffles: Mapping[str, Permutations]) -> Section:
    test = next(iter(study.tables.values())).attrs["test"]
    shape = "Flat, with a peak at 0, is sound. A broad hump suggests a missing term; genes with few reads make spikes."
    if len(study.tables) > MOST_DRAWN:
        shape += f" These are the first {MOST_DRAWN} contrasts."
    drawn = dict(list(study.tables.items())[:MOST_DRAWN])
    pvalues = model.pvalues(*drawn.values()) if len(drawn) == 1 else model.pvalues_by_contrast(drawn)
    pictures: list[Sketch | Picture] = [
        sketch("dispersions", model.dispersions(study.fit, test), "Estimates near zero are drawn at the bottom edge."),
        sketch("p-values", pvalues, shape),
    ]
    for name, each in list(shuffles.items())[:MOST_DRAWN]:
        caption = f"{name}. A shuffle that overlaps the true labels keeps part of any real effect."
        pictures.append(Picture("permutations", de.plots.permutations(each), caption))
    return Section("Model checks", pictures)


def _for_print(study: Study) -> Iterator[Picture]:
    """What the page's explorer draws."""
    for name, table in study.tables.items():
        ending = f" {name}" * (len(study.tables) > 1)
        yield Picture(f"volcano{ending}", de.plots.volcano(table), "")
        yield Picture(f"ma{ending}", de.plots.ma(table), "")
        if len(clearest := _clearest(table)):
            yield Picture(f"genes{ending}", _genes(study.fit, clearest), "")


def _clearest(table: pd.DataFrame) -> pd.DataFrame:
    """By the statistic. Barely counted genes have more degrees of freedom, and would lead by their p-values."""
    called = table[table["padj"] < table.attrs["alpha"]]
    return called.sort_values("stat", key=abs, ascending=False, kind="stable").head(MOST_GENES_SHOWN)


def _names(table: pd.DataFrame) -> list[str]:
    names = table["gene_name"].fillna("") if "gene_name" in table else table.index
    return [str(name or gene) for name, gene in zip(names, table.index, strict=True)]


@plot
def _genes(fit: Fit, clearest: pd.DataFrame) -> "Figure":
    levels = clearest.attrs["levels"]
    groups = len(fit.design.levels[levels[0]]) if levels else max(map(len, fit.design.levels.values()), default=1)
    columns = 3 if groups <= 8 else 1
    figure, axes = panels(len(clearest), columns, (7.8 / columns, 2.4))
    for ax, gene, name in zip(axes, clearest.index, _names(clearest), strict=True):
        de.plots.gene(fit, gene, levels and levels[0], test=clearest.attrs["test"], ax=ax)
        ax.set_title(shorten(name, 24))
    return figure
