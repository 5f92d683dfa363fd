"""Sections 3.3 to 3.5: the model in which all of a unit's outcomes influence each other."""
