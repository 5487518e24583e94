"""Numerical estimates, standard errors and intervals for one data set."""
