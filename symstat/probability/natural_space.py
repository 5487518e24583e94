"""The natural parameter space: the values of η at which h(x)·exp(η·T(x)) has a finite total."""

from __future__ import annotations

import sympy as sp

from symstat.calculus.integration.convergence import (
    ConvergenceRequirement,
    analyze_convergence,
    collect_conditions,
)
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.integration.monomials import MonomialExpander
from symstat.engine.step import Line, make_equation, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import (
    ExponentialDecomposition,
    compute_base_measure,
    make_vector,
)


def describe_natural_space(model: StatisticalModel, form: ExponentialDecomposition) -> list[Line]:
    """Describe the interior of the natural parameter space, if the endpoint orders determine it."""
    if model.iid is None:
        return []
    (part,), count = form.parts, len(form.natural)
    stem = model.create_unique_symbol("eta", "xi").name
    names = [
        model.create_unique_symbol(f"{stem}{k + 1}" if count > 1 else stem) for k in range(count)
    ]
    exponent = sp.Add(*(name * t for name, t in zip(names, part.statistics, strict=True)))
    kernel, family = compute_base_measure(part, model) * sp.exp(exponent), model.iid.family
    requirements = _find_convergence_requirements(kernel, family, model)
    if requirements is None:
        return []
    conditions = model.constant_assumptions.remove_implied_conditions(
        collect_conditions(requirements)
    )
    if len(family.pieces) == 1:
        operator = sp.Sum if family.discrete else sp.Integral
        total = make_sentence("{}", operator(kernel, (family.variable, family.low, family.high)))
    else:
        total = make_sentence("the {} of {}", "sum" if family.discrete else "integral", kernel)
    opening = make_sentence(
        "The natural parameter space is the set of {} for which {} is finite",
        make_vector(names),
        total,
    )
    if not conditions:
        space = "the real line" if count == 1 else "the entire space"
        return [make_sentence("{}, which is {}.", opening, space)]
    orders = [
        make_sentence(
            "{} near {}", order, make_equation(family.variable, requirement.endpoint.point)
        )
        for requirement in requirements
        if requirement.order is not None and requirement.conditions
        for order in [requirement.order.xreplace({requirement.endpoint.variable: family.variable})]
    ]
    if not orders:
        return [make_sentence("{}: in its interior, {}.", opening, conditions)]
    return [
        make_sentence(
            "{}. The {} is of the order of {}, so the interior of that set is given by {}.",
            opening,
            "summand" if family.discrete else "integrand",
            list(dict.fromkeys(orders)),
            conditions,
        )
    ]


def _find_convergence_requirements(
    kernel: sp.Expr, family: Family, model: StatisticalModel
) -> tuple[ConvergenceRequirement, ...] | None:
    """Return what each endpoint requires for `kernel` to have a finite total, or None."""
    x, known_assumptions = sp.Dummy("x", real=True), model.constant_assumptions
    kernel = kernel.xreplace({family.variable: x})
    requirements: list[ConvergenceRequirement] = []
    for piece in family.pieces:
        intervals = [(piece.low, piece.high)]
        if piece.discrete:
            # Only a tail of a sum can diverge, and it does so exactly when the integral does.
            cutoff = sp.Dummy("c", positive=True)
            tails = ((piece.low, (-sp.oo, -cutoff)), (piece.high, (cutoff, sp.oo)))
            intervals = [tail for endpoint, tail in tails if endpoint.is_infinite]
        for low, high in intervals:
            interval = OpenInterval(x, low, high)
            interval_assumptions = interval.extend_assumptions(known_assumptions)
            outcome = analyze_convergence(
                MonomialExpander(x, interval_assumptions).expand_terms(kernel),
                interval,
                interval_assumptions,
            )
            if not isinstance(outcome, tuple):
                return None
            requirements += outcome
    return tuple(requirements)
