"""The normal form, the printers and the conversions keep the value of a matrix formula."""

import pickle
from functools import partial

import numpy as np
import pytest

from symstat.algebra.matrix.differentials import compute_matrix_gradient
from symstat.algebra.matrix.normal_form import is_zero_matrix, normalize
from symstat.algebra.matrix.sympy_forms import export_matrix_formula, import_formula
from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.matrix.instances import draw_instances
from symstat.theory.matrix.statistics import simplify_matrix

WHERE = ("z, a, b in R^p; A, B in R^(p x p); C in R^(d x p)", "Sigma positive definite, w > 0")
MODEL = build_model(
    Declaration("x ~ multivariate_normal(C*z, Sigma/w)", where=WHERE, covariates=("z", "w")),
    ["a", "b", "A", "B"],
)
read = partial(read_formula_in, MODEL)
IDENTITIES = [
    ("transpose(A*B*a)", "a^T*B^T*A^T"),
    ("inverse(2*A*B)", "B^-1*A^-1/2"),
    ("trace(A*a*b^T*B)", "dot(b, B*A*a)"),
    ("trace(C*A*C^T*Sigma)", "trace(A^T*C^T*Sigma*C)"),
    ("det(3*A*inverse(B^T))", "3^p*det(A)/det(B)"),
    ("stack(z)^T*diag(stack(w))*stack(x)", "sum(w*z*x^T)"),
    ("sum(dot(z, a)*A*z)", "A*sum(z*z^T)*a"),
    ("sum(dot(x - mean(x), x - mean(x)))", "(n - 1)*trace(var(x))"),
    ("trace(stack(z)*inverse(sum(z*z^T))*stack(z)^T)", "p"),
    ("inverse(A + B)*A", "identity(p) - inverse(A + B)*B"),
    ("(A*a*b^T)[1, 2]", "(A*a)[1]*b[2]"),
    (r"a^\top A^{-1} b", "bᵀ*transpose(inverse(A))*a"),
]


@pytest.mark.parametrize(("left", "right"), IDENTITIES)
def test_identity_is_proved_and_every_form_keeps_its_value(left, right):
    formula = read(left)
    assert is_zero_matrix(formula - read(right))
    forms = [
        normalize(formula),
        simplify_matrix(formula, MODEL),
        pickle.loads(pickle.dumps(formula)),
    ]
    forms += [read(format_source(form)) for form in forms]
    forms.append(import_formula(export_matrix_formula(formula), MODEL.symbols))
    for instance in draw_instances(MODEL):
        for form in forms:
            np.testing.assert_allclose(instance.evaluate(form), instance.evaluate(formula), 1e-7)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("A*B", "B*A"),
        ("a^T*A*b", "b^T*A*a"),
        ("trace(A*B)", "trace(A*B^T)"),
        ("sum(z*z^T)", "sum(z)*mean(z)^T"),
    ],
)
def test_different_formulas_have_different_normal_forms(left, right):
    assert not is_zero_matrix(read(left) - read(right))


@pytest.mark.parametrize(
    "text",
    [
        "log(det(A)^2)",
        "exp(dot(a, A*b))",
        "trace(A^2*B*A^T)/det(A + B)",
        "trace(A)*a^T*inverse(A)*b",
    ],
)
def test_gradient_agrees_with_a_finite_difference(text):
    scalar, matrix = read(text), read("A")
    gradient = compute_matrix_gradient(scalar, matrix)
    for instance in draw_instances(MODEL):
        value = instance.values[matrix]
        step = 1e-7 * np.random.default_rng(0).normal(size=value.shape)
        above, below = (instance.evaluate(scalar, {matrix: value + s * step}) for s in (1, -1))
        assert (instance.evaluate(gradient) * step).sum() == pytest.approx(
            (above - below) / 2, 1e-5
        )
