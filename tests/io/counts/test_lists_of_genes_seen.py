import pytest

import wellpowered as wp
from wellpowered import WellpoweredError


def test_genes_that_a_file_lacks_are_zero_if_asked(write):
    write("g3\t5\ng1\t2\n", "seen/a.txt")
    folder = write("g2\t1\ng3\t4\n", "seen/b.txt").parent
    with pytest.raises(WellpoweredError, match="--na-as-zero"):
        wp.io.read_counts(folder)
    read = wp.io.read_counts(folder, na_as_zero=True)
    assert read.counts.to_dict() == {"a": {"g3": 5, "g1": 2, "g2": 0}, "b": {"g3": 4, "g1": 0, "g2": 1}}
    assert "up to 1 of 3" in read.notes[1]


def test_blanks_in_files_are_zero_if_asked(write):
    write("g1\t5\ng2\tNA\ng3\t1\n", "blank/a.txt")
    folder = write("g1\t1\ng2\t4\ng3\t\n", "blank/b.txt").parent
    assert wp.io.read_counts(folder, na_as_zero=True).counts.to_numpy().tolist() == [[5, 1], [0, 4], [1, 0]]


def test_a_file_that_lists_zeros_and_lacks_genes_is_cut_short(write):
    write("g1\t5\ng2\t0\ng3\t1\n", "cut/a.txt")
    folder = write("g1\t1\ng2\t0\n", "cut/b.txt").parent
    with pytest.raises(WellpoweredError, match=r"cut short\.$"):
        wp.io.read_counts(folder, na_as_zero=True)
