"""Formulas, read by formulaic. It only parses them: nothing in a formula or a table is run as code.

Importing formulaic takes longer than a small fit, so a plain sum of columns does without it.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from wellpowered.core.errors import WellpoweredError, check_limit

if TYPE_CHECKING:
    from formulaic.parser.types import Factor

MOST_VARIABLES = 200
MOST_CROSSED = 10
USUAL_SPLINE_DF = 3
AS_FACTOR = ("C", "factor", "as.factor")
FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "numeric": lambda x: x,
    "as.numeric": lambda x: x,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "center": lambda x: x - x.mean(),
    "scale": lambda x: (x - x.mean()) / x.std(ddof=1),
}
_NAME = r"(?:`(?P<quoted>[^`]+)`|(?P<plain>[\w.]+))"
_CALL = re.compile(rf"(?P<function>[\w.]+)\(\s*{_NAME}\s*(?:(?:\^|\*\*)\s*(?P<power>[1-9]))?\s*\)")
_SPLINE = re.compile(rf"(?:spline|ns)\(\s*{_NAME}\s*(?:,\s*(?:df\s*=\s*)?(?P<df>[1-9]\d?)\s*)?\)")
_SUM_OF_NAMES = re.compile(r" *~ *[A-Za-z]\w*(?: *\+ *[A-Za-z]\w*)* *", re.ASCII)
# A random term is added to the rest, so a ~ or a + stands on each side of it, unless the formula ends there.
_RANDOM = re.compile(r"(?:^|(?<=[~+]))\s*\(\s*1\s*\|(?P<columns>\s*[\w.]+\s*(?::\s*[\w.]+\s*)*)\)\s*(?:\+|$|(?=-))")


class Variable(NamedTuple):
    """A column of the sheet, perhaps inside a function such as log()."""

    column: str
    function: str = ""
    power: int = 1
    #: The degrees of freedom of a spline, and otherwise 0.
    spline_df: int = 0


Term = tuple[Variable, ...]  # The intercept has no variable.


def split_random(formula: str) -> tuple[str, tuple[str, ...]]:
    """The formula without its term (1|patient), and the columns that together name the patient, if any."""
    masked = re.sub(r"`[^`]*`", lambda name: "x" * len(name[0]), formula)
    if "|" not in masked:
        return formula, ()
    term = _RANDOM.search(masked)
    if term is None or masked.count("|") > 1:
        raise WellpoweredError(
            f"The design {formula!r} may have one random term, added to the others as in '~ visit + (1|patient)'."
            " Random slopes, and nested or crossed random terms, are not fitted. Keep the one for the patient or"
            " animal, and write the others as ordinary terms."
        )
    names = re.finditer(_NAME, formula[term.start("columns") : term.end("columns")])
    fixed = (formula[: term.start()] + formula[term.end() :]).rstrip().removesuffix("+").rstrip()
    return "~ 1" if fixed.strip() in ("", "~") else fixed, tuple(name["quoted"] or name["plain"] for name in names)


@lru_cache(maxsize=256)
def parse(formula: str) -> tuple[Term, ...]:
    """The terms other than a random one."""
    bare = re.sub(r"`[^`]*`", "x", formula)
    check_limit("Operators in the design", len(re.findall(r"[-+:*/^]", bare)), MOST_VARIABLES)
    check_limit("Crossings (*) in the design", bare.count("*"), MOST_CROSSED)
    if re.search(r"(\^|\*\*)\s*(\d{2,}|[5-9])", bare):
        raise WellpoweredError(f"The design {formula!r} has a power above 4. Write out the terms that you need.")
    fixed = re.sub(r"\bsplines::(?=ns\()", "", split_random(formula)[0])
    if _SUM_OF_NAMES.fullmatch(fixed):
        return ((), *((Variable(name),) for name in dict.fromkeys(re.findall(r"\w+", fixed))))
    return _parse_any(fixed, formula)


def _parse_any(fixed: str, formula: str) -> tuple[Term, ...]:
    from formulaic import Formula, SimpleFormula

    advice = "Write it as in '~ batch + condition', with backticks round a name that has spaces or signs in it."
    try:
        parsed = Formula(fixed)
    except Exception as error:  # The parser also lets Python's own syntax errors through.
        reason = (str(error).splitlines() or [""])[0].rstrip(".")
        raise WellpoweredError(f"Cannot read the design {formula!r}: {reason}. {advice}") from error
    if not isinstance(parsed, SimpleFormula) or not len(parsed):
        raise WellpoweredError(f"The design {formula!r} must have terms after the ~ and none before it. {advice}")
    return tuple(tuple(_variable(factor) for factor in term.factors if not _is_one(factor)) for term in parsed)


def _is_one(factor: "Factor") -> bool:
    return factor.eval_method.value == "literal" and factor.expr == "1"


def _variable(factor: "Factor") -> Variable:
    if factor.eval_method.value == "lookup":
        return Variable(factor.expr)
    if spline := _SPLINE.fullmatch(factor.expr):
        return Variable(spline["quoted"] or spline["plain"], "spline", spline_df=int(spline["df"] or USUAL_SPLINE_DF))
    call = _CALL.fullmatch(factor.expr)
    if call and (call["function"] == "I" or (call["function"] in (*AS_FACTOR, *FUNCTIONS) and not call["power"])):
        function = "numeric" if call["function"] == "I" else call["function"]
        return Variable(call["quoted"] or call["plain"], function, int(call["power"] or 1))
    raise WellpoweredError(
        f"A design cannot compute {factor.expr!r}. It knows factor(x), numeric(x), log(x), log2(x), log10(x),"
        " log1p(x), sqrt(x), center(x), scale(x), I(x^2) and spline(x, 3). Put anything else in a column of the"
        " sample sheet, and backticks round a name that has brackets in it."
    )


@lru_cache(maxsize=256)
def coding(terms: tuple[tuple[int, ...], ...], levels: tuple[int, ...]) -> tuple[tuple[tuple[int, int], ...], ...]:
    """The columns of a full-rank treatment coding, each a product of (variable, level or -1 for a number)."""
    if terms == ((), *((index,) for index in range(len(levels)))):
        effects = ((index, level) for index, size in enumerate(levels) for level in (range(1, size) if size else [-1]))
        return ((), *((effect,) for effect in effects))
    return _code_any(terms, levels)


def _code_any(terms: tuple[tuple[int, ...], ...], levels: tuple[int, ...]) -> tuple[tuple[tuple[int, int], ...], ...]:
    """Variables and levels go to formulaic as numbers, so that it never sees the user's text."""
    from formulaic import Formula

    used = {index for term in terms for index in term}
    frame = pd.DataFrame(
        {f"v{index}": pd.Categorical([0], range(levels[index])) if levels[index] else [1.0] for index in used},
        index=[0],
    )
    text = " + ".join(["0", *(":".join(f"v{index}" for index in term) or "1" for term in terms)])
    names = Formula(text).get_model_matrix(frame, output="numpy", context={}).model_spec.column_names
    parts = (re.findall(r"v(\d+)(?:\[(?:T\.)?(\d+)\])?", name) for name in names)
    return tuple(tuple((int(index), int(level or -1)) for index, level in column) for column in parts)
