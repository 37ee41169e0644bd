"""Keep the timings in the docs: every row in benchmarks-full.md, and the chief ones again in benchmarks.md."""

import fcntl
import re
from contextlib import contextmanager
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
FULL, SHORT = DOCS / "benchmarks-full.md", DOCS / "benchmarks.md"
#: The rows of the short table: a title, and the job and input that it shows.
CHIEF = {
    "Differential expression, 7 samples": ("de.fit and de.test", "pasilla, 14,599 x 7"),
    "Differential expression, 109 samples": ("de.fit and de.test", "melanoma, 22,168 x 109"),
    "DESeq2's own test, 7 samples": ("de.fit and the Wald test", "pasilla, 14,599 x 7"),
    "The command `de fit --no-report`, start to exit": ("wellpowered de fit --no-report", "pasilla, 14,599 x 7"),
    "Repeated measures, 109 tumours": ("de.fit and de.test, repeated measures", "melanoma, 109 tumours"),
    "5,000 gene sets": ("de.gene_sets", "5,000 sets, 20,000 x 20"),
    "Markers, 50,000 cells in 10 groups": (
        "markers.rank, wilcoxon against the rest",
        "50,000 cells, 5,000 genes, 10 groups, csr",
    ),
    "Pseudobulk, 50,000 cells": ("de.pseudobulk", "50,000 cells"),
    "Cell-cycle phases, 100,000 cells": ("cycle.fit, by reference", "100,000 cells x 20,000 genes, sparse logs"),
    "Migration, 29,503 cells, per 1,000 effective draws": (
        "migration sampler, cellmig model",
        "screen.csv, 29,503 cells",
    ),
    "ComBat-seq, 21 samples": ("batch.correct, ComBat-seq", "10,228 genes x 21 samples"),
    "Reading Salmon's files, 6 samples": ("io.read_counts, Salmon", "200,401 transcripts by 6"),
}
TABLE_BODY = re.compile(r"(?<=--- \|\n)(?:\|.*\n)*")


def cells(row):
    return [cell.strip() for cell in row.split("|")[1:-1]]


def key(row):
    return tuple(cells(row)[:2])


@contextmanager
def edited_lines(path):
    """The lines of a page, to change in place. Other runs wait until they are written back."""
    with path.open("r+", encoding="utf-8") as page:
        fcntl.flock(page, fcntl.LOCK_EX)
        lines = page.read().splitlines()
        yield lines
        page.seek(0)
        page.write("\n".join(lines) + "\n")
        page.truncate()


def timings():
    """The rows of the full table, by job and input."""
    return {key(row): row for row in TABLE_BODY.search(FULL.read_text(encoding="utf-8"))[0].splitlines()}


def chief_rows(rows):
    for title, job in CHIEF.items():
        if job in rows:
            _, _, time, _, peers, ratio = cells(rows[job])
            yield f"| {title} | {time} | {peers} | {ratio} |"


def _replace_table(lines, rows):
    lines[:] = TABLE_BODY.sub(lambda _: "".join(f"{row}\n" for row in rows), "\n".join(lines) + "\n", 1).splitlines()


def record(row, order):
    """Put a row into both tables. Only the jobs in `order` are kept."""
    with edited_lines(FULL) as full, edited_lines(SHORT) as short:
        rows = timings() | {key(row): row}
        rows = {job: rows[job] for job in order if job in rows}
        _replace_table(full, rows.values())
        _replace_table(short, list(chief_rows(rows)))
