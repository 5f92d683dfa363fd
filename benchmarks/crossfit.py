"""Cross-Fitted-SVD at N = M = 1000, against a transcription with 24 full decompositions."""

from collections.abc import Iterator

import numpy as np

import datarich as dr
from benchmarks.timing import Ratio, timed
from datarich.studies.simulations import effects as study
from tests import literal


def run() -> Iterator[Ratio]:
    rng = np.random.default_rng(0)
    data = study.Data(1000, 1000)
    ranks = (3, 12, 9)
    truth = study.draw_truth(rng, **{name: getattr(data, name) for name in study.TRUTH})
    panel = dr.Panel(**study.generate(data, truth, rng))
    slow, expected = timed(lambda: literal.effects(panel.outcomes, panel.treatments, ranks, 0.05))
    for precision in (None, "double"):
        method = dr.CrossFittedSVD(ranks, precision=precision)
        fast, table = timed(lambda m=method: dr.treatment_effects(panel, method=m).table(), 7)
        gap = np.abs((table["estimate"] - expected["estimate"]) / expected["se"]).max()
        name = f"Cross-Fitted-SVD, {precision or 'default'} precision / full SVDs"
        yield Ratio(name, fast, slow, f"within {gap:.0e} standard errors")
