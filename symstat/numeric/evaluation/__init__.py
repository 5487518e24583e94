"""Numerical evaluation of expressions."""
