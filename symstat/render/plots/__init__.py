"""Specification and drawing of figures."""
