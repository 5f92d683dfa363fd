"""Simulations, and what plans, runs and summarises them."""
