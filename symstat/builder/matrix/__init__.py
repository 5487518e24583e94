"""Models with vectors and matrices of symbolic dimension."""
