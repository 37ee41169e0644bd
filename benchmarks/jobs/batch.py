from functools import partial

import wellpowered as wp
from benchmarks.harness import Job, on_two_threads
from benchmarks.jobs.counts import describe, in_python, in_r, on_files, simulation

SHAPES = {"small": (1000, 12), "usual": (10_228, 21), "large": (20_000, 100)}
COHORT = (20_000, 1000)
KEEP = "~ group"


def data(shape):
    """Without the genes that are all zero in a batch, which some peers cannot take."""
    from dataclasses import replace

    sim = simulation(shape, 2 if shape[1] < 20 else 3)
    return replace(sim, data=sim.data[sim.data.T.groupby(sim.samples["batch"]).var().all()])


def on_logs(make, function):
    import numpy as np

    sim = make()
    return partial(function, np.log2(sim.data + 1), sim.samples)


def correct(values, samples, threads=1, **options):
    return wp.batch.correct(values, samples, "batch", KEEP, threads=threads, **options)


def inmoose(name, values, samples, **options):
    from inmoose import pycombat

    return getattr(pycombat, name)(values, samples["batch"].tolist(), samples[["group"]], **options)


def scanpy_combat(make):
    import anndata
    import numpy as np
    import scanpy

    sim = make()
    # scanpy gives a categorical covariate a column for every level, which is singular beside the batches.
    obs = sim.samples.assign(group=1.0 * (sim.samples["group"] == "treated")).astype({"batch": "category"})
    cells = anndata.AnnData(np.log2(sim.data + 1).T, obs=obs)
    return partial(scanpy.pp.combat, cells, "batch", covariates=["group"], inplace=False)


def apply(make):
    sim = make()
    return partial(wp.batch.apply, correct(sim.data, sim.samples, method="combat"), sim.data, sim.samples, threads=1)


def report(make):
    sim = make()
    result = correct(sim.data, sim.samples)
    before, after = (wp.batch.find(values, sim.samples, "batch", KEEP) for values in (sim.data, result.corrected))
    return lambda: wp.report.batch(before, result, after).html()


def with_peers(size, shape):
    make, text = partial(data, shape), describe(shape)
    r, ours, logs = partial(partial, in_r, make), partial(partial, in_python, make), partial(partial, on_logs, make)
    # At 20,000 x 100 the slow peers would add minutes, and show nothing that the other sizes do not.
    slow = shape != SHAPES["large"]
    yield Job(
        "batch.correct, ComBat-seq", size, text, ours(correct),
        {"sva": r("sva", "ComBat_seq(counts, samples$batch, samples$group)"),
         "InMoose": ours(partial(inmoose, "pycombat_seq"))} if slow else {},
    )  # fmt: skip
    yield Job(
        "batch.svaseq", size, text, ours(lambda *data: wp.batch.svaseq(*data, KEEP, normalise=False, threads=1)),
        {"sva": r("sva", "svaseq(counts, model, model[, 1, drop = FALSE])")} if slow else {},
    )  # fmt: skip
    yield Job(
        "batch.correct, ComBat", size, text, logs(correct),
        {"sva": r("sva", "ComBat(logs, samples$batch, model)"), "InMoose": logs(partial(inmoose, "pycombat_norm")),
         "scanpy": partial(scanpy_combat, make)},
    )  # fmt: skip
    yield Job(
        "batch.correct, linear", size, text, logs(partial(correct, method="linear")),
        {"limma": r("limma", "removeBatchEffect(logs, samples$batch, design = model)")},
    )  # fmt: skip


FUNCTIONS = {
    "batch.find": lambda *data: wp.batch.find(*data, "batch", KEEP),
    "batch.ruvg": lambda counts, samples: wp.batch.ruvg(counts, samples, controls=counts.index[:500], threads=1),
    "batch.ruvs": lambda *data: wp.batch.ruvs(*data, KEEP, threads=1),
    "batch.ruvr": lambda *data: wp.batch.ruvr(*data, KEEP, threads=1),
    "batch.compare, a replicate": lambda *data: wp.batch.compare(*data, "batch", KEEP, replicates=1, rng=1, threads=1),
}
COMMANDS = {
    "correct": ("--batch", "batch", "--keep", KEEP),
    "find": ("--batch", "batch", "--keep", KEEP),
    "factors": ("--design", KEEP),
}


def without_peers(size, shape):
    make, text = partial(data, shape), describe(shape)
    peers = {"sva": partial(in_r, make, "sva", "ComBat(logs, samples$batch, model, par.prior = FALSE)")}
    mixture = partial(on_logs, make, partial(correct, parametric=False))
    yield Job("batch.correct, non-parametric ComBat", size, text, mixture, peers if size == "small" else {})
    yield from (Job(name, size, text, partial(in_python, make, function)) for name, function in FUNCTIONS.items())
    yield Job("batch.apply", size, text, partial(apply, make))
    yield Job("report.batch, with its plots", size, text, partial(report, make))
    for name, options in COMMANDS.items():
        yield Job(f"wellpowered batch {name}", size, text, partial(on_files, make, "batch", name, *options))
    if size == "small":
        yield Job(
            "wellpowered batch compare", size, text, partial(on_files, make, "batch", "compare", *COMMANDS["find"])
        )


def on_threads(shape, threads):
    return in_python(partial(data, shape), partial(correct, threads=threads))


JOBS = [
    *(job for size, shape in SHAPES.items() for jobs in (with_peers, without_peers) for job in jobs(size, shape)),
    *with_peers("large", COHORT),
    *(
        on_two_threads("batch.correct, ComBat-seq", size, describe(SHAPES[size]), partial(on_threads, SHAPES[size]))
        for size in ("usual", "large")
    ),
]  # fmt: skip
