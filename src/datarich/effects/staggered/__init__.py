"""The default estimator for a treatment that units adopt once."""
