"""Conversion of a SymPy expression to a tree for printing."""
