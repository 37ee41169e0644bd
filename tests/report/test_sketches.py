"""The page's own figures show what matplotlib's do."""

import subprocess
import sys
from io import BytesIO

import numpy as np
import pytest
from matplotlib import colormaps
from matplotlib.colors import to_rgba_array
from PIL import Image

import wellpowered as wp
from wellpowered.core.plotting import DIVERGING, RED, SCALES
from wellpowered.de.charts.marks import Axis, Chart, Grid, Marks
from wellpowered.report.expression.sketches import sketch
from wellpowered.report.page import Report, Section

MARKUP = "</script><img src=x onerror='throw 1'>"


def colour_at(canvas, x, y):
    image = Image.open(BytesIO(canvas.screenshot())).convert("RGB")
    return "#" + bytes(image.getpixel((x * image.width, y * image.height))).hex().upper()


@pytest.fixture
def canvas_of(open_page, tmp_path):
    def draw(shown):
        Report("", [], [], [Section("", [sketch(MARKUP, shown, "")])], "").write(tmp_path / "page.html")
        return open_page(tmp_path / "page.html").locator(".sketch.drawn canvas")

    return draw


@pytest.mark.parametrize("name", SCALES)
def test_scales_are_matplotlibs(name):
    colours = to_rgba_array(SCALES[name])
    np.testing.assert_allclose(colours, colormaps[name](np.linspace(0, 1, len(colours))), atol=0.02)


def test_a_dot_stands_at_its_values_and_is_named_in_plain_text(canvas_of):
    dots = Marks("dots", np.array([1, np.nan, 100, 1e4]), np.array([0, 1, 5, 10]), RED, 40, names=[*"ab", MARKUP, "d"])
    canvas = canvas_of(Chart(Axis(MARKUP, log=True), Axis(), [dots]))
    assert colour_at(canvas, 0.5, 0.46) == RED
    assert colour_at(canvas, 0.8, 0.7) == "#FFFFFF"
    canvas.hover(position={"x": 310, "y": 182})
    assert canvas.page.locator(".tip").inner_text() == MARKUP


def test_cells_take_the_colours_of_their_values(canvas_of):
    canvas = canvas_of(Grid(np.array([[-9, 1], [np.nan, 0]]), [], [], DIVERGING, (-1, 1), MARKUP, (4, 4)))
    seen = [colour_at(canvas, x, y) for y in (0.2, 0.6) for x in (0.25, 0.75)]
    assert seen == ["#053061", "#67001F", "#FFFFFF", "#F7F7F7"]


def test_the_report_of_one_contrast_needs_neither_matplotlib_nor_numba(tmp_path):
    made = wp.counts.simulate(genes=200, rng=1)
    made.data.to_csv(tmp_path / "counts.csv")
    made.samples.to_csv(tmp_path / "samples.csv")
    words = ["de", "fit", "counts.csv", "--samples", "samples.csv", "--design", "~ group", "--out", "out"]
    program = (
        f"import sys, wellpowered.cli as cli; print(cli.main({words}), {{'matplotlib', 'numba'}} & {{*sys.modules}})"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.endswith("0 set()\n"), done.stderr
    assert (tmp_path / "out/report.html").read_text().count('class="sketch"') == 6
