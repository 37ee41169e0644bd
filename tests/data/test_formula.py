"""A plain sum of columns is read without formulaic, and just as formulaic reads it."""

import subprocess
import sys

from hypothesis import given, settings, strategies as st

from wellpowered.data import formula

NAMES = st.sampled_from(["batch", "C", "I", "log", "lambda", "None", "x_1", "e5", "in", "Intercept"])


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(NAMES, min_size=1, max_size=5), st.sampled_from(["+", " + ", "  +"]))
def test_terms(names, plus):
    text = "~" + plus.join(names)
    assert formula.parse(text) == formula._parse_any(text, text)


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 2, 3, 11]), max_size=12).map(tuple))
def test_coding(levels):
    terms = ((), *((index,) for index in range(len(levels))))
    assert formula.coding(terms, levels) == formula._code_any(terms, levels)


def test_a_plain_design_does_not_import_formulaic():
    code = (
        "import sys, pandas; from wellpowered.data.design import build_design;"
        "build_design(pandas.DataFrame({'group': list('aabb')}), '~ group'); sys.exit('formulaic' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
