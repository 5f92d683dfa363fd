"""The default estimator for a treatment that switches on and off."""
