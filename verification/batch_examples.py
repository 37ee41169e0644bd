"""The worked examples of docs/reference/batch.md, 20 replicates each. Run this file to print their table."""

import wellpowered as wp
from verification import Mark, _bulk

DESIGN, IGNORE = "batch in the design", "ignore the batch"
LEVEL = 0.05
CASES = (("A", "nb"), ("B", "nb"), ("C", "nb"), ("B", "zinb"))


def compare(example, law, test="lrt", **options):
    counts, samples, design = _bulk.read("zebrafish")
    return wp.batch.compare(
        counts, samples, keep=design, example=example, law=law, test=test, rng=1, **options
    ).methods.set_index("method")


def mark(what, row, *, states_level=True):
    rate, error = row["false_discovery_rate"], row["false_discovery_rate_se"]
    target = (f"{LEVEL}, within 2 se", rate <= LEVEL + 2 * error) if states_level else ()
    return Mark(f"example B, false discovery proportion: {what}", f"{rate:.3f} (se {error:.3f})", *target)


def run():
    yield mark(f"{DESIGN}, the default test", compare("B", "nb", "calibrated", methods=[DESIGN]).loc[DESIGN])
    methods = compare("B", "nb")
    yield mark(f"{DESIGN}, DESeq2's likelihood-ratio test", methods.loc[DESIGN])
    yield mark(f"{DESIGN}, DESeq2's Wald test", methods.loc[f"{DESIGN} (Wald)"])
    yield mark("for comparison, the batch ignored", methods.loc[IGNORE], states_level=False)


if __name__ == "__main__":
    for case in CASES:
        print(*case, compare(*case).round(3).to_csv(sep="|"), sep="\n", flush=True)
