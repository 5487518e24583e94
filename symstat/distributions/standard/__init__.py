"""The standard distributions: one class for each, with the facts that theorems use."""
