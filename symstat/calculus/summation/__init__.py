"""Closed forms of sums over the integers, selected by the form of their terms."""
