"""Likelihoods and sample quality."""
