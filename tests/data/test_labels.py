import pytest

from wellpowered import WellpoweredError
from wellpowered.data.labels import encode


@pytest.mark.parametrize(
    "pair",
    [
        ("DMSO", "dmso "),
        ("WT", "wt"),
        ("ctrl", "\uff43\uff54\uff52\uff4c"),
        ("KO", "Ko"),
        ("T cell", "Tcell"),
        ("day 1", "Day1"),
        ("Drug A", "drug a"),
        ("Straße", "STRASSE"),
    ],
    ids=str,
)
def test_spellings_of_one_word_are_merged(pair):
    labels = encode([pair[0], *pair], "group")
    assert (labels.levels, list(labels.codes), len(labels.notes)) == ([pair[0]], [0, 0, 0], 1)


@pytest.mark.parametrize(
    "pair",
    [
        ("A", "a"),
        ("Dox", "Dox."),
        ("line B", "line b"),
        ("day 1 12", "day 11 2"),
        ("1 2", "12"),
        ("Ab", "aB"),
        ("5 mM", "5 MM"),
        ("a bc", "ab c"),
    ],
    ids=str,
)
def test_labels_that_may_differ_are_refused_and_both_remedies_work(pair):
    one, other = pair
    with pytest.raises(WellpoweredError, match=f"'group' has the labels '{one}' and '{other}'"):
        encode(pair, "group")
    assert encode([one, one], "group").levels == [one]
    assert set(encode([one, f"{other}_2"], "group").levels) == {one, f"{other}_2"}


@pytest.mark.parametrize(
    "pair", [("1 uM", "1 \u00b5M"), ("1 \u00b5M", "1 \u03bcM"), ("IL-6", "IL\u20136"), ("WT", "WT\u200b")]
)
def test_signs_that_look_alike_are_one_label(pair):
    assert encode([*pair, pair[0]], "treatment").levels == [pair[0]]
