"""Definite integrals, by a substitution that turns the integrand into a sum of known kernels."""
