"""The maximum of a function of one variable."""
