"""Run the examples of the manual, and rewrite the outputs and pictures that its pages show.

    python docs/make_examples.py [PAGE ...]

A block of `text` straight after an example shows what it printed; of several commands, what the last one did.
`text first 3` shows three lines. `pictures/NAME.png` is the file NAME.png that an example of the same page saves.
An example whose first line is a comment with "your" in it needs the reader's own files, and is not run.
"""

import io
import re
import shlex
import sys
import tempfile
import textwrap
import warnings
from contextlib import chdir, redirect_stdout
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from PIL import Image

import wellpowered as wp
from wellpowered.cli import main

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.rglob("*.md"))]
EXAMPLE = re.compile(
    r"^(?P<example>```(?P<language>python|sh)\n(?P<code>.*?)^```\n)"
    r"(?:\n(?P<fence>```text(?: first (?P<lines>\d+))?\n).*?^```\n)?",
    re.DOTALL | re.MULTILINE,
)
PICTURE = re.compile(r"!\[[^\]]*\]\(pictures/([\w-]+\.png)\)")
WIDTH, DPI, COLOURS = 116, 110, 128


def can_run(example: re.Match[str]) -> bool:
    code = example["code"]
    needs_files = re.match(r"#.*\byour\b", code, re.IGNORECASE)
    return not needs_files and (example["language"] == "python" or code.startswith("wellpowered "))


def run(example: re.Match[str], names: dict[str, object]) -> str:
    """Run an example in the working folder, and return what it printed."""
    if example["language"] == "python":
        with (
            redirect_stdout(io.StringIO()) as printed,
            pd.option_context("display.width", WIDTH, "display.max_columns", None, "display.max_colwidth", None),
        ):
            exec(compile(example["code"], "example", "exec"), names)
        return printed.getvalue()
    for line in example["code"].replace("\\\n", " ").splitlines():
        with redirect_stdout(io.StringIO()) as printed:
            if status := main(shlex.split(line, comments=True)[1:]):
                raise RuntimeError(f"{line} ended with status {status}")
    return printed.getvalue()


def shown(printed: str, most: str | None) -> str:
    lines = printed.rstrip().splitlines()
    if most and len(lines) > int(most):
        lines = [*lines[: int(most)], "..."]
    return "".join(textwrap.fill(line, WIDTH, subsequent_indent="    ") + "\n" for line in lines)


def with_outputs(text: str) -> str:
    """The page as it is after its examples have run in the working folder."""
    names: dict[str, object] = {}

    def replace(example: re.Match[str]) -> str:
        if not can_run(example):
            return example[0]
        printed = run(example, names)
        if not example["fence"]:
            return example[0]
        return f"{example['example']}\n{example['fence']}{shown(printed, example['lines'])}```\n"

    return EXAMPLE.sub(replace, text)


def rewrite(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder), mpl.rc_context({"savefig.dpi": DPI}):
        text = with_outputs(page.read_text(encoding="utf-8"))
        for name in PICTURE.findall(text):
            picture = Image.open(name).convert("RGB").quantize(COLOURS, Image.Quantize.MAXCOVERAGE)
            picture.save(DOCS / "pictures" / name, optimize=True)
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore", wp.WellpoweredWarning)
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        text = page.read_text(encoding="utf-8")
        if PICTURE.search(text) or any(example["fence"] for example in EXAMPLE.finditer(text)):
            rewrite(page)
