"""Documents, problem sheets and the handbook, from lists of requests."""
