"""The separation of a log-density has minimal rank and equals the log-density."""

import pytest

from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.probability.exponential_form import compute_joint_form
from symstat.probability.separation import separate_log_density
from symstat.verification.factorization import check_log_density

UNIT = ("0 < p < 1",)


@pytest.mark.parametrize(
    ("declaration", "rank", "is_open"),
    [
        (Declaration(mass="p^(x^2)*(1-p)^(1-x)", support="0 <= x <= 1", where=UNIT), 1, True),
        (Declaration(mass="p*x + (1-p)*(1-x)", support="0 <= x <= 1", where=UNIT), 1, True),
        (Declaration(model="beta(a, 1 - a)"), 1, True),
        (Declaration(model="normal(a, a)"), 1, True),
        (Declaration(model="normal(a, a^2)", where=("a > 0",)), 2, False),
        (Declaration(model="censored(exponential(a), x >= c)"), 2, False),
        (Declaration(model="x ~ poisson(a); y ~ poisson(2*a)"), 1, True),
        (Declaration(model="y ~ normal(a + b*t, v)", covariates=("t",)), 3, True),
        (
            Declaration(
                density="exp(k*cos(x - m))/(2*pi*besseli(0, k))",
                support="-pi < x < pi",
                where=("k > 0",),
            ),
            2,
            True,
        ),
    ],
)
def test_exponential_form_has_minimal_rank(declaration, rank, is_open):
    model = build_model(declaration)
    form = compute_joint_form(model)
    assert (len(form.natural), form.is_open, form.has_mixed_terms) == (rank, is_open, False)
    assert check_log_density(model, [part.log_density for part in form.parts])


def test_inseparable_terms_are_kept_as_mixed_terms():
    model = build_model(Declaration(model="weibull(k, s)"))
    part = separate_log_density(model.samples[0], model)
    assert part.statistics == (read_formula_in(model, "log(x)"),)
    assert part.mixed_terms != 0
    assert check_log_density(model, [part.log_density])
