"""The statements of the named theorems that steps cite, for notes that state each one once."""

from __future__ import annotations

import re
from collections.abc import Iterator

import sympy as sp

from symstat.algebra.display_nodes import (
    Expectation,
    Factors,
    Given,
    Hat,
    Prime,
    Probability,
    Terms,
    Variance,
    make_label,
)
from symstat.engine.step import Sentence, Step, make_equation, make_relation, make_sentence

_THETA, _MU, _EPSILON, _ALPHA = sp.symbols("theta mu epsilon alpha")
_SIGMA2, _N, _K, _C, _R = sp.symbols("sigma2 n k c r")
_X, _Y, _T, _W, _G, _H = sp.symbols("x y T W g h")
_THETA_0, _THETA_1, _LAMBDA = sp.symbols("theta_0 theta_1 Lambda")
_TAU, _T_N = make_label("tau", _THETA), make_label("T", sub=[_N])
_Y_N, _Y_MEAN = make_label("Y", sub=[_N]), make_label("M", sub=[_N])
_VARIABLE = sp.Symbol("Y")


def _make_density(x: sp.Basic = _X, theta: sp.Basic = _THETA) -> sp.Expr:
    return make_label("density", x, given=[theta])


def _make_normal(variance: sp.Basic) -> sp.Expr:
    return make_label("N", sp.S.Zero, variance)


def _standardize(statistic: sp.Basic, center: sp.Basic) -> sp.Expr:
    return Factors(sp.sqrt(_N), Terms(statistic, -center))


