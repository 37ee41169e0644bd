import numpy as np
import pandas as pd

import wellpowered as wp
from wellpowered.report.page import Report, Section, Table

AWKWARD = ["</script><script>throw 1</script>", "=1+1", "$x^$", "a|b"]


def write_table(table, path):
    Report("t", [], [], [Section("s", [Table(table, "c")])], "").write(path)
    return path


def test_tables_sort_and_search(open_page, tmp_path):
    table = pd.DataFrame({"gene": [f"g{row}" for row in range(50)], "p": [np.nan, *10.0 ** -np.arange(49)]})
    page = open_page(write_table(table, tmp_path / "page.html"))
    first = page.locator("tbody td").first
    page.get_by_role("button", name="p", exact=True).click()
    assert first.inner_text() == "g49"
    page.get_by_role("button", name="p", exact=True).click()
    assert first.inner_text() == "g1"
    page.get_by_role("searchbox").fill("G33")
    assert page.locator("tbody td").all_inner_texts() == ["g33", "1e-32"]


def test_a_long_table_is_cut_to_keep_the_page_small(tmp_path):
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(200_000, 8)))
    assert write_table(table, tmp_path / "page.html").stat().st_size < 8e6


def test_awkward_names_stay_text(open_page, tmp_path):
    data = wp.migration.simulate(plates=2, wells=2, cells=8, effects=[0.1] * 8, rng=1).data
    number = data["compound"].factorize()[0] - 1
    data = data.assign(compound=np.array(AWKWARD)[number // 2], dose=number % 2 + 5 * data["offset"])
    report = wp.report.migration(wp.migration.fit(data.replace({"P1": "$^$"}), rng=1))
    report.write(tmp_path / "report.html")
    assert set(AWKWARD) <= set(open_page(tmp_path / "report.html").locator("td").all_inner_texts())
    assert "$x^$" in report.save_figures(tmp_path, "svg")[0].read_text()
