"""Uniformly minimum variance unbiased estimators, by the theorem of Lehmann and Scheffé."""
