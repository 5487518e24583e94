"""Seeded points at which claims are tested."""
