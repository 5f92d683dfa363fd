"""The style of plots and pages, which knows no method."""
