"""Check entropies and divergences against the logarithm of the declared density."""

from __future__ import annotations

from collections.abc import Iterable

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.engine.step import Check, make_sentence
from symstat.models.family import Family
from symstat.verification.expectation import check_expectation


def check_entropy(
    family: Family, entropy: sp.Expr, assumptions: Assumptions, conditions: Iterable[sp.Basic]
) -> Check:
    return check_expectation(
        family,
        -_build_log_density(family),
        entropy,
        assumptions,
        conditions,
        make_sentence("the entropy"),
    )


def check_kl_divergence(
    family: Family,
    second: Family,
    kl: sp.Expr,
    assumptions: Assumptions,
    conditions: Iterable[sp.Basic],
) -> Check:
    ratio = _build_log_density(family) - _build_log_density(second)
    return check_expectation(
        family, ratio, kl, assumptions, conditions, make_sentence("the divergence")
    )


def _build_log_density(family: Family) -> sp.Expr:
    return sp.log(family.density, evaluate=False)
