"""The docs' examples run, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

import wellpowered as wp
from docs import make_api
from docs.make_examples import EXAMPLE, PAGES, PICTURE, can_run, with_outputs

ROOT = Path(__file__).parents[1]
TEXTS = {page: page.read_text(encoding="utf-8") for page in PAGES}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(can_run, EXAMPLE.finditer(TEXTS[page])))], ids=name_of
)
def test_examples_run_and_make_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not re.search(r"```text.*\n```", with_outputs(TEXTS[page]))
    assert [name for name in PICTURE.findall(TEXTS[page]) if not Path(name).exists()] == []


def test_only_the_outputs_are_rewritten():
    page = "Words\n\n```python\nprint(1, 2, sep='\\n')\n```\n\n```text first 1\n{}```\n\nMore\n\n```text\nkept\n```\n"
    assert with_outputs(page.format("stale\n")) == page.format("1\n...\n")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", TEXTS[page]):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_the_citation_is_of_this_version():
    assert f"version: {wp.__version__.partition('.dev')[0]}\n" in (ROOT / "CITATION.cff").read_text(encoding="utf-8")


def test_the_api_reference_names_all_that_is_public():
    def names(text):
        return re.findall(r"^- `([\w.]+)", text, re.MULTILINE)

    assert names((ROOT / "docs/api.md").read_text(encoding="utf-8")) == names(make_api.page())
