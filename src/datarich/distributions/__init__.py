"""Supports, statistics, norm balls and samplers."""
