"""The method of a dynamic fit, in a paragraph that a paper can use."""

import pandas as pd

from datarich import __version__
from datarich.core.choices import BY_DEFAULT, STATED
from datarich.core.references import with_references
from datarich.core.words import counted, in_a_row
from datarich.counterfactual.dynamic.specification import Specification
from datarich.data.panel import Panel

_MODELS = {
    "linear": "a linear model",
    "logit": "a logit, by conditional likelihood,",
    "poisson": "a Poisson model, by conditional likelihood,",
}
_ALLOWED = {
    "feedback": "Treatment may follow earlier outcomes.",
    "drift": "We allowed for a confounder that is a random walk, by taking first differences with "
    "a few earlier values as instruments, by two-stage least squares. That is close to Anderson "
    "and Hsiao (1982).",
    "feedback-or-drift": "Treatment follows earlier outcomes. The estimates take that as feedback, "
    "and the intervals also span those of first differences with a few earlier values as "
    "instruments, close to Anderson and Hsiao (1982), which allow a confounder to drift as a "
    "random walk.",
    "serial-correlation": "The errors may be correlated over time, and treatment is taken not to "
    "follow earlier outcomes.",
    "neither": "Treatment is taken not to follow earlier outcomes.",
}
_CHOSEN = {
    "link": "the link",
    "lags": "the outcome's lags",
    "treatment_lags": "the treatment's lags",
    "covariate_lags": "the covariates' lags",
    "allow": "whether there is feedback",
    "serial_correlation": "the autocorrelation",
    "unit_slopes": "whether slopes differ between units",
    "basis": "the units' further terms",
}


def _terms(panel: Panel, spec: Specification) -> list[str]:
    """Each term beside the treatment, if the model has it."""
    covariates = ", ".join(dict.fromkeys(panel.covariate_columns))
    basis = "learned vector" if spec.learned else "trend or other vector"
    terms = {
        "unit effects": spec.unit_effects,
        "period effects": spec.time_effects,
        f"{counted(spec.treatment_lags, 'lag')} of the treatment": spec.treatment_lags,
        f"{counted(spec.lags, 'lag')} of the outcome": spec.lags,
        covariates: covariates,
        f"{counted(spec.covariate_lags, 'lag')} of the covariates": spec.covariate_lags,
        "a slope for each unit": spec.unit_slopes,
        "unit slopes on the covariates": spec.unit_slopes and spec.own_covariates and covariates,
        "slopes for each period": spec.time_slopes,
        f"unit slopes on {counted(len(spec.basis), basis)}": spec.basis,
        "the log of the exposure as an offset": panel.exposure is not None,
    }
    return [words for words, present in terms.items() if present]


def method_paragraph(panel: Panel, spec: Specification, parts: pd.Series) -> str:
    """`parts` are those of the variance of an overall effect."""
    n, m = panel.shape
    sentences = [
        f"We fitted {_MODELS[spec.link]} of {panel.outcome_name} on {panel.treatment_name} in "
        f"{counted(n, 'unit')} and {counted(m, 'period')}, with "
        f"{in_a_row(_terms(panel, spec) or ['no other term'])}.",
        _ALLOWED[spec.allow],
    ]
    if spec.adoption:
        sentences.append("Units adopt the treatment, so its lags give effects by time since then.")
    by_instruments = spec.instrumented or spec.allow == "drift"
    if spec.link == "linear" and not by_instruments and (spec.lags or spec.reacts):
        sentences.append("We corrected for the bias of lags as in Breitung et al. (2022).")
    elif spec.link == "linear" and spec.serial_correlation:
        serial = spec.serial_correlation
        sentences.append(f"Periods were weighted for noise with an autocorrelation of {serial:g}.")
    reasons = spec.reasons()
    names = [name for name in _CHOSEN if name != "covariate_lags" or panel.covariate_names]
    chosen = [_CHOSEN[name] for name in names if reasons[name] not in (STATED, BY_DEFAULT)]
    if chosen:
        sentences.append(f"The data decided {in_a_row(chosen)}.")
    if parts.notna().all():
        cluster = "unit" if panel.clusters is None else panel.cluster_name
        own = parts.iloc[1:].sum() / parts.sum() if parts.sum() else 0
        rest = (
            f"; {own:.0%} of the variance comes from the units' own terms" if own >= 0.005 else ""
        )
        sentences.append(f"Standard errors are clustered by {cluster}{rest}.")
    sentences.append(f"We used datarich {__version__}, which builds on Shah (2025), section 3.6.")
    return with_references(" ".join(sentences))
