"""Section 3.7: covariates that are mismeasured or missing."""
