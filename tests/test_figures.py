"""The pages of measured figures are rewritten row by row, and nothing else in them changes."""

import shutil

from benchmarks import page
from verification import Agreement, Mark, __main__ as checks


def test_a_timing_reaches_both_tables(tmp_path, monkeypatch):
    for name in ("FULL", "SHORT"):
        monkeypatch.setattr(page, name, tmp_path / name)
    page.FULL.write_text("| Job |\n| --- |\n| gone | x | 1 s | 1 MB | | |\n| kept | x | 2 s | 1 MB | | |\n")
    page.SHORT.write_text("Before\n\n| Job |\n| --- |\n| stale |\n\nAfter\n")
    title, job = next(iter(page.CHIEF.items()))
    page.record(f"| {job[0]} | {job[1]} | 3 ms | 9 MB | peer 6 ms | 2x |", [job, ("kept", "x")])
    assert list(page.timings()) == [job, ("kept", "x")]
    assert page.SHORT.read_text() == f"Before\n\n| Job |\n| --- |\n| {title} | 3 ms | peer 6 ms | 2x |\n\nAfter\n"


def test_a_check_rewrites_only_its_own_rows(tmp_path, monkeypatch):
    before = checks.PAGE.read_text(encoding="utf-8").splitlines()
    monkeypatch.setattr(checks, "PAGE", shutil.copy(checks.PAGE, tmp_path / "page.md"))
    old = [line for line in before if line.startswith("| de_quasi |")]
    new = "| de_quasi | Another figure | 1 | 1 | pass |"
    checks.put_row(new.replace("pass", "FAIL"))
    checks.put_row(new)
    checks.drop_other_rows("de_quasi", [new])
    start = before.index(old[0])
    assert checks.PAGE.read_text(encoding="utf-8").splitlines() == [*before[:start], new, *before[start + len(old) :]]


def test_agreement_is_not_called_a_pass():
    marks = (
        Mark("", "", "5%"),
        Mark("", "", "5%", False),
        Mark("", ""),
        Agreement("", "", "R"),
        Agreement("", "", "R", 0),
    )
    assert [mark.outcome for mark in marks] == ["pass", "FAIL", "", "agrees", "DIFFERS"]
