import time
from functools import partial

import wellpowered as wp
from benchmarks import deseq2
from benchmarks.harness import SHARED, Job, Seconds, command, first_run, on_two_threads, scratch

PASILLA = "pasilla, 14,599 x 7"
AIRWAY = "airway, 64,102 x 8"
YEAST = "yeast_48x2, 7,126 x 96"
MELANOMA = "melanoma, 22,168 x 109"
MONTGOMERY = "montgomery, 12,613 x 20"
SMALL = "2,000 x 6"
WIDE = "60,000 x 24"
HUGE = "20,000 x 1,000"
PAIRED = "2,000 x 140, 70 pairs"
TREATED = ("group", "treated", "control")
REAL = {
    PASILLA: ("~ type + condition", ("condition", "treated", "untreated")),
    AIRWAY: ("~ cell + dex", ("dex", "trt", "untrt")),
    YEAST: ("~ condition", ("condition", "Snf2", "WT")),
    MELANOMA: ("~ visit", ("visit", "Pre", "On")),
    MONTGOMERY: ("~ sex", ("sex", "male", "female")),
}
SIMULATED = {SMALL: (2_000, 3), WIDE: (60_000, 12), HUGE: (20_000, 500), PAIRED: (2_000, 70)}
SIZES = {"small": SMALL, "usual": PASILLA, "large": WIDE}
CELLS = {"small": 3_000, "usual": 50_000, "large": 500_000}


def study(name):
    """Counts, samples, design and contrast."""
    if name in REAL:
        counts, samples = deseq2.read_bulk(SHARED, name.partition(",")[0])
        samples = samples.groupby("sex").head(10) if name == MONTGOMERY else samples
        return counts[samples.index], samples, *REAL[name]
    genes, replicates = SIMULATED[name]
    data = wp.counts.simulate(genes=genes, per_group=replicates, paired=name == PAIRED, rng=1)
    columns = ["pair", "group"] if name == PAIRED else ["group"]
    return data.data, data.samples[columns].astype(str), f"~ {' + '.join(columns)}", TREATED


def reduced(design):
    return design.rpartition(" + ")[0] or "~ 1"


def ours(name, threads=1, test="calibrated"):
    counts, samples, design, contrast = study(name)
    options = {"test": test, "reduced": reduced(design) if test == "lrt" else None, "threads": threads}
    return lambda: wp.de.test(wp.de.fit(counts, samples, design, threads=threads), contrast, **options)


def crest(name, test="wald"):
    import numpy as np
    import polars as pl
    from crest.tl import DESeq2

    counts, samples, design, contrast = study(name)
    values, sheet = np.ascontiguousarray(counts[samples.index].T), pl.DataFrame(samples.to_dict("list"))
    options = {"test": "LRT", "reduced": reduced(design)} if test == "lrt" else {}
    return lambda: DESeq2(values, sheet, design, quiet=True, **options).results(contrast=contrast)


def filtered(name):
    """The work of edgeR's filter and TMM in Python, which gives their counts and the model matrix."""
    import edgepython

    from wellpowered.data.design import build_design

    counts, samples, design, _ = study(name)
    values, matrix = counts[samples.index].to_numpy(float), build_design(samples, design).matrix
    kept = partial(edgepython.filter_by_expr, values, matrix)
    return lambda: (edgepython.calc_norm_factors(edgepython.make_dgelist(values[kept()])), matrix)


def in_pylimma(name):
    import pylimma

    prepare = filtered(name)

    def work():
        data, matrix = prepare()
        depths = (data["samples"]["lib.size"] * data["samples"]["norm.factors"]).to_numpy()
        fit = pylimma.lm_fit(pylimma.voom(data["counts"], matrix, lib_size=depths), matrix)
        return pylimma.top_table(pylimma.e_bayes(fit), matrix.shape[1] - 1, len(data["counts"]), sort_by="none")

    return work


def in_edgepython(name):
    import edgepython

    prepare = filtered(name)

    def work():
        data, matrix = prepare()
        return edgepython.top_tags(edgepython.glm_ql_ftest(edgepython.glm_ql_fit(data, matrix)), len(data["counts"]))

    return work


def default_peers(name):
    return {
        "voom": partial(in_r, "voom", name),
        "pylimma": partial(in_pylimma, name),
        "edgePython": partial(in_edgepython, name),
    }


def in_r(task, name):
    return deseq2.prepare(task, *study(name))


def whole_rscript(name):
    work = in_r("wald", name)

    def with_start_up():
        start = time.perf_counter()
        work()
        return Seconds(time.perf_counter() - start)

    return with_start_up


def on_counts(name, function):
    return partial(getattr(wp.de, function), study(name)[0])


def after_fit(name, function):
    counts, samples, design, contrast = study(name)
    return partial(function, wp.de.fit(counts, samples, design), contrast)


def fit_command(name, *options):
    counts, samples, design, contrast = study(name)
    folder = deseq2.write_inputs(counts, samples, scratch())
    words = "--samples", folder / "samples.csv", "--design", design, "--contrast", *contrast
    return command("de", "fit", folder / "counts.csv", *words, *options)


