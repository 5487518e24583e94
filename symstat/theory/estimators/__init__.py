"""The properties of a statistic that the user gives, and comparisons of several."""
