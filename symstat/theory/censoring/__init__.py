"""Censoring by a status or at a failure: the ordinary models in which its questions are asked."""
