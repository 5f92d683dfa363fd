"""The method of a fit, in a paragraph that a paper can use."""

from importlib.metadata import version

from datarich.data.panel import Panel
from datarich.effects.cells import Estimand
from datarich.effects.diagnostics import outcome_rank
from datarich.effects.estimates import Estimator
from datarich.effects.staggered.design import Adopting
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.switching.estimator import Switching

_SHOWN_SHARE = 0.05  # of the weighted controls, below which they go unmentioned


def _factors(rank: int, most: bool = False) -> str:
    return f"{'up to ' * most}{rank} latent factor{'s' * (rank > 1)}"


def _adoption(fit: Adopting, unit: str, rank: int) -> str:
    if not isinstance(fit.estimator, Staggered):
        return (
            "Untreated outcomes were imputed from unit and period effects fitted to the untreated "
            "cells (Borusyak, Jaravel and Spiess, 2024). This assumes parallel trends and no "
            "anticipation."
        )
    text = (
        "Each cohort of adopters was compared with those not yet treated, given the level of each "
        f"{unit}"
    )
    if rank:
        text += (
            f" and {_factors(rank, len(fit.estimator.ranks) > 1)} estimated from earlier outcomes"
        )
    if (share := fit.estimator.share) > _SHOWN_SHARE:
        text += (
            f". Controls were weighted to match the cohort's history, as in Arkhangelsky et al. "
            f"(2021){f', for {share:.0%} of the estimate' * (share < 1)}"
        )
    return text + (
        ". This assumes no anticipation, and that whatever drives both adoption and later outcomes "
        "shows in the outcomes before adoption."
    )


def _switching(fit: Switching, rank: int) -> str:
    terms = ["unit and period effects"] * (not fit.by_period) + [_factors(rank)] * bool(rank)
    if fit.lags:
        terms.append(
            f"the outcomes and treatments of {fit.lags} earlier period{'s' * (fit.lags > 1)}"
        )
    method = (
        "a doubly robust regression in each period"
        if fit.by_period
        else "one regression over all periods, with interactive effects as in Bai (2009)"
    )
    return (
        f"The estimator is {method}, adjusting for {', '.join(terms) or 'nothing'}. This "
        "assumes no "
        "anticipation, and that any other confounder is captured by those terms."
    )


def method_paragraph(
    panel: Panel, fit: Estimator, ranks: dict[str, int], estimand: Estimand
) -> str:
    unit = " and ".join(map(str, panel.units.names))
    n, m = panel.shape
    weighted = "weighted " * (panel.observations().weights is not None)
    method = "The estimator is the doubly robust one of Chapter 4 of the thesis below."
    if isinstance(fit, Adopting):
        method = _adoption(fit, unit, outcome_rank(ranks))
    elif isinstance(fit, Switching):
        method = _switching(fit, outcome_rank(ranks))
    sentences = [
        f"We estimated the {weighted}average effect of {panel.treatment_name} on "
        f"{panel.outcome_name} over the {'treated' if estimand == 'att' else 'observed'} cells "
        "of a "
        f"panel by {unit} ({n:,}) and {panel.measurements.name} ({m:,}).",
        method,
        f"We also adjusted for {', '.join(map(str, panel.covariate_names))}."
        * bool(panel.covariate_names),
        "Standard errors are clustered by "
        f"{unit if panel.clusters is None else 'groups of units'}.",
        f"We used datarich {version('datarich')}, which builds on Shah (2025), Data-Rich "
        "Personalized Causal Inference, PhD thesis, Massachusetts Institute of Technology.",
    ]
    return " ".join(filter(None, sentences))
