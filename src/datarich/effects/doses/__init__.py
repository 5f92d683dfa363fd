"""The default estimator for a treatment that is a number."""
