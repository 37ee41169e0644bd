"""Users' names stay text in every command's report, figures, CSV files and workbook."""

import csv
import re
import shlex
import zipfile
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import wellpowered as wp

NAMES = ["<script>alert(1)</script>", "=1+1", "$x^$", "a|b", "</td><i>_{0}%s\\", "-Dox"]
CODE = "open('ran', 'w')"  # A column name, which leaves a file if it is ever evaluated.
SHEET = "counts.csv --samples samples.csv"
COMMANDS = [
    "migration speeds layout.csv",
    "migration fit speeds.csv --control =1+1 --draws 60",
    f'counts check {SHEET} --design "~ `{CODE}`"',
    f'counts thin {SHEET} --group "{CODE}" --control "$x^$"',
    f'de fit {SHEET} --design "~ `=batch` + `{CODE}`" --contrast "{CODE}" "$x^$" "{NAMES[0]}"',
    f"de transform {SHEET}",
    f'de pseudobulk cells.csv --labels labels.csv --sample "{CODE}" --min-cells 1',
    f'batch find {SHEET} --batch =batch --keep "~ `{CODE}`"',
    f'batch correct {SHEET} --batch =batch --keep "~ `{CODE}`"',
    f'batch factors {SHEET} --design "~ `{CODE}`" --factors 1',
    f'markers rank cells.csv --labels labels.csv --groupby "{CODE}"',
    "cycle fit values.csv --starts 2",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("names"), np.random.default_rng(1)
    genes = [*NAMES, *(f"g{each}" for each in range(150))]
    samples = [f"{name}{copy}" for copy in ("", "x") for name in NAMES]
    sheet = pd.DataFrame({CODE: [NAMES[0], "$x^$"] * 6, "=batch": ["=1+1"] * 6 + ["a|b"] * 6}, samples)
    sheet.to_csv(folder / "samples.csv", index_label="sample")
    means = rng.lognormal(5, 1, (len(genes), 1)) * np.ones(12)
    means[:6, ::2] *= 8
    counts = pd.DataFrame(rng.negative_binomial(20, 20 / (20 + means)), genes, samples)
    counts.assign(gene_name=genes).to_csv(folder / "counts.csv", index_label="gene")
    cells = [f"{name}{each}" for each in range(15) for name in NAMES]
    pd.DataFrame({CODE: NAMES * 15}, cells).to_csv(folder / "labels.csv", index_label="barcode")
    expression = rng.poisson(1 + 9 * np.tile(np.eye(6, 20), (15, 1)))
    pd.DataFrame(expression, cells, genes[:20]).to_csv(folder / "cells.csv", index_label="cell")
    values = np.cos(rng.uniform(0, 2 * np.pi, (90, 1)) + np.arange(6)) + rng.normal(0, 0.2, (90, 6))
    pd.DataFrame(values, cells, NAMES).to_csv(folder / "values.csv", index_label="cell")
    wells = pd.DataFrame(
        [(plate, name, name) for plate in NAMES[:3] for name in NAMES], columns=["plate", "well", "compound"]
    )
    speeds = wells.loc[wells.index.repeat(8)]
    speeds.assign(v=rng.gamma(4, 0.3, len(speeds))).to_csv(folder / "speeds.csv", index=False)
    for well in range(6):
        spots = pd.DataFrame({"track": NAMES * 4, "t": np.arange(24) // 6, "x": rng.random(24), "y": rng.random(24)})
        spots.to_csv(folder / f"={well}.csv", index=False)
    wells[:6].assign(file=[f"={well}.csv" for well in range(6)]).to_csv(folder / "layout.csv", index=False)
    return folder


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: " ".join(command.split()[:2]))
def test_names_stay_text(command, folder, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(folder)
    cli(*shlex.split(command), "--excel", "--figures", "svg", "--threads", 1, "--out", tmp_path)
    assert not Path("ran").exists()
    read_back = set()
    for path in tmp_path.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as file:
            cells = {cell for row in csv.reader(file) for cell in row}
        assert not [cell for cell in cells if re.match(r"[=+@]|-(?![\d.]|inf$)", cell)], path.name
        if len(path.read_bytes().splitlines()) > 1:
            table = wp.io.read_table(path)
            read_back |= {*table.columns, *table.to_numpy().ravel()}
    assert set(NAMES) <= read_back
    with zipfile.ZipFile(tmp_path / "results.xlsx") as workbook:
        assert not any(b"<f>" in workbook.read(name) for name in workbook.namelist())
    page = Page(tmp_path / "report.html")
    assert "i" not in page.tags and "alert(1)" not in page.texts
    for path in tmp_path.glob("figures/*.svg"):
        assert not {"script", "i"} & set(Page(path).tags), path.name
