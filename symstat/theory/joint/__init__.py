"""Theorems about observations that are tuples, and about latent variables."""
