"""One array of (field, slot, gene) holds the tallies, and then, in their place, the columns of the table."""

#: Every method tallies the cells that are not zero, and the sum on the linear scale.
DETECTED, TOTAL = 0, 1
#: Ranks add U - E[U] and its variance.
EXCESS, VARIANCE = 2, 3
RANK_FIELDS = 4
#: Moments add an origin, and the sums of differences from it and of their squares, over values that are not zero.
ORIGIN, FIRST, SECOND = 2, 3, 4
MOMENT_FIELDS = 5
#: A statistic that is not of ranks, and its degrees of freedom, wait clear of the ranks' fields.
SCORE, FREEDOM = 4, 5
#: So do p-values that are not the normal ones.
TAIL = FREEDOM
#: And the difference of the means over its standard deviation under shuffled labels.
SHUFFLED_SCORE = 6

COLUMNS = ("stat", "pvalue", "padj", "log2FoldChange", "auc", "fraction_in", "fraction_out")
STAT, PVALUE, PADJ, FOLD, AUC, FRACTION_IN, FRACTION_OUT = range(len(COLUMNS))
