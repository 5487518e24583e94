"""Vectors and matrices of symbolic dimension.

A matrix is a noncommutative SymPy expression: `+`, `*` and `xreplace` work as usual, and 0 is a
zero of any shape. A vector is a column. A scalar is commutative, so a 1×1 product is wrapped in a
`Trace`, which prints without "tr". Never call `simplify`, `expand`, `diff` or `1/A` on a matrix.

| module | provides |
| --- | --- |
| `nodes` | `MatrixVariable`, the inert nodes, `get_shape` and `has_matrices` |
| `operations` | shape-checked constructors, such as `multiply`, `dot`, `invert` and `make_sum` |
| `normal_form` | `normalize`, under which equal polynomials are identical, and `is_zero_matrix` |
| `compact_form` | `compact`: the shortest form, in groups such as x̄ − μ and S |
| `differentials` | `compute_differential`, `compute_matrix_gradient` and `compute_jacobian` |
| `moments` | `compute_expectation` and `compute_covariance` of a polynomial in the sample |
| `network` | the index notation in which those modules rearrange a product |
| `sympy_forms` | conversion to and from `sympy.MatrixExpr`, for Python callers |
"""
