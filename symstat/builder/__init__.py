"""Construction of a valid model from a user's declaration."""
