"""Expectations, exponential form and the distributions of statistics."""
