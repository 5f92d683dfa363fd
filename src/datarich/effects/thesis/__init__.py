"""The thesis's estimators of treatment effects."""
