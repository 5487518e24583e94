"""Sufficient statistics: factorization, minimality and completeness."""