def against_rscript(name):
    """The whole wait, on two cores: bare, with the report, and the first time."""
    peers = {"Rscript with DESeq2": partial(whole_rscript, name)}
    works = {
        "wellpowered de fit --no-report, two cores": partial(fit_command, name, "--no-report"),
        "wellpowered de fit, two cores": partial(fit_command, name),
        "first run of wellpowered de fit, two cores": lambda: first_run(fit_command(name)),
    }
    return [Job(title, "usual", name, work, peers, threads=2) for title, work in works.items()]


def transform_command(name):
    return command("de", "transform", deseq2.write_inputs(*study(name)[:2], scratch()) / "counts.csv", "--no-report")


def cells(count):
    """12 donors, 10 cell types and 10,000 genes, with 200 of them seen in each cell."""
    import numpy as np
    import pandas as pd
    from anndata import AnnData
    from scipy import sparse

    rng = np.random.default_rng(1)
    genes = rng.integers(50, size=(count, 200), dtype=np.int32) + np.arange(0, 10_000, 50, dtype=np.int32)
    values = rng.integers(1, 5, size=genes.size, dtype=np.int8).astype(np.float32)
    matrix = sparse.csr_matrix((values, genes.ravel(), np.arange(count + 1) * 200), (count, 10_000))
    donor = rng.integers(12, size=count)
    obs = pd.DataFrame({"donor": donor, "kind": rng.integers(10, size=count), "group": donor % 2}).astype(str)
    return AnnData(matrix, obs=obs.astype("category").rename(index=str))


def pseudobulk(count):
    return partial(wp.de.pseudobulk, cells(count), "donor", "kind")


def scanpy_sums(count):
    import scanpy

    return partial(scanpy.get.aggregate, cells(count), ["donor", "kind"], "sum")


def groups(count):
    return partial(wp.de.test_groups, pseudobulk(count)(), "~ group")


def pseudobulk_command(count):
    path = scratch() / "cells.h5ad"
    cells(count).write_h5ad(path)
    return command("de", "pseudobulk", path, "--sample", "donor", "--groupby", "kind", "--design", "~ group")


def peers(name, test="wald"):
    return {"crest-sc": partial(crest, name, test), "DESeq2": partial(in_r, test, name)}


def if_usual(size, label, *contender):
    return {label: partial(*contender)} if size == "usual" else {}


AFTER_FIT = {
    "de.permute, 20 shuffles": lambda fit, contrast: wp.de.permute(fit, contrast, rng=1),
    "report.de, with its plots": lambda fit, contrast: wp.report.de(fit, wp.de.test(fit, contrast)).html(),
}
FITS = {SMALL: "small", PASILLA: "usual", AIRWAY: "usual", YEAST: "usual", PAIRED: "large", HUGE: "large"}
JOBS = [
    *(Job("de.fit and de.test", size, name, partial(ours, name), default_peers(name))
      for name, size in ((PASILLA, "usual"), (MELANOMA, "usual"), (HUGE, "large"))),
    *(Job("de.fit and the Wald test", size, name, partial(ours, name, test="wald"), peers(name))
      for name, size in FITS.items()),
    *(on_two_threads("de.fit and de.test", size, name, partial(ours, name))
      for size, name in (("usual", PASILLA), ("usual", MELANOMA), ("large", HUGE))),
    *(on_two_threads("de.fit and the Wald test", "usual", name, partial(ours, name, test="wald"))
      for name in (PASILLA, AIRWAY, YEAST)),
    *against_rscript(PASILLA),
    *against_rscript(MONTGOMERY),
    *(
        job
        for size, name in SIZES.items()
        for job in (
            Job("de.fit and the likelihood-ratio test", size, name, partial(ours, name, test="lrt"),
                peers(name, "lrt") if size == "usual" else {}),
            Job("de.fit and the quasi-likelihood test", size, name, partial(ours, name, test="ql"),
                if_usual(size, "edgeR", in_r, "edger", name)),
            Job("de.shrink", size, name, partial(after_fit, name, wp.de.shrink),
                if_usual(size, "DESeq2, normal prior", in_r, "shrink", name)),
            Job("de.normalised_counts", size, name, partial(on_counts, name, "normalised_counts")),
            *(Job(f"de.{task}", size, name, partial(on_counts, name, task), if_usual(size, "DESeq2", in_r, task, name))
              for task in ("vst", "rlog")),
            *(Job(job, size, name, partial(after_fit, name, function)) for job, function in AFTER_FIT.items()),
            Job("wellpowered de fit --no-report", size, name, partial(fit_command, name, "--no-report"),
                if_usual(size, "Rscript with DESeq2", whole_rscript, name)),
            Job("wellpowered de fit", size, name, partial(fit_command, name)),
            Job("wellpowered de transform --no-report", size, name, partial(transform_command, name)),
        )
    ),
    *(
        job
        for size, count in CELLS.items()
        for name in [f"{count:,} cells"]
        for job in (
            Job("de.pseudobulk", size, name, partial(pseudobulk, count), {"scanpy": partial(scanpy_sums, count)}),
            Job("de.test_groups", size, name, partial(groups, count)),
            Job("wellpowered de pseudobulk", size, name, partial(pseudobulk_command, count)),
        )
    ),
]  # fmt: skip
