"""The quasi-likelihood test on an unfiltered table, beside edgeR's usual pipeline with its filter and TMM.

The first 4 studies with effects of de_false_discoveries, at 3 v 3 and 5 v 5 from each of the four pools."""

from itertools import islice

import numpy as np

from verification import Agreement, _pools


def run():
    dealt = [study for name in _pools.MAIN for size in (3, 5) for study in islice(_pools.studies(name, size), 4)]
    ours = np.mean([list(_pools.judged(study, test="ql").values()) for study in dealt], axis=0)
    theirs = _pools.peer_scores("edger", dealt).mean(axis=0)
    for what, own, peer in zip(("False discoveries", "Power"), ours, theirs, strict=True):
        yield Agreement(what, f"{own:.3f}", f"within 0.02 of edgeR's {peer:.3f}", abs(own - peer) < 0.02)
