"""Other authors' estimators of the effect of an adoption, by name."""
