"""Invariants that relate the results of one model to its density and to each other."""
