"""Panels, and reading and writing tables."""
