"""The difference of the treated and the untreated cells' means, which adjusts for nothing."""

import copy
from dataclasses import replace

import numpy as np

from datarich.data.panel import Panel
from datarich.effects.estimates import Request, Rows
from datarich.effects.estimator import Estimator, Problem
from datarich.effects.published.fixed_effects import slopes


class Difference(Estimator):
    title = "plain difference"
    words = "The estimator is least squares on the treatment alone."
    designs = "switching", "staggered", "doses"
    takes = "weights", "clusters", "doses", "arms"
    absorbs = ()

    @classmethod
    def prepared(cls, panel: Panel) -> Panel:
        """Its purpose is to show what the others' adjustments do, on the same cells."""
        rows = panel.observations()
        if not len(rows.covariates) and rows.groups is None:
            return panel
        rows = rows.only(rows.complete)
        plain = copy.copy(panel)
        plain.covariate_names = []
        plain.notes += ("The plain difference uses no covariates and no groups.",)
        return plain.with_observations(replace(rows, covariates=rows.covariates[:0]).grouped([]))

    @classmethod
    def is_rival(cls, problem: Problem) -> bool:
        """Not where the others leave out the arm in which units start."""
        return not problem.versus

    def rows(self, request: Request) -> Rows:
        rows = self.problem.panel.observations()  # with its levels, and not just their changes
        used = rows.only(rows.complete & request.subset(rows))
        pair = np.column_stack([used.treatments, used.outcomes])
        centred = pair - np.average(pair, axis=0, weights=used.weights)
        return slopes(used, pair, centred, 1, request.clusters)
