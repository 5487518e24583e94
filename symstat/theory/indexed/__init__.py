"""Theorems for chains, and for parameters indexed by units, levels or cells."""
