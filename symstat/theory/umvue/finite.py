"""A complete statistic with only a few values: E h(T) = τ is a linear system."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Factors, Terms
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import Observation
from symstat.algebra.simplify import is_zero, simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, NotApplicableError
from symstat.engine.step import Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.test_points.probes import build_parameter_probes
from symstat.probability.separation import list_support_cells
from symstat.theory.sufficiency.finite import enumerate_distribution
from symstat.theory.umvue.part import make_estimator_label
from symstat.verification.umvue import check_outside_span

_MAX_STATISTIC_VALUES = 12


def solve_on_finite_support(
    model: StatisticalModel, sufficient: Step[tuple[sp.Expr, ...]], target: sp.Expr
) -> Step[sp.Expr | Nonexistent]:
    statistic = sufficient.value
    masses = enumerate_distribution(model, statistic)
    if len(masses) > _MAX_STATISTIC_VALUES:
        raise NotApplicableError
    unknowns = [make_estimator_label(*value) for value in masses]
    mean = Terms(*(Factors(h, mass) for h, mass in zip(unknowns, masses.values(), strict=True)))
    lines = (
        make_sentence(
            "The statistic {} is complete and sufficient. A function {} of it is unbiased if",
            sufficient,
            make_estimator_label(),
        ),
        make_equation(mean, target),
    )
    estimator_values = _solve_estimator_values(list(masses.values()), target, model)
    if estimator_values is None:
        check = check_outside_span(list(masses.values()), target, model)
        reason = make_sentence(
            "there is no unbiased estimator: the target is not a linear combination of the "
            "probabilities"
        )
        last = make_sentence(
            "The left side is a linear combination of {}, and {} is not, so it has no unbiased "
            "estimator.",
            list(masses.values()),
            target,
        )
        return Step(Nonexistent(reason), (*lines, last), random=True, checks=(check,))
    events = (_build_value_event(model, statistic, value) for value in masses)
    estimator = sp.Add(
        *(h * Indicator(event) for h, event in zip(estimator_values, events, strict=True))
    )
    last = make_sentence(
        "This holds throughout the parameter space if and only if {}. By the Lehmann–Scheffé "
        "theorem, the UMVUE is",
        list(map(make_equation, unknowns, estimator_values)),
    )
    return Step(
        estimator,
        (*lines, last, make_equation(make_estimator_label(), estimator, key=True)),
        random=True,
    )


def _build_value_event(
    model: StatisticalModel, statistic: tuple[sp.Expr, ...], value: tuple[sp.Expr, ...]
) -> sp.Basic:
    """Return the event that `statistic` equals `value`; in terms of the observation if the size is
    1.
    """
    sample = model.samples[0]
    if sample.size != 1:
        return sp.And(*map(sp.Eq, statistic, value))
    x, points = sample.variable, (cell.low for cell in list_support_cells(sample) or ())
    preimages = (p for p in points if tuple(total.term.subs(x, p) for total in statistic) == value)
    return sp.Or(*(sp.Eq(Observation(x, sample.observations, 1), point) for point in preimages))


def _solve_estimator_values(
    masses: list[sp.Expr], target: sp.Expr, model: StatisticalModel
) -> list[sp.Expr] | None:
    """Solve for the weights at `len(masses)` parameter values; return None unless they fit at all
    values.
    """
    probes = build_parameter_probes(model, len(masses))
    rows = [
        [e.xreplace({p: probe[p] for p in model.parameters}) for e in (*masses, target)]
        for probe in probes
    ]
    system = sp.Matrix(rows)
    if not all(entry.is_Rational for entry in system[:, :-1]) or system[:, :-1].det() == 0:
        raise DeclinedError("the linear equations for the estimator could not be solved")
    estimator_values = [
        simplify(h, model.assumptions) for h in system[:, :-1].inv() * system[:, -1]
    ]
    fitted = sp.Add(*(h * mass for h, mass in zip(estimator_values, masses, strict=True)))
    theta = model.parameters[0]
    differences = [
        (fitted - target).subs(theta, v) for v in model.space.list_values(theta) or [theta]
    ]
    return (
        estimator_values
        if all(is_zero(difference, model.assumptions) for difference in differences)
        else None
    )


def compute_mean_by_enumeration(
    model: StatisticalModel, function: sp.Expr, statistic: tuple[sp.Expr, ...]
) -> sp.Expr:
    """Return the mean of `function`, a function of `statistic`."""
    sample, total = model.samples[0], sp.S.Zero
    if sample.size == 1:
        first = Observation(sample.variable, sample.observations, 1)
        return sp.Add(
            *(
                function.subs(first, cell.low) * cell.density
                for cell in list_support_cells(sample) or ()
            )
        )
    for value, mass in enumerate_distribution(model, statistic).items():
        total += function.xreplace(dict(zip(statistic, value, strict=True))) * mass
    return total
