"""Sparse pairwise Markov random fields (Remark 2.3)."""
