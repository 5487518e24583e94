"""The catalog of families, and the standard distributions."""
