"""The pipeline's figures and report, from tables."""
