"""The method of a fit, in a paragraph that a paper can use."""

import pandas as pd

from datarich import __version__
from datarich.core.words import counted
from datarich.data.adoption import Adoption, after_leaving
from datarich.data.panel import Panel
from datarich.effects.cells import always_treated
from datarich.effects.diagnostics import outcome_rank
from datarich.effects.estimates import Estimator
from datarich.effects.staggered.design import Adopting
from datarich.effects.staggered.estimator import Staggered
from datarich.effects.switching.estimator import Switching

_SHOWN_SHARE = 0.05  # of the weighted controls, below which they go unmentioned
_REFERENCES = {
    "Arkhangelsky et al. (2021)": "Arkhangelsky, D., Athey, S., Hirshberg, D. A., Imbens, G. W. "
    "and Wager, S. (2021). Synthetic difference-in-differences. American Economic Review, "
    "111(12), 4088-4118.",
    "Bai (2009)": "Bai, J. (2009). Panel data models with interactive fixed effects. "
    "Econometrica, 77(4), 1229-1279.",
    "Borusyak et al. (2024)": "Borusyak, K., Jaravel, X. and Spiess, J. (2024). Revisiting "
    "event-study designs: robust and efficient estimation. Review of Economic Studies, 91(6), "
    "3253-3285.",
    "Shah (2025)": "Shah, A. (2025). Data-Rich Personalized Causal Inference. PhD thesis, "
    "Massachusetts Institute of Technology.",
}


def unit_name(panel: Panel) -> str:
    return " and ".join(map(str, panel.units.names))


def cell_name(panel: Panel) -> str:
    """Such as "state-year"."""
    return "-".join(map(str, [*panel.units.names, panel.measurements.name]))


def design_in_words(panel: Panel, staggered: bool) -> str:
    rows = panel.observations()
    changing = rows.by_unit(rows.treatments == 1) * rows.by_unit(rows.treatments == 0) > 0
    if not changing.any():
        return "No unit changes treatment"
    if not staggered:
        return "Treatment switches on and off"
    if changing.sum() == 1:
        return "One unit adopts the treatment"
    together = len(Adoption(rows, panel.positions).cohorts) == 1
    return "Units adopt the treatment together" if together else "Adoption is staggered"


def weighting(panel: Panel) -> str:
    return "" if panel.observations().weights is None else f", weighted by {panel.weight_name}"


def sample(panel: Panel) -> str:
    n, m = panel.shape
    units = f"{counted(n, 'unit')} ({unit_name(panel)})"
    return f"{units} and {counted(m, 'period')} ({panel.measurements.name})"


def _adoption(fit: Adopting, panel: Panel) -> list[str]:
    sentences = []
    if unseen := int(always_treated(fit.observations).sum()):
        sentences.append(f"We left out {counted(unseen, 'unit')} never observed untreated.")
    if fit.uses_later_cells:
        sentences.append("We assumed that the effect ends when the treatment does.")
    elif after_leaving(panel.observations()).any():
        sentences.append("Where a unit's treatment ended, we left out its later observations.")
    if not isinstance(fit.estimator, Staggered):
        return [
            *sentences,
            "Untreated outcomes were imputed from unit and period effects fitted to the untreated "
            "observations, as in Borusyak et al. (2024).",
            "This assumes parallel trends and no anticipation.",
        ]
    ranks = list(fit.estimator.ranks.values())
    factors = ""
    if any(ranks):
        most = "up to " if len(set(ranks)) > 1 else ""
        factors = f" and {most}{counted(max(ranks), 'latent factor')} measured before adoption"
    sentences.append(
        "Each cohort of adopters was compared with the units not yet treated, allowing for "
        f"{unit_name(panel)} and {panel.measurements.name} effects{factors}."
    )
    weighted = ""
    if (share := fit.estimator.share) > _SHOWN_SHARE:
        weighted = " with the weighted controls"
        sentences.append(
            "A second comparison weighted the controls to match the cohort's earlier outcomes, as "
            f"in Arkhangelsky et al. (2021). The estimate is the mean of the two, with weight "
            f"{share:.2f} on the second."
        )
    assumption = f"parallel trends{weighted}"
    if any(ranks):
        assumption = "that whatever drives both adoption and later outcomes shows in earlier ones"
    sentences.append(f"This assumes no anticipation, and {assumption}.")
    if any(ranks) and not all(ranks):
        cohorts = counted(ranks.count(0), "cohort")
        sentences.append(f"For {cohorts} with no factor, it assumes parallel trends{weighted}.")
    return sentences


def _switching(fit: Switching, rank: int) -> list[str]:
    terms = [] if fit.by_period else ["unit and period effects"]
    if rank:
        terms.append(counted(rank, "latent factor"))
    if fit.lags:
        terms.append(f"the outcomes and treatments of {counted(fit.lags, 'earlier period')}")
    method = (
        "a doubly robust regression in each period"
        if fit.by_period
        else "one regression over all periods, with interactive effects as in Bai (2009)"
    )
    return [
        f"The estimator is {method}, adjusting for {', '.join(terms) or 'nothing'}.",
        "This assumes no anticipation, and that those terms capture any other confounder.",
    ]


def standard_errors(panel: Panel, overall: pd.DataFrame, few_adopters: bool) -> str:
    """A sentence on how the overall effect's was found, or nothing if it has none."""
    if overall["se"].isna().all():
        return ""
    if few_adopters:
        return (
            "With so few adopters, the standard error comes from the "
            "controls' prediction errors, scaled to the adopters' own noise before adoption."
        )
    cluster = unit_name(panel) if panel.clusters is None else panel.cluster_name
    return f"Standard errors are clustered by {cluster}."


def method_paragraph(
    panel: Panel, fit: Estimator, ranks: dict[str, int], overall: pd.DataFrame, few_adopters: bool
) -> str:
    cells = "treated" if overall.index[0] == "att" else "observed"
    sentences = [
        f"We estimated the average effect of {panel.treatment_name} on {panel.outcome_name} over "
        f"the {cells} {cell_name(panel)} cells{weighting(panel)}, in a panel of {sample(panel)}."
    ]
    if isinstance(fit, Adopting):
        sentences += _adoption(fit, panel)
    elif isinstance(fit, Switching):
        sentences += _switching(fit, outcome_rank(ranks))
    else:
        sentences.append("The estimator is the doubly robust one of Shah (2025), Chapter 4.")
    if panel.covariate_names:
        names = dict.fromkeys(panel.covariate_columns)
        sentences.append(f"We also adjusted for {', '.join(names)}.")
    sentences.append(standard_errors(panel, overall, few_adopters))
    sentences.append(f"We used datarich {__version__}, which builds on Shah (2025).")
    text = " ".join(filter(None, sentences))
    return "\n".join([text, *(full for cited, full in _REFERENCES.items() if cited in text)])
