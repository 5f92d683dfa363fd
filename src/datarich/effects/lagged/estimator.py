"""The estimator of appendix 4.I, whose overall effect is that of always against never treated."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from datarich.core.choices import explained, filled
from datarich.core.errors import EstimationError
from datarich.effects.cells import Cells
from datarich.effects.estimates import Request, Rows
from datarich.effects.estimator import Estimator, Problem
from datarich.effects.lagged.carryover import with_carry_over
from datarich.effects.lagged.sequences import Sequences
from datarich.effects.lagged.specification import LaggedSpecification
from datarich.effects.switching.adjustment import MIN_ARM
from datarich.effects.switching.choose import SPARE, has_large_periods
from datarich.panel_models.rank import rank_obstacle


class Lagged(Estimator):
    """If the data cannot answer, it has no `sequences`, and a `refusal` says why."""

    title = "lagged_effects"
    words = "The estimator is that of Shah (2025), appendix 4.I."
    designs = ("switching",)
    takes = "covariates", "clusters"
    absorbs = ()  # since each arm has its own slope on the last outcome
    fields = tuple(LaggedSpecification.names())

    def __init__(self, problem: Problem, spec: LaggedSpecification) -> None:
        super().__init__(problem, spec)
        self.sequences = None
        self.refusal = ""
        history = problem.models.lagged
        try:
            # Choosing stops where the data cannot answer, and this finds the reason again.
            self.sequences = Sequences(history, with_carry_over(history, spec, not spec.pooled))
        except EstimationError as error:
            self.refusal = str(error)

    @classmethod
    def obstacle(cls, problem: Problem, stated: LaggedSpecification) -> str:
        problem.panel.require_even_steps()
        ranks = stated.rank, stated.period_rank, stated.assignment_rank
        return rank_obstacle(problem.panel.shape, *ranks)

    @classmethod
    def choose(cls, problem: Problem, stated: LaggedSpecification) -> LaggedSpecification:
        history = problem.models.lagged
        rows = history.rows
        before = rows.earlier(history.positions, 1)
        lagging = rows.only(rows.complete & (before >= 0) & rows.complete[before])
        spec = stated
        if not has_large_periods(lagging, MIN_ARM):
            spec = filled(spec, "there are too few periods, or too few cells in each", pooled=True)
        with suppress(EstimationError):
            if not spec.pooled:
                apart = with_carry_over(history, spec, by_arm=True)
                trial = Sequences(history, apart)
                if trial.has_overlap or spec.pooled is False:
                    apart = filled(apart, "the periods are large, and have overlap", pooled=False)
                    outcome, assignment = trial.ranks.values()
                    return filled(apart, SPARE, period_rank=outcome, assignment_rank=assignment)
                spec = explained(spec, "too many periods lack overlap on their own", pooled=True)
            spec = with_carry_over(history, spec, by_arm=False)
            return replace(spec, period_rank=None, assignment_rank=None)
        return spec

    def rows(self, request: Request) -> Rows:
        if self.sequences is None:
            return Rows.refused(1, self.refusal)
        always = np.ones(self.problem.panel.shape[1] - 1)
        return self.sequences.rows([(always, 0 * always)], request.clusters)

    @property
    def ranks(self) -> dict[str, int]:
        return self.sequences.ranks if self.sequences else {}

    @property
    def covariates_used(self) -> tuple[bool, ...]:
        if self.sequences is None:
            return (True,) * len(self.problem.panel.covariate_names)
        if self.spec.pooled:
            return tuple(
                self.sequences.carry_over.fit.covariates_used() | self.problem.fixed_covariates
            )
        return Cells.of_rows(self.problem.rows).varying_covariates()

    @property
    def always_treated(self) -> str:
        return "They are kept in the averages."

    @property
    def notes(self) -> tuple[str, ...]:
        notes = {
            "The noise is serially correlated, so alpha comes from the effects by lag.": "serial",
            "The periods are too thin to stand alone, so all share one effect.": "pooled",
        }
        return tuple(
            n for n, field in notes.items() if self.sequences and getattr(self.spec, field)
        )
