from functools import partial

import wellpowered as wp
from benchmarks.harness import Job, command, rscript, scratch

SHAPES = {"small": (1000, 6), "usual": (20_000, 12), "large": (40_000, 60)}
DESIGN = "~ group"
TIMED = """
suppressMessages(library({library})); setwd(commandArgs(TRUE))
counts <- as.matrix(read.csv("counts.csv", row.names = 1)); samples <- read.csv("samples.csv", row.names = 1)
model <- model.matrix(~group, samples); logs <- log2(counts + 1)
seconds <- system.time(capture.output(result <- suppressMessages({call})))[["elapsed"]]
cat(max(seconds, 0.001))
"""


def describe(shape):
    return "{:,} genes x {:,} samples".format(*shape)


def simulation(shape, batches=2):
    genes, samples = shape
    return wp.counts.simulate(genes=genes, per_group=[samples // 2, samples - samples // 2], batches=batches, rng=1)


def on_disk(sim):
    """A folder with counts.csv and samples.csv."""
    folder = scratch()
    wp.io.write_csv(sim.data, folder / "counts.csv")
    wp.io.write_csv(sim.samples, folder / "samples.csv")
    return folder


def in_r(make, library, call):
    return partial(rscript, "-e", TIMED.format(library=library, call=call), on_disk(make()))


def in_python(make, function):
    sim = make()
    return partial(function, sim.data, sim.samples)


def on_files(make, *words):
    folder = on_disk(make())
    return command(*words[:2], folder / "counts.csv", "--samples", folder / "samples.csv", *words[2:])


def check_report(shape):
    sim = simulation(shape)
    check = wp.counts.overdispersion(sim.data, sim.samples, DESIGN)
    return lambda: wp.report.counts(check).html()


def probabilities(shape, peer):
    from scipy import stats

    counts, law = simulation(shape).data.to_numpy(), wp.counts.NegativeBinomial(100, 0.1)
    return partial(stats.nbinom(law.n, law.p).logpmf if peer else law.logpmf, counts)


FUNCTIONS = {
    "counts.overdispersion": lambda *data: wp.counts.overdispersion(*data, DESIGN, threads=1),
    "counts.fit, zero-inflated": lambda *data: wp.counts.fit(*data, DESIGN, law="zinb", threads=1),
    "counts.learn": lambda *data: wp.counts.learn(*data, DESIGN, threads=1),
    "counts.thin": lambda *data: wp.counts.thin(*data, rng=1),
}
EDGER = "glmFit(counts, model, estimateDisp(counts, model)$tagwise.dispersion)"
JOBS = []
for size, shape in SHAPES.items():
    make, text = partial(simulation, shape), describe(shape)
    JOBS += [
        *(
            Job(
                name,
                size,
                text,
                partial(in_python, make, function),
                {"edgeR": partial(in_r, make, "edgeR", EDGER)} if (name, size) == ("counts.learn", "usual") else {},
            )
            for name, function in FUNCTIONS.items()
        ),
        Job("counts.simulate", size, text, lambda make=make: make),
        Job(
            "counts.NegativeBinomial.logpmf",
            size,
            text,
            partial(probabilities, shape, False),
            {"SciPy": partial(probabilities, shape, True)},
        ),
        Job("report.counts, with its plots", size, text, partial(check_report, shape)),
        Job("wellpowered counts check", size, text, partial(on_files, make, "counts", "check", "--design", DESIGN)),
        Job("wellpowered counts thin", size, text, partial(on_files, make, "counts", "thin")),
        Job(
            "wellpowered counts simulate",
            size,
            text,
            partial(command, "counts", "simulate", "--genes", shape[0], "--per-group", shape[1] // 2),
        ),
    ]
