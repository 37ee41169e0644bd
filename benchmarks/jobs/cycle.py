from functools import partial

import wellpowered as wp
from benchmarks.harness import SHARED, Job, command, on_two_threads, scratch

FUCCI = "FUCCI, 888 cells x 3 channels"
MCDAVID = "McDavid MB, 342 cells x 253 genes"
SMALL, USUAL, LARGE, HUGE = (f"{cells:,} cells x {features} features" for cells, features in
                             ((300, 20), (10_000, 100), (100_000, 100), (1_000_000, 100)))  # fmt: skip
INPUTS = {"small": SMALL, "usual": USUAL, "large": LARGE}
CELLS = {"small": 3_000, "usual": 20_000, "large": 100_000}
TRANSCRIPTOMES = {size: f"{cells:,} cells x 20,000 genes, sparse logs" for size, cells in CELLS.items()}


def transcriptomes(size):
    """Log-normalised cells, about 7% not zero. Drawing is slow, so 2,500 cells are repeated."""
    import anndata
    import numpy as np
    import pandas as pd
    from scipy import sparse

    rng, known = np.random.default_rng(1), wp.cycle.simulate_genes(cells=2_500, resting=0.3, mean_count=0.3, rng=1).data
    rates = rng.lognormal(-4, 1.7, 20_000 - known.shape[1])
    others = [sparse.csr_matrix(rng.poisson(rates, (250, len(rates))).astype(np.float32)) for _ in range(10)]
    order = rng.permutation(20_000)
    values = sparse.hstack([sparse.csr_matrix(known.to_numpy(np.float32)), sparse.vstack(others)], "csc")[
        :, order
    ].tocsr()
    values.data = np.log1p(values.data * (1e4 / np.asarray(values.sum(axis=1)).ravel()).repeat(np.diff(values.indptr)))
    names = pd.Index([*known.columns, *(f"gene{gene}" for gene in range(len(rates)))])[order]
    return anndata.AnnData(values[rng.permutation(CELLS[size]) % 2_500], var=pd.DataFrame(index=names))


def by_reference(function, size, threads=1):
    return partial(getattr(wp.cycle, function), transcriptomes(size), rng=1, threads=threads)


def scanpy(size):
    import scanpy

    cells = transcriptomes(size)
    s_genes, g2m_genes = (list(cells.var_names.intersection(wp.cycle.MARKERS[phase])) for phase in ("S", "G2M"))
    return partial(scanpy.tl.score_genes_cell_cycle, cells, s_genes=s_genes, g2m_genes=g2m_genes)


def design(name):
    cells, _, _, features, _ = name.replace(",", "").split()
    return {"cells": int(cells), "features": int(features), "size_sd": 0.5, "rng": 1}


def values(name):
    import pandas as pd

    if name == FUCCI:
        return pd.read_csv(SHARED / "data/cycle/fucci_intensities.csv", index_col=0)[["red", "green", "dapi"]]
    if name == MCDAVID:
        return pd.read_csv(SHARED / "data/cycle/mcdavid_mb.csv.gz", index_col=0).drop(columns="phase")
    return wp.cycle.simulate(**design(name)).data


def call(function, name, threads=1, **options):
    return partial(getattr(wp.cycle, function), values(name), rng=1, threads=threads, **options)


def plain(name):
    from tests.cycle.reference import plain_em

    matrix = values(name).to_numpy()
    return lambda: [plain_em(matrix, seed) for seed in range(20)]


def with_gaps(name):
    return partial(wp.cycle.fit, wp.cycle.simulate(**design(name), missing=0.1).data, threads=1)


def after_fit(name, function):
    simulation = wp.cycle.simulate(**design(name))
    return partial(function, wp.cycle.fit(simulation.data), simulation)


def round_trip(fit, _):
    path = scratch() / "fit.wp"
    wp.save(fit, path)
    wp.load(path)


def on_file(name, verb, *options):
    folder, table = scratch(), values(name)
    wp.io.write_csv(table, folder / "values.csv")
    if verb == "fit":
        return command("cycle", "fit", folder / "values.csv", *options)
    wp.save(wp.cycle.fit(table), folder / "fit.wp")
    return command("cycle", "place", folder / "fit.wp", folder / "values.csv", *options)


AFTER_FIT = {
    "cycle.place": lambda fit, simulation: wp.cycle.place(fit, simulation.data, threads=1),
    "cycle.regress_out": lambda fit, simulation: wp.cycle.regress_out(fit, simulation.data),
    "cycle.score and align": lambda fit, simulation: (wp.cycle.score(fit, simulation), wp.cycle.align(fit, simulation)),
    "cycle.arc_accuracy": lambda fit, simulation: wp.cycle.arc_accuracy(fit, simulation.truth["angle"] // 2.1),
    "save and load a cycle fit": round_trip,
    "report.cycle, with its plots": lambda fit, _: wp.report.cycle(fit).html(),
}
JOBS = [
    Job("cycle.fit, 20 starts", "usual", FUCCI, partial(call, "fit", FUCCI), {"plain NumPy EM": partial(plain, FUCCI)}),
    Job("cycle.fit, stochastic, 1 start of 50 iterations", "usual", FUCCI,
        partial(call, "fit", FUCCI, method="stochastic", starts=1)),
    Job("cycle.fit", "usual", MCDAVID, partial(call, "fit", MCDAVID, reference=None)),
    *(Job("cycle.fit, by reference", size, name, partial(by_reference, "fit", size),
          {"scanpy": partial(scanpy, size)}) for size, name in TRANSCRIPTOMES.items()),
    *(on_two_threads("cycle.fit, by reference", size, TRANSCRIPTOMES[size], partial(by_reference, "fit", size))
      for size in ("usual", "large")),
    on_two_threads("cycle.fit", "usual", USUAL, partial(call, "fit", USUAL)),
    Job("cycle.test, by reference", "usual", TRANSCRIPTOMES["usual"], partial(by_reference, "test", "usual")),
    *(Job("cycle.fit", size, name, partial(call, "fit", name)) for size, name in [*INPUTS.items(), ("large", HUGE)]),
    Job("cycle.fit, 3 harmonics", "usual", USUAL, partial(call, "fit", USUAL, harmonics=3)),
    Job("cycle.fit, 10% missing", "usual", USUAL, partial(with_gaps, USUAL)),
    *(Job("cycle.test", size, name, partial(call, "test", name)) for size, name in INPUTS.items()),
    *(Job(job, size, name, partial(after_fit, name, function))
      for job, function in AFTER_FIT.items() for size, name in INPUTS.items()),
    *(Job("cycle.simulate", size, name, lambda name=name: partial(wp.cycle.simulate, **design(name)))
      for size, name in INPUTS.items()),
    *(Job(" ".join(["wellpowered cycle", *words]), size, name, partial(on_file, name, *words))
      for words in (["fit"], ["fit", "--no-report"], ["place", "--no-report"]) for size, name in INPUTS.items()),
    Job("wellpowered cycle simulate", "small", SMALL, partial(command, "cycle", "simulate")),
]  # fmt: skip
