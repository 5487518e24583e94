"""Checks of matrix formulas, on instances with unequal dimensions, from the density alone."""
