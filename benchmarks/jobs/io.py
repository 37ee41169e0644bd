from functools import partial

import wellpowered as wp
from benchmarks.harness import SHARED, Job, command, rscript, scratch

COUNTS = {"small": (2_000, 6), "usual": (60_000, 24), "large": (20_000, 1_000)}
SPOTS = {"small": 10_000, "usual": 500_000, "large": 5_000_000}
ROWS = {"small": 1_000, "usual": 2_000_000, "large": 20_000_000}
CELLS = {"small": 1_000, "usual": 100_000, "large": 1_000_000}
TOOLS = SHARED / "data/tool_outputs"
TX2GENE = TOOLS / "salmon/tx2gene.derived.csv.gz"
PBMC = SHARED / "data/single_cell/pbmc3k"


def count_table(genes, samples):
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(1)
    values = rng.poisson(rng.lognormal(4, 2, (genes, 1)), (genes, samples))
    return pd.DataFrame(values).rename(index="ENSG{:011}".format, columns="sample{}".format).rename_axis("gene")


def spot_table(spots):
    import numpy as np
    import pandas as pd

    x, y = 500 + np.random.default_rng(1).normal(0, 2, (2, spots // 100, 100)).cumsum(axis=2).reshape(2, -1)
    track, frame = np.divmod(np.arange(spots), 100)
    columns = {"ID": np.arange(spots), "TRACK_ID": track, "POSITION_X": x, "POSITION_Y": y, "POSITION_Z": 0.0}
    return pd.DataFrame(columns | {"POSITION_T": 5.0 * frame, "FRAME": frame})


def cell_table(rows):
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(1)
    groups = pd.Categorical.from_codes(rng.integers(0, 30, rows), [f"type {each}" for each in range(30)])
    return pd.DataFrame(
        {"cell": [f"cell{each}" for each in range(rows)], "group": groups, "v": rng.gamma(4, 0.3, rows)}
    )


def result_table(rows):
    import numpy as np
    import pandas as pd

    rng = np.random.default_rng(1)
    genes = np.resize(np.array([f"ENSG{each:011}" for each in range(20_000)], object), rows)
    return pd.DataFrame({"gene": genes, "stat": rng.normal(size=rows), "pvalue": rng.random(rows)})


def on_file(make, read):
    path = scratch() / "table.csv"
    wp.io.write_csv(make(), path)
    return partial(read, path)


def arrow_read(path):
    from pyarrow import csv

    return csv.read_csv(path)


def pandas_read(path):
    import pandas as pd

    return pd.read_csv(path)


def reading(name, size, what, make):
    peers = {"pyarrow": partial(on_file, make, arrow_read), "pandas": partial(on_file, make, pandas_read)}
    return Job(f"io.{name}", size, what, partial(on_file, make, lambda path: getattr(wp.io, name)(path)), peers)


def writing(size, what, make, peer=True):
    def to(write):
        return partial(write, make(), scratch() / "table.csv")

    peers = {"pandas": partial(to, lambda table, path: table.to_csv(path))} if peer else {}
    return Job("io.write_csv", size, what, partial(to, lambda table, path: wp.io.write_csv(table, path)), peers)


def workbook(rows, ours):
    table, path = result_table(rows), scratch() / "table.xlsx"
    return (
        partial(wp.io.write_workbook, {"results": table}, path)
        if ours
        else partial(table.to_excel, path, engine="xlsxwriter")
    )


def salmon_folder(samples):
    import gzip

    folder = scratch()
    for sample in range(samples):
        (folder / f"s{sample}").mkdir()
        (folder / f"s{sample}/quant.sf").write_bytes(
            gzip.decompress((TOOLS / "salmon/ERR188021/quant.sf.gz").read_bytes())
        )
    return folder


def salmon(samples):
    return partial(wp.io.read_counts, salmon_folder(samples), tx2gene=TX2GENE)


def tximport(samples):
    script = scratch() / "read.R"
    script.write_text(
        "given <- commandArgs(TRUE); library(tximport)\n"
        "took <- system.time(suppressMessages(tximport(given[-1], 'salmon', tx2gene = read.csv(given[1]),"
        " dropInfReps = TRUE)))\ncat(took[['elapsed']])\n"
    )
    return partial(rscript, script, TX2GENE, *sorted(salmon_folder(samples).glob("*/quant.sf")))


def tenx_folder(cells):
    """pbmc3k, cut short or repeated."""
    import gzip

    import numpy as np
    from scipy.io import mmwrite

    if cells == 2_700:
        return PBMC
    folder, matrix = scratch(), wp.io.read_cells(PBMC).X
    with gzip.open(folder / "matrix.mtx.gz", "wb", compresslevel=4) as file:
        mmwrite(file, matrix[np.arange(cells) % 2_700].T.astype(np.int32))
    (folder / "barcodes.tsv.gz").write_bytes(gzip.compress("".join(f"c{each}-1\n" for each in range(cells)).encode()))
    (folder / "features.tsv.gz").write_bytes((PBMC / "features.tsv.gz").read_bytes())
    return folder


def read_10x(cells, ours):
    if ours:
        return partial(wp.io.read_cells, tenx_folder(cells))
    import scanpy

    return partial(scanpy.read_10x_mtx, tenx_folder(cells))


def on_spots(spots, function):
    names = {"TRACK_ID": "track", "POSITION_T": "t", "POSITION_X": "x", "POSITION_Y": "y"}
    return partial(function, spot_table(spots).rename(columns=names))


def trackmate_xml(spots):
    path, table = scratch() / "session.xml", spot_table(spots)
    spot = '<Spot ID="{0}" POSITION_X="{2}" POSITION_Y="{3}" POSITION_Z="{4}" POSITION_T="{5}" FRAME="{6}" />\n'
    with path.open("w") as file:
        file.write('<TrackMate><Model spatialunits="um" timeunits="min"><AllSpots>')
        file.writelines(spot.format(*row) for row in table.itertuples(index=False))
        file.write("</AllSpots><AllTracks>")
        for track, ids in table.groupby("TRACK_ID")["ID"]:
            edges = "".join(f'<Edge SPOT_SOURCE_ID="{each - 1}" SPOT_TARGET_ID="{each}" />\n' for each in ids[1:])
            file.write(f'<Track TRACK_ID="{track}">{edges}</Track>')
        file.write("</AllTracks></Model></TrackMate>")
    return partial(wp.io.read_movie, path)


def report(spots):
    result = on_spots(
        spots,
        lambda table: wp.migration.speeds(table.assign(well=table["track"] // 50, compound=table["track"] // 200)),
    )()
    return lambda: wp.report.speeds(result).html()


def speeds_command(spots, *options):
    folder, table, lines = scratch(), spot_table(spots), ["file,plate,well,compound,pixel_size,frame_interval"]
    for well, rows in table.groupby(table["TRACK_ID"] // 100):
        wp.io.write_csv(rows, folder / f"{well}.csv")
        lines.append(f"{well}.csv,P1,{well},C{well // 4},0.65,5")
    (folder / "layout.csv").write_text("\n".join(lines))
    return command("migration", "speeds", folder / "layout.csv", *options)


JOBS = [
    *(
        reading("read_counts", size, "{:,} genes by {:,}".format(*shape), partial(count_table, *shape))
        for size, shape in COUNTS.items()
    ),
    *(reading("read_movie", size, f"{spots:,} spots", partial(spot_table, spots)) for size, spots in SPOTS.items()),
    *(
        reading(name, size, f"{rows:,} rows", partial(cell_table, rows))
        for name in ("read_speeds", "read_labels", "read_values")
        for size, rows in CELLS.items()
    ),
    *(
        Job(
            "io.read_counts, Salmon",
            size,
            f"200,401 transcripts by {samples}",
            partial(salmon, samples),
            {"tximport": partial(tximport, samples)} if samples < 60 else {},
        )
        for size, samples in (("small", 2), ("usual", 6), ("large", 60))
    ),
    *(
        Job(
            "io.read_cells, 10x",
            size,
            "pbmc3k" if size == "usual" else f"{cells:,} cells of pbmc3k",
            partial(read_10x, cells, True),
            {"scanpy": partial(read_10x, cells, False)},
        )
        for size, cells in (("small", 270), ("usual", 2_700), ("large", 27_000))
    ),
    *(
        writing(size, f"{rows:,} rows", partial(result_table, rows), peer=size != "large")
        for size, rows in ROWS.items()
    ),
    writing("large", "20,000 genes by 1,000", partial(count_table, *COUNTS["large"])),
    *(
        Job(
            "io.write_workbook",
            size,
            f"{rows:,} rows",
            partial(workbook, rows, True),
            {"pandas": partial(workbook, rows, False)},
        )
        for size, rows in (("small", 1_000), ("usual", 20_000), ("large", 200_000))
    ),
    *(
        Job(
            "migration.speeds",
            size,
            f"{spots:,} spots",
            partial(on_spots, spots, lambda table: wp.migration.speeds(table)),
        )
        for size, spots in SPOTS.items()
    ),
    Job("io.read_movie, TrackMate's XML", "usual", "100,000 spots", partial(trackmate_xml, 100_000)),
    *(
        Job("report.speeds, with its plots", size, f"{spots:,} spots", partial(report, spots))
        for size, spots in SPOTS.items()
    ),
    *(
        Job(
            "wellpowered migration speeds --no-report",
            size,
            f"{spots:,} spots, 10,000 a file",
            partial(speeds_command, spots, "--no-report"),
        )
        for size, spots in SPOTS.items()
    ),
]
