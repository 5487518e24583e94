"""The least-squares projection, against NumPy."""

import numpy as np
import pytest
import sympy as sp

from symstat.engine.solver import DeclinedError
from symstat.theory.linear_models.projection import compute_projection


@pytest.mark.parametrize("column_count", [1, 3, 5])
def test_projection_agrees_with_lstsq(column_count):
    generator = np.random.default_rng(column_count)
    design, response = generator.integers(-9, 9, (8, column_count)), generator.integers(-9, 9, 8)
    gram = design.T @ design
    projection = compute_projection(sp.Matrix(gram), list(sp.Matrix(design.T @ response)))
    expected = np.linalg.lstsq(design, response, rcond=None)[0]
    assert list(map(float, projection.coefficients)) == pytest.approx(expected)
    assert float(projection.explained) == pytest.approx(np.sum((design @ expected) ** 2))
    assert float(projection.determinant) == pytest.approx(np.linalg.det(gram))


def test_orthogonal_columns_contribute_separate_terms():
    a, b, u, v = sp.symbols("a b u v")
    projection = compute_projection(sp.diag(a, b), [u, v])
    assert projection.coefficients == (u / a, v / b)
    assert projection.explained == u**2 / a + v**2 / b


def test_duplicate_column_is_declined():
    a, u = sp.symbols("a u")
    with pytest.raises(DeclinedError, match="linearly dependent"):
        compute_projection(sp.Matrix([[a, a], [a, a]]), [u, u])
