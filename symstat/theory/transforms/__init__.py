"""Transformations of a model, and of its results back to the original."""
