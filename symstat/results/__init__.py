"""What a result is: its kind, its name and its topic. This package does not import SymPy."""
