"""The theorems, with one module or package for each topic."""
