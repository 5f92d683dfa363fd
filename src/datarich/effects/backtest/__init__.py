"""Trying the estimators on the user's own outcomes, under treatments that have no effect."""
