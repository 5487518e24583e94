"""The distributions of statistics, for a sample of any size."""
