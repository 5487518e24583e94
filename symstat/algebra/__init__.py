"""SymPy extensions for statistics: sample sums, signs, simplification and the deadline."""
