"""The overall effect by other methods, for comparison."""

from dataclasses import replace

from datarich.core.errors import EstimationError, InputError
from datarich.data.panel import Panel
from datarich.effects import choose, registry
from datarich.effects.design import Design
from datarich.effects.estimates import Request, Rows
from datarich.effects.estimator import Problem
from datarich.effects.specification import FactorAdjustment


def suited(problem: Problem) -> list[str]:
    """The names of the methods for this panel, from the simplest to the default."""

    def suits(name: str) -> bool:
        kind = registry.estimator(name)
        if problem.design not in kind.designs or not kind.is_rival(problem):
            return False
        same = name in registry.BASELINES or kind.prepared(problem.panel) is problem.panel
        return same and not choose.refusal(name, problem, FactorAdjustment())

    plainest, *others = registry.BASELINES
    return [*filter(suits, [plainest, *registry.PUBLISHED, *others]), registry.DEFAULT]


def overall(panel: Panel, name: str, design: Design | None = None, placebos: bool = True) -> Rows:
    """One row, for the effect on the treated. Without `placebos`, none are fitted for its error."""
    request = Request("overall", "att", clusters=panel.clusters, placebos=placebos)
    stated = FactorAdjustment(estimator=None if name == registry.DEFAULT else name)
    try:
        return replace(choose.fit(panel, stated, design).rows(request), counts={}, details={})
    except (EstimationError, InputError) as error:  # The method cannot take this panel.
        return Rows.refused(1, str(error))
