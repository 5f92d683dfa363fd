"""The files of `datarich effects`, which the workflow must know without loading the library."""

EFFECTS_TABLES = (
    "overall",
    "by_measurement",
    "by_unit",
    "by_event_time",
    "by_cohort",
    "by_lag",
    "by_arm",
    "event_study",
    "paths",
    "placebos",
    "checks",
    "sensitivity",
    "relative_magnitudes",
    "comparison",
    "scales",
    "control_weights",
    "backtest",
)
EFFECTS_FILES = (
    *(f"{name}.csv" for name in EFFECTS_TABLES),
    "report.html",
    "figure.pdf",
    "figures.pdf",
    "table.tex",
    "specification.yaml",
)
