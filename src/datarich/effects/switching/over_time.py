"""What the estimators of a treatment that switches, and of a dose, have in common."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from datarich.core.arrays import Array
from datarich.effects.cells import Estimand
from datarich.effects.estimates import Request
from datarich.effects.estimator import ADOPTION_ONLY, Estimator, Problem, Record
from datarich.effects.sensitivity.table import to_confounders
from datarich.effects.specification import FactorAdjustment
from datarich.effects.switching.lagged_panel import LaggedPanel
from datarich.panel_models.lags import lagged
from datarich.panel_models.rank import largest_rank, nearby_ranks, rank_obstacle

HORIZON = 12  # the last lag in a table, at most
UNEVEN = "The measurements are unevenly spaced, so a lag is one measurement, however long."


class OverTime(Estimator):
    def __init__(self, problem: Problem, spec: FactorAdjustment) -> None:
        super().__init__(problem, spec)
        self.lags = spec.lags or 0

    @classmethod
    def obstacle(cls, problem: Problem, stated: FactorAdjustment) -> str:
        panel = problem.panel
        if stated.rank and panel.groups is not None:
            return (
                f"effects for each {panel.group_name} and period take the place of hidden factors, "
                "so the rank must be 0"
            )
        if stated.lags:
            panel.gaps()  # which is an error if the periods have no order
        ranks = stated.rank, stated.assignment_rank, *(stated.ranks_by_unit or ())
        return rank_obstacle(panel.shape, *ranks)

    @property
    def history(self) -> LaggedPanel:
        return self.problem.models.lagged

    def record(self, estimand: Estimand) -> Record:
        assumption = "that those terms capture any other confounder"
        return replace(super().record(estimand), assumption=assumption)

    def fitted_effects(self) -> Array:
        """With those of earlier treatments, if the effect carries over."""
        effects = super().fitted_effects()
        if not self.carries_over:
            return effects
        by_lag = self.rows(Request("lag", self.estimand)).known
        doses = np.nan_to_num(self.problem.panel.treatments)
        for lag, effect in enumerate(by_lag[1:], 1):
            earlier = np.nan_to_num(lagged(doses, lag) - doses[:, :1])
            effects = effects + effect * earlier
        return effects

    def other_ranks(self) -> list[int]:
        return nearby_ranks(self.ranks["outcome"], largest_rank(min(self.problem.panel.shape)))

    @abstractmethod
    def error_scale(self, estimand: Any) -> float:
        """sigma nu of Chernozhukov et al. (2022), for the overall effect."""

    def sensitivity(
        self, overall: pd.Series, sizes: Iterable[float] | None, **options: Any
    ) -> pd.DataFrame | str:
        if options["restriction"] != "smoothness":
            return ADOPTION_ONLY
        return to_confounders(overall, self.error_scale(overall.name), sizes)
