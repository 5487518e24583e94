"""Whether different values of the parameters give different distributions."""
