"""Families, factors and models, as frozen records."""
