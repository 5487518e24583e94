"""Grading an answer against a derived result."""
