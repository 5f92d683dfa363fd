"""The works that a methods paragraph may cite."""

_REFERENCES = {
    "Abadie et al. (2010)": "Abadie, A., Diamond, A. and Hainmueller, J. (2010). Synthetic control "
    "methods for comparative case studies: estimating the effect of California's tobacco control "
    "program. Journal of the American Statistical Association, 105(490), 493-505.",
    "Anderson and Hsiao (1982)": "Anderson, T. W. and Hsiao, C. (1982). Formulation and estimation "
    "of dynamic models using panel data. Journal of Econometrics, 18(1), 47-82.",
    "Arkhangelsky et al. (2021)": "Arkhangelsky, D., Athey, S., Hirshberg, D. A., Imbens, G. W. "
    "and Wager, S. (2021). Synthetic difference-in-differences. American Economic Review, "
    "111(12), 4088-4118.",
    "Bai (2009)": "Bai, J. (2009). Panel data models with interactive fixed effects. "
    "Econometrica, 77(4), 1229-1279.",
    "Borusyak et al. (2024)": "Borusyak, K., Jaravel, X. and Spiess, J. (2024). Revisiting "
    "event-study designs: robust and efficient estimation. Review of Economic Studies, 91(6), "
    "3253-3285.",
    "Breitung et al. (2022)": "Breitung, J., Kripfganz, S. and Hayakawa, K. (2022). Bias-corrected "
    "method of moments estimators for dynamic panel data models. Econometrics and Statistics, 24, "
    "116-132.",
    "Callaway and Sant'Anna (2021)": "Callaway, B. and Sant'Anna, P. H. C. (2021). "
    "Difference-in-differences with multiple time periods. Journal of Econometrics, 225(2), "
    "200-230.",
    "Goodman-Bacon, 2021": "Goodman-Bacon, A. (2021). Difference-in-differences with variation in "
    "treatment timing. Journal of Econometrics, 225(2), 254-277.",
    "Sant'Anna and Zhao (2020)": "Sant'Anna, P. H. C. and Zhao, J. (2020). Doubly robust "
    "difference-in-differences estimators. Journal of Econometrics, 219(1), 101-122.",
    "Shah (2025)": "Shah, A. (2025). Data-Rich Personalized Causal Inference. PhD thesis, "
    "Massachusetts Institute of Technology.",
    "Wooldridge, 1999": "Wooldridge, J. M. (1999). Distribution-free estimation of some nonlinear "
    "panel data models. Journal of Econometrics, 90(1), 77-97.",
}


def with_references(text: str) -> str:
    """The text, and then a line for each work that it cites."""
    return "\n".join([text, *(full for cited, full in _REFERENCES.items() if cited in text)])
