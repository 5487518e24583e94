"""Models in which one observation is a tuple of scalar variables."""
