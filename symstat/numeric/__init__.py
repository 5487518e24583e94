"""Numerical evaluation, quadrature and sampling."""
