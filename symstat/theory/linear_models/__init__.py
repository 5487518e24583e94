"""Linear models: the least-squares projection."""
