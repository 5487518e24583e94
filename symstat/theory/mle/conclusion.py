"""Building the stated estimator from the maxima of the profile."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations

import sympy as sp

from symstat.algebra.display_nodes import Hat, Random
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost
from symstat.engine.step import Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.theory.mle.domain import find_domain_conditions
from symstat.theory.mle.estimate import MleSolution
from symstat.theory.mle.problem_setup import MleSetup, build_mle_setup
from symstat.theory.mle.profile import LikelihoodProfile
from symstat.theory.mle.statistic_forms import build_positivity_condition, simplify_statistic

_MAX_REPEATED_COST = 20


def build_estimate(
    profile: LikelihoodProfile, setup: MleSetup, model: StatisticalModel
) -> MleSolution:
    def restore_parameters(values: dict[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
        all_values = setup.restore_parameters(values)
        return {
            theta: all_values[theta]
            if theta in values
            else simplify_statistic(all_values[theta], profile.remaining)
            for theta in model.parameters
            if theta in all_values
        }

    spans = {theta: maximum.span for theta, maximum in profile.maxima if maximum.span}
    general = restore_parameters(profile.compute_values(open_choice=True)) if spans else {}
    return MleSolution(
        restore_parameters(profile.compute_values()),
        spans=spans,
        general=general,
        abbreviated={} if setup.substitutions else profile.compute_abbreviated_values(),
    )


def build_estimate_step(
    estimate: MleSolution,
    lines: list[Line],
    conditions: Sequence[sp.Basic],
    model: StatisticalModel,
) -> Step[MleSolution]:
    """Return the final step, which states the estimators and the data on which they are defined."""
    hats = {theta: Hat(theta) for theta in model.parameters}
    values = [(t, estimate.values[t]) for t in model.parameters if t in estimate.values]
    if estimate.is_closed_form:
        lines.append(make_sentence("The MLE is" if len(values) == 1 else "The MLEs are"))
    elif values:
        lines.append(
            make_sentence("With the solution {},", [hats.get(u, u) for u in estimate.unknowns])
        )
    for theta, value in values:
        sides = [estimate.abbreviated[theta]] if theta in estimate.abbreviated else []
        is_nested = any(summary.term.has(Summary) for summary in value.atoms(Summary))
        is_long = is_nested or compute_cost(value) > _MAX_REPEATED_COST
        sides += [] if sides and is_long else [value]
        lines.append(
            make_equation(Hat(theta), *(Random(side.xreplace(hats)) for side in sides), key=True)
        )
    required_conditions = (
        *conditions,
        *find_domain_conditions(
            [value for _, value in values], model, {c.args[0] for c in conditions}
        ),
        *_iter_boundedness_conditions(values, model),
    )
    return Step(
        estimate,
        tuple(lines),
        tuple(dict.fromkeys(c for c in required_conditions if c is not sp.true)),
        short_forms={v: v.xreplace(hats) for _, v in values if model.has_parameter(v)},
    )


def _iter_boundedness_conditions(
    values: Sequence[tuple[sp.Symbol, sp.Expr]], model: StatisticalModel
) -> Iterator[sp.Basic]:
    """Yield conditions that exclude each case in which a scale is 0 and the density is
    unbounded.
    """
    densities = sp.Mul(*(s.family.density for s in model.factors if s.family.continuous))
    divisors = (p.base for p in densities.atoms(sp.Pow) if p.exp.is_negative)
    scales = {factor for divisor in divisors for factor in sp.Mul.make_args(divisor)}
    for value in (value for theta, value in values if theta in scales):
        for choice in sp.ordered(value.atoms(sp.Max, sp.Min)):
            side = 1 if isinstance(choice, sp.Max) else -1
            for case, other in permutations(choice.args) if len(choice.args) == 2 else ():
                if value.xreplace({choice: case}) == 0:
                    yield build_positivity_condition(
                        side * (other - case), build_mle_setup(model).problem
                    )
