"""Numbers and ids as people type them give the values of a clean file, or a refusal."""

import pytest

import wellpowered as wp
from wellpowered import WellpoweredError
from wellpowered.data.annotation import plain_id


def column(name, cells, delimiter=","):
    return f"cell{delimiter}{name}\n" + "".join(f"c{row}{delimiter}{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["(1.5)", "2", "(0.25)", "12"],
        ["1.5-", "2", "0.25-", "12"],
        ["(1,5)", "2", "(0,25)", "12"],
        ["-1.5", "２", "-0.25", "１２"],
        ["-1.5 µm", "2 μm", "-0.25µm", "12\u00a0µm"],
        ["(1,5) %", "2 %", "(0,25) %", "12 %"],
    ],
)
def test_values(cells, write):
    assert wp.io.read_values(write(column("x", cells, ";")))["x"].tolist() == [-1.5, 2, -0.25, 12]


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["-1", "(2)", "3"], "'(2)'"),
        (["1 µm/min", "2 µm/h", "3 µm/min"], "µm/"),
        (["1 s"] * 40 + ["2 ms"], "'2 ms'"),
        (["1 s"] * 40 + ["2 m/s"], "'2 m/s'"),
        (["1k", "2k", "3k"], "'1k'"),
    ],
)
def test_what_could_mean_two_things_is_refused(cells, named, write):
    with pytest.raises(WellpoweredError) as raised:
        wp.io.read_speeds(write(column("v", cells)))
    assert named in str(raised.value)


def test_a_typed_unit_is_the_unit(write):
    speeds = wp.io.read_speeds(write(column("speed", ["12 µm/min", "0", "NA", "3.5 µm/min"])))
    assert speeds["speed"].dropna().tolist() == [12, 0, 3.5] and speeds.attrs["units"] == {"speed": "µm/min"}
    [movie] = wp.io.read_movie(write("track,time,x,y\n1,0 s,1 mm,0 mm\n1,30 s,1.5 mm,2 mm\n1,60 s,2 mm,2 mm\n"))
    assert movie.spots["t"].tolist() == [0, 0.5, 1] and movie.spots["x"].tolist() == [1000, 1500, 2000]


def test_times_that_repeat_are_labels(write):
    assert wp.io.read_values(write(column("time", ["24 h", "48 h"] * 4)))["time"].tolist() == ["24 h", "48 h"] * 4


def test_numbers_in_a_sample_sheet(write):
    text = "sample;score;dose;volume;mouse;age\na1;(1);1.000;1 000;m1;3,5\na2;2;10;20;1.200;4\n"
    sheet = wp.io.read_samples(write(text))
    assert sheet.to_numpy().tolist() == [["-1", "1000", "1000", "m1", "3.5"], ["2", "10", "20", "1.200", "4"]]


def test_totals_of_constant_columns(write):
    rows = "".join(f"{well}.csv,P1,{well},DMSO,0.65\n" for well in ("A1", "A2", "A3"))
    layout = wp.io.read_layout(write(f"file,plate,well,compound,pixel_size\n{rows}Total,,,,1.95\n"))
    assert layout["well"].tolist() == ["A1", "A2", "A3"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("7E+00", "7"), ("1.7E+01", "17"), ("1e+05", "100000"), ("７157", "7157"), ("7.16E+03", "7.16E+03")],
)
def test_ids_that_a_spreadsheet_formatted(typed, meant):
    assert plain_id(typed) == meant


def test_gene_sets_with_slips(write):
    rows = 'ONE,"20,013"\none,7\none,8\none,9\n' + "".join(f"{name},{n}\n" for name in ("Two", "TWO") for n in "123")
    sets = wp.io.read_gene_sets(write(f"set,gene\n{rows}"))
    assert sets == {"one": ["20013", "7", "8", "9"], "Two": ["1", "2", "3"], "TWO": ["1", "2", "3"]}


def test_a_list_of_genes_in_a_fence(write):
    assert wp.io.read_names(write("```csv\ngene\nTP53\nMYC\n```\n")) == ["TP53", "MYC"]


def test_a_first_gene_without_a_count_is_no_header(write):
    with pytest.raises(WellpoweredError, match="lacks a number on lines 1"):
        wp.io.read_counts(write("ENSG00000000003\tNA\nENSG00000000005\t7\nENSG00000000419\t9\n"))


def test_weights_lose_their_unit_and_doses_keep_it(write):
    rows = "a,21.5 g,0 µM\nb,19 g,0 µM\nc,23.1 g,2.5 µM\nd,20 g,2.5 µM\n"
    sheet = wp.io.read_samples(write(f"sample,weight,dose\n{rows}"))
    assert sheet["weight"].tolist() == ["21.5", "19", "23.1", "20"] and set(sheet["dose"]) == {"0 µM", "2.5 µM"}
