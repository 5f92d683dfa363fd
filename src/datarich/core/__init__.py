"""Supports, statistics, norm balls, solvers, samplers, inference, seeds and errors."""
