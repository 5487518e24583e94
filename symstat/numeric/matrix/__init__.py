"""Numerical instances of models with vectors and matrices."""
