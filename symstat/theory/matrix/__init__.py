"""The rules that serve the general goals in a model with vectors or matrices."""
