"""The displayed calculations that show a function of a statistic to have mean zero."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Partial, Random, Terms, make_label
from symstat.algebra.simplify import compute_cost
from symstat.engine.step import Chain, Line, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import ExponentialDecomposition, choose_statistic_name

_MAX_SUBSTITUTED_COST = 60


def build_zero_mean_equation(function: sp.Expr, products: Sequence[Sequence[sp.Expr]]) -> Chain:
    """Return E[`function`] = the sum of `products` = 0, without the middle side if it is long.

    Each of `products` is a constant weight followed by the means that it multiplies.
    """
    is_short = (
        sum(compute_cost(f) for factors in products for f in factors) <= _MAX_SUBSTITUTED_COST
    )
    substituted = [Terms(*(_build_term(*factors) for factors in products))] if is_short else []
    return make_equation(Expectation(function), *substituted, 0, key=True)


def _build_term(weight: sp.Expr, *factors: sp.Expr) -> sp.Expr:
    """Return the unevaluated product of `weight` and `factors`, with its sign in front."""
    if weight.could_extract_minus_sign():
        return -_build_term(-weight, *factors)
    kept = [factor for factor in (weight, *factors) if factor != 1] or [sp.S.One]
    return Factors(*kept) if kept[1:] else Terms(kept[0]) if kept[0].is_Add else kept[0]


def explain_wijsman_witness(
    polynomial: sp.Expr,
    symbols: Sequence[sp.Symbol],
    form: ExponentialDecomposition,
    model: StatisticalModel,
) -> tuple[Line, ...]:
    """Return a function with mean zero, given a `polynomial` in `symbols` that vanishes at η."""
    stem = choose_statistic_name(model)
    variables = [model.create_unique_symbol(f"{stem}{k + 1}") for k in range(len(symbols))]
    bump = make_label(model.create_unique_symbol("G", "B").name)
    weight = make_label(model.create_unique_symbol("H", "K").name)
    terms = []
    for powers, coefficient in sp.Poly(polynomial, *symbols).terms():
        chosen = [v for v, power in zip(variables, powers, strict=True) for _ in range(power)]
        derivative = Partial(bump, *chosen) if chosen else bump
        terms.append(_build_term((-1) ** len(chosen) * coefficient, derivative))
    return (
        make_sentence(
            "The natural parameter {} satisfies {}. The density of {} is proportional to {}, "
            "where the function {} does not depend on the parameters. Let {} be a smooth function "
            "of that statistic which vanishes outside a small ball. Integration by parts replaces "
            "each partial derivative of {} by minus the corresponding natural parameter, so",
            make_relation(sp.Tuple(*symbols), "=", sp.Tuple(*form.natural)),
            make_equation(polynomial, 0),
            make_relation(sp.Tuple(*variables), "=", Random(sp.Tuple(*form.totals))),
            Factors(weight, sp.exp(sp.Add(*map(sp.Mul, symbols, variables)))),
            weight,
            bump,
            bump,
        ),
        make_equation(
            Expectation(Factors(1 / weight, Terms(*terms))),
            Factors(polynomial, Expectation(bump / weight)),
            0,
            key=True,
        ),
    )
