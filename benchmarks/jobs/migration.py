import time
from functools import partial

import wellpowered as wp
from benchmarks.harness import SHARED, Job, Seconds, command, on_two_threads, scratch

SCREEN = "screen.csv, 29,503 cells"
SPARSE = "80 treatments, 18 plates, 1,100 wells"
TINY = "2 treatments, 3 plates, 540 cells"
HUGE = "1,000 treatments, 2 million cells"


def speeds(name):
    import numpy as np

    if name == SCREEN:
        return wp.io.read_speeds(SHARED / "data/migration/screen.csv")
    if name == TINY:
        return wp.migration.simulate(plates=3, wells=2, cells=30, effects=[-0.3, 0.1], rng=1).data
    rng = np.random.default_rng(1)
    if name == HUGE:
        data = wp.migration.simulate(plates=5, wells=4, cells=100, effects=rng.normal(0, 0.2, 1000), rng=1).data
    else:
        effects = rng.normal(0, 0.25, 80)
        data = wp.migration.simulate(plates=18, wells=3, cells=50, effects=effects, sigma_bio=0.05, rng=1).data
        # Each treatment is on four or five plates, with the control on all.
        number = data["compound"].str[1:].replace("ontrol", "0").astype(int)
        plate = data["plate"].str[1:].astype(int)
        data = data[(number == 0) | ((plate - 7 * number) % 18 < np.where(number <= 29, 5, 4))]
    number = data["compound"].factorize()[0] + 3
    return data.assign(compound=(number // 4).astype(str), dose=(number % 4).astype(str))


def sampler(name, model):
    data, seeds = speeds(name), iter(range(100))

    def work():
        start = time.process_time()
        table = wp.migration.fit(data, model=model, rng=next(seeds), threads=1).parameters
        return Seconds(1000 * (time.process_time() - start) / table["ess"][table["parameter"] != "alpha_p"].min())

    return work


def stan(name, by_cell):
    from arviz_stats.base import array_stats

    from benchmarks.stan import prepare

    run = prepare(speeds(name), by_cell=by_cell)

    def work():
        seconds, draws = run()
        return Seconds(1000 * seconds / array_stats.ess(draws.T[:, None], method="bulk").min())

    return work


def call(name, function):
    return partial(function, speeds(name))


def after_fit(name, function):
    return partial(function, wp.migration.fit(speeds(name), rng=1))


def round_trip(fit):
    path = scratch() / "fit.wp"
    wp.save(fit, path)
    wp.load(path)


def fit_command(name, *options):
    path = scratch() / "speeds.csv"
    wp.io.write_csv(speeds(name), path)
    return command("migration", "fit", path, *options)


def many_plates(plates, model):
    data = wp.migration.simulate(plates=plates, wells=2, cells=20, effects=[-0.3, 0.1], rng=1).data
    return partial(wp.migration.fit, data, model=model, rng=1)


def simulate(cells):
    return partial(wp.migration.simulate, plates=10, wells=4, cells=50, treatments=cells // 2000 - 1, rng=1)


INPUTS = {"small": TINY, "usual": SCREEN, "large": HUGE}
AFTER_FIT = {
    "migration.pairs": lambda fit: wp.migration.pairs(fit),
    "migration.check": lambda fit: wp.migration.check(fit),
    "migration.loo": lambda fit: wp.migration.loo(fit),
    "migration.profiles": lambda fit: wp.migration.profiles(fit),
    "migration.dose_response": lambda fit: wp.migration.dose_response(fit),
    "migration.plots.superplot": lambda fit: wp.migration.plots.superplot(fit).savefig(scratch() / "plot.png"),
    "save and load a migration fit": round_trip,
    "report.migration, with its plots": lambda fit: wp.report.migration(fit).html(),
}


def on_threads(name, model, threads):
    return call(name, partial(wp.migration.fit, model=model, rng=1, threads=threads))


JOBS = [
    *(
        job
        for size, name in (("usual", SCREEN), ("large", SPARSE))
        for job in (
            Job("migration sampler, cellmig model", size, name, partial(sampler, name, "cellmig"),
                {"Stan by cell": partial(stan, name, True), "Stan on sums": partial(stan, name, False)}),
            Job("migration sampler, default model", size, name, partial(sampler, name, "default")),
        )
    ),
    *(Job("migration.fit", size, name, partial(call, name, lambda data: wp.migration.fit(data, rng=1)))
      for size, name in INPUTS.items()),
    on_two_threads("migration.fit", "usual", INPUTS["usual"], partial(on_threads, INPUTS["usual"], "default")),
    on_two_threads("migration.fit, cellmig model", "usual", SCREEN, partial(on_threads, SCREEN, "cellmig")),
    on_two_threads("migration.fit", "large", SPARSE, partial(on_threads, SPARSE, "default")),
    *(Job(f"migration.fit on many plates, {model} model", size, f"{plates:,} plates of 6 wells",
          partial(many_plates, plates, model))
      for model in ("default", "cellmig") for size, plates in zip(INPUTS, (50, 200, 1000), strict=True)),
    *(Job(job, size, name, partial(after_fit, name, function))
      for job, function in AFTER_FIT.items() for size, name in INPUTS.items()
      if size != "small" or job not in ("migration.profiles", "migration.dose_response")),
    *(Job("migration.simulate", size, f"{cells:,} cells", partial(simulate, cells))
      for size, cells in zip(INPUTS, (4_000, 40_000, 2_000_000), strict=True)),
    *(Job(" ".join(["wellpowered migration fit", *options]), size, name, partial(fit_command, name, *options))
      for options in ([], ["--no-report"]) for size, name in INPUTS.items()),
]  # fmt: skip
