"""Numbers for the data of a model with vectors or matrices."""
