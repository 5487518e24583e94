"""Priors, posteriors and Bayes rules, from the likelihood and the form of its kernel."""
