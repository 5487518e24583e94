"""Censoring by a status or at a failure: the likelihood of the data as they were recorded."""

import numpy as np
import pytest
from scipy import stats

import symstat
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.errors import InputError, Unsolved
from symstat.io.load import load_data
from symstat.numeric.density import compute_loglikelihood


def evaluate_loglikelihood(text, source, **options):
    model = build_model(Declaration(text, **options))
    data = load_data(model, source)
    return compute_loglikelihood(model, dict(zip(model.parameters, (1.5, 2.0), strict=True)), data)


def test_a_status_column_gives_densities_and_tails():
    reference = stats.norm(1.5, 2**0.5)
    expected = reference.logpdf([1, 3]).sum() + reference.logsf([-2, 3]).sum()
    source = {"x": [1, -2, 3, 3], "d": [1, 0, 1, 0]}
    assert evaluate_loglikelihood("censored(normal, d == 0)", source) == pytest.approx(expected)


@pytest.mark.parametrize(("source", "n"), [([3, 1, 9, 2, 3], None), ([1, 2, 3], 5)])
def test_units_surviving_the_last_failure_are_censored_there(source, n):
    reference = stats.weibull_min(1.5, scale=2)
    expected = reference.logpdf([1, 2, 3]).sum() + 2 * reference.logsf(3)
    actual = evaluate_loglikelihood("censored(weibull, failures = 3)", np.array(source, float), n=n)
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("censored(normal, failures = 2, left)", {"x": [3, -5, 4, 0]}),
        ("censored(normal, seen == 0, left)", {"x": [3, 3, 4, 3], "seen": [1, 0, 1, 0]}),
    ],
)
def test_censoring_on_the_left_gives_the_lower_tail(text, source):
    reference = stats.norm(1.5, 2**0.5)
    assert evaluate_loglikelihood(text, source) == pytest.approx(
        reference.logpdf([3, 4]).sum() + 2 * reference.logcdf(3)
    )


def test_failure_count_above_sample_size_is_rejected():
    with pytest.raises(InputError, match="no more can fail"):
        build_model(Declaration("censored(exponential, failures = 12)", n=10))


def test_status_with_several_codes_is_rejected():
    with pytest.raises(InputError, match="several codes"):
        evaluate_loglikelihood("censored(normal, d == 0)", {"x": [1, 2, 3], "d": [0, 1, 2]})


def test_the_estimate_is_derived_but_the_information_is_not():
    model = symstat.model("censored(exponential(theta), d == 0)")
    (estimate,) = model.mle().values()
    assert model.evaluate(estimate, x=[1, 2, 5], d=[1, 0, 1]) == pytest.approx(2 / 8)
    with pytest.raises(Unsolved, match="censoring times"):
        model.information()
