"""Integration, summation and maximization under assumptions."""
