import json

import pytest

from wellpowered.cli import main
from wellpowered.cli.app import GROUPS


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder


def test_the_index_links_a_working_report_of_every_analysis(demo, open_page):
    links = [link.get_attribute("href") for link in open_page(demo / "index.html").locator("a").all()]
    commands = {json.loads((demo / link).with_name("run.json").read_text())["command"].split()[0] for link in links}
    assert commands == {group.app.name[0] for group in GROUPS}
    for link in links:
        page = open_page(demo / link)
        assert page.locator(".answer, .opening > div").first.inner_text().strip()
        assert page.locator("h2").last.inner_text() == "Methods"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.locator("table").count() == page.locator(".table").count()
        page.close()


@pytest.mark.parametrize("folder", ["de", "markers", "cycle", "batch", "counts-data"])
def test_each_record_reproduces_its_run(demo, cli, tmp_path, folder):
    record = json.loads((demo / folder / "run.json").read_text())
    record["arguments"].append("--no-report")
    (tmp_path / "run.json").write_text(json.dumps(record))
    assert "Every table is identical" in cli("rerun", tmp_path / "run.json", "--out", tmp_path / "again")