# The name, the pattern by which a step cites it, and the statement.
_THEOREMS: tuple[tuple[str, str, Sentence], ...] = (
    (
        "Factorization theorem",
        "factorization (theorem|criterion)",
        make_sentence(
            "A statistic {} is sufficient for {} if and only if the joint density can be written "
            "{} for some functions {} and {}.",
            _T, _THETA,
            make_equation(
                _make_density(),
                Factors(make_label("g", make_label("T", _X), given=[_THETA]), make_label("h", _X)),
            ),
            _G, _H,
        ),
    ),
    (
        "Lehmann–Scheffé criterion",
        "Lehmann–Scheffé criterion",
        make_sentence(
            "Suppose that for any two samples {} and {}, the ratio {} does not depend on {} if and "
            "only if {}. Then {} is minimal sufficient.",
            _X, _Y, _make_density() / _make_density(_Y), _THETA,
            make_equation(make_label("T", _X), make_label("T", _Y)), _T,
        ),
    ),
    (
        "Lehmann–Scheffé theorem",
        "Lehmann–Scheffé(?! criterion)",
        make_sentence(
            "An unbiased estimator of {} with finite variance that is a function of a complete "
            "sufficient statistic is the unique UMVUE of {}.",
            _TAU, _TAU,
        ),
    ),
    (
        "Rao–Blackwell theorem",
        "Rao–Blackwell",
        make_sentence(
            "If {} is sufficient and {} is an estimator with finite variance, then {} is an "
            "estimator with the same mean, and {}.",
            _T, _W, Expectation(_W, _T),
            make_relation(Variance(Expectation(_W, _T)), "<=", Variance(_W)),
        ),
    ),
    (
        "Basu’s theorem",
        "Basu",
        make_sentence(
            "A complete sufficient statistic is independent of every ancillary statistic."
        ),
    ),
    (
        "Cramér–Rao inequality",
        "Cramér–Rao(?! inequality does not)",
        make_sentence(
            "Suppose that the support does not depend on {}, that differentiation and integration "
            "can be interchanged, and that the information {} of the sample is positive and "
            "finite. Then every unbiased estimator {} of {} has {}.",
            _THETA, make_label("information", _THETA), _W, _TAU,
            make_relation(
                Variance(_W), ">=", Prime(_TAU, 1) ** 2 / make_label("information", _THETA)
            ),
        ),
    ),
    (
        "Invariance of the MLE",
        "[Ii]nvariance",
        make_sentence(
            "If {} is a maximum likelihood estimator of {}, then {} is one of {}.",
            Hat(_THETA), _THETA, make_label("tau", Hat(_THETA)), _TAU,
        ),
    ),
    (
        "Neyman–Pearson lemma",
        "Neyman–Pearson",
        make_sentence(
            "For {} against {}, a test of size {} that rejects when {} and accepts when {}, for "
            "some {}, is most powerful among the tests of level {}.",
            make_equation(_THETA, _THETA_0), make_equation(_THETA, _THETA_1), _ALPHA,
            *(
                make_relation(
                    _make_density(theta=_THETA_1), sign, Factors(_K, _make_density(theta=_THETA_0))
                )
                for sign in (">", "<")
            ),
            make_relation(_K, ">=", 0), _ALPHA,
        ),
    ),
    (
        "Karlin–Rubin theorem",
        "Karlin–Rubin",
        make_sentence(
            "Suppose that for all {} the likelihood ratio {} is a nondecreasing function of {}. "
            "Then a test that rejects when {} and accepts when {} is uniformly most powerful of "
            "its size for {} against {}.",
            make_relation(_THETA_1, ">", _THETA),
            _make_density(theta=_THETA_1) / _make_density(), _T,
            make_relation(_T, ">", _C), make_relation(_T, "<", _C),
            make_relation(_THETA, "<=", _THETA_0), make_relation(_THETA, ">", _THETA_0),
        ),
    ),
    (
        "Wilks’s theorem",
        "Wilks",
        make_sentence(
            "In a regular model, if the null hypothesis imposes {} independent smooth constraints "
            "and the true parameter is an interior point that satisfies them, then the likelihood "
            "ratio {} has {} converging in distribution to chi-squared with {} degrees of freedom.",
            _R, _LAMBDA, -2 * sp.log(_LAMBDA), _R,
        ),
    ),
    (
        "Law of large numbers",
        "law of large numbers",
        make_sentence(
            "The mean of {} independent, identically distributed variables with finite "
            "expectation {} converges in probability to {}.",
            _N, _MU, _MU,
        ),
    ),
    (
        "Central limit theorem",
        r"central limit theorem|\bCLT\b",
        make_sentence(
            "If {} is the mean of {} independent, identically distributed variables with "
            "expectation {} and finite variance {}, then {}.",
            _Y_MEAN, _N, _MU, _SIGMA2,
            make_relation(_standardize(_Y_MEAN, _MU), "->d", _make_normal(_SIGMA2)),
        ),
    ),
    (
        "Delta method",
        "delta method",
        make_sentence(
            "If {} and {} is differentiable at {}, then {}.",
            make_relation(_standardize(_T_N, _MU), "->d", _make_normal(_SIGMA2)), _G, _MU,
            make_relation(
                _standardize(make_label("g", _T_N), make_label("g", _MU)),
                "->d",
                _make_normal(Factors(Prime(make_label("g", _MU), 1) ** 2, _SIGMA2)),
            ),
        ),
    ),
    (
        "Slutsky’s theorem",
        "Slutsky",
        make_sentence(
            "If {} and {} for a constant {}, then {} and {}.",
            make_relation(_T_N, "->d", _T), make_relation(_Y_N, "->p", _C), _C,
            make_relation(Terms(_T_N, _Y_N), "->d", Terms(_T, _C)),
            make_relation(Factors(_Y_N, _T_N), "->d", Factors(_C, _T)),
        ),
    ),
    (
        "Cochran’s theorem",
        "Cochran",
        make_sentence(
            "If the sum of squares of {} independent standard normal variables is split into "
            "quadratic forms whose ranks total {}, then the forms are independent, and each is "
            "chi-squared with its rank as the degrees of freedom.",
            _N, _N,
        ),
    ),
    (
        "Bayes’ theorem",
        "Bayes[’']s? theorem",
        make_sentence(
            "The posterior density is proportional to the prior density times the likelihood: {}.",
            make_relation(
                make_label("pi", Given(_THETA, _X)),
                "propto",
                Factors(make_label("pi", _THETA), make_label("likelihood", _THETA)),
            ),
        ),
    ),
    (
        "Chebyshev’s inequality",
        "Chebyshev",
        make_sentence(
            "If {} has expectation {} and variance {}, then {} for every {}.",
            _VARIABLE, _MU, _SIGMA2,
            make_relation(
                Probability(sp.Ge(sp.Abs(_VARIABLE - _MU), _EPSILON)), "<=", _SIGMA2 / _EPSILON**2
            ),
            make_relation(_EPSILON, ">", 0),
        ),
    ),
    (
        "Jensen’s inequality",
        "Jensen",
        make_sentence(
            "If {} is convex and {} has a finite expectation, then {}. For strictly convex {}, "
            "equality requires a constant {}.",
            _G, _VARIABLE,
            make_relation(
                Expectation(make_label("g", _VARIABLE)),
                ">=",
                make_label("g", Expectation(_VARIABLE))
            ),
            _G, _VARIABLE,
        ),
    ),
    (
        "Hoeffding’s inequality",
        "Hoeffding",
        make_sentence(
            "If {} is the mean of {} independent variables with expectation {}, each confined to "
            "an interval of length {}, then {} for every {}.",
            _Y_MEAN, _N, _MU, _C,
            make_relation(
                Probability(sp.Ge(sp.Abs(_Y_MEAN - _MU), _EPSILON)),
                "<=",
                2 * sp.exp(-2 * _N * _EPSILON**2 / _C**2),
            ),
            make_relation(_EPSILON, ">", 0),
        ),
    ),
)  # fmt: skip


def iter_cited_theorems(step: Step[object]) -> Iterator[tuple[str, Sentence]]:
    """Yield the name and statement of each theorem that the rule or the prose of `step` names."""
    sentences = (line for line in step.lines if isinstance(line, Sentence))
    texts = (part for sentence in sentences for part in sentence.parts if isinstance(part, str))
    text = " ".join((step.rule, *texts))
    for name, pattern, statement in _THEOREMS:
        if re.search(pattern, text, re.IGNORECASE):
            yield name, statement
