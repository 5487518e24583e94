"""Estimators that set moments of the model equal to those of the sample."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from operator import itemgetter
from typing import Any, TypeAlias

import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Expectation, Factors, Terms, Tilde, Variance, make_label
from symstat.algebra.equations import solve_system
from symstat.algebra.functions import Phi
from symstat.algebra.sample import SampleMean
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.result import Implicit, Nonexistent, Question, Topic
from symstat.engine.solver import DeclinedError, Goal, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_definition,
    make_equation,
    make_sentence,
)
from symstat.errors import InputError
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel, Target
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.test_points.probes import compute_jacobian_rank
from symstat.records import record
from symstat.results import kinds
from symstat.theory.estimators.quoted_moments import (
    make_unit_mean_goal,
    make_unit_variance_goal,
    solve_moment,
)
from symstat.theory.mle.domain import find_domain_conditions
from symstat.verification.mle import check_real_on_extreme_samples
from symstat.verification.moments import check_moment_estimates

MomentEstimateValues: TypeAlias = tuple[sp.Expr | Implicit, ...] | Nonexistent
ParameterValues: TypeAlias = dict[sp.Symbol, sp.Expr]

# The number of extra moments to try, since some may be uninformative.
_MAX_EXTRA_MOMENTS = 3
_MAX_SYSTEM_COST = 60
_ELEMENTARY_FUNCTIONS = (
    sp.exp,
    sp.log,
    sp.Abs,
    Phi,
    sp.erf,
    sp.erfc,
    TrigonometricFunction,
    sp.tanh,
    sp.atan,
)


@record
class MomentEstimates(Goal[MomentEstimateValues]):
    """An estimator of each target, from the `chosen` moments or else the lowest informative
    ones.
    """

    model: StatisticalModel
    targets: tuple[sp.Expr, ...]
    chosen: tuple[sp.Expr, ...] = ()

    def list_rules(self) -> Sequence[Rule[Any, MomentEstimateValues]]:
        return (derive_estimates_from_moments,)

    def check(self, step: Step[MomentEstimateValues]) -> Sequence[Check]:
        if isinstance(step.value, Nonexistent):
            return step.uses[-1].checks
        residuals = []
        for target, estimate in zip(self.targets, step.value, strict=True):
            if isinstance(estimate, Implicit):
                residuals += [*estimate.equations, (estimate.value or target) - target]
            else:
                residuals.append(estimate - target)
        formulas = [estimate for estimate in step.value if isinstance(estimate, sp.Expr)]
        check_real_on_extreme_samples(self.model, formulas, step.conditions)
        return (
            check_moment_estimates(self.model, list(dict.fromkeys(residuals)), step.conditions),
        )


@record
class _MomentEquation:
    """A moment: its name, its value in the model, and the statistic that is set equal to it."""

    name: sp.Expr
    value: sp.Expr
    statistic: sp.Expr
    goal: Goal[Any]
    step: Step[Any]


@rule("Method of moments")
def derive_estimates_from_moments(
    goal: MomentEstimates, solver: Solver
) -> Step[MomentEstimateValues]:
    """Set as many moments as there are parameters equal to the sample's, and solve."""
    model = goal.model
    if any(v.role != "observed" for units in model.index_sets for v in units.variables):
        raise DeclinedError(
            "the observations do not share one distribution, so they have no common moments"
        )
    matches: list[_MomentEquation] = []
    lines: list[Line] = []
    for sample, term in _iter_candidate_moments(goal):
        match = _build_moment_equation(sample, term, matches, model, solver)
        if isinstance(match.value, Nonexistent):
            reason = make_sentence("{} does not exist, so it cannot be matched", match.name)
            return Step(
                Nonexistent(reason),
                (make_sentence("By {}, {}.", solver.use_step(match.step), reason),),
            )
        if isinstance(match.name, Variance) and sample.size == 1:
            if not model.assumptions.is_positive(match.value):
                raise DeclinedError(
                    "one observation has no sample variance to match with {}", match.name
                )
            reason = make_sentence(
                "the variance of one observed value is 0, while {} is positive", match.name
            )
            return Step(
                Nonexistent(reason),
                (make_sentence("By {}, {}.", solver.use_step(match.step), reason),),
            )
        if _is_informative(match, matches, model):
            matches.append(match)
        elif goal.chosen:
            raise DeclinedError("{} gives no further equation for the parameters", match.name)
        else:
            description = (
                "is a function of the earlier moments"
                if model.has_parameter(match.value)
                else "does not depend on the parameters"
            )
            lines.append(
                make_sentence(
                    "The moment {} {}.", make_equation(match.name, match.value), description
                )
            )
        if len(matches) == len(model.parameters):
            break
    else:
        raise DeclinedError("the first moments do not determine {}", model.parameters)
    premises = [solve_moment(match.goal, solver)[1] for match in matches]
    quoted = [premise for premise in premises if isinstance(premise, Chain)]
    if quoted:
        lines.append(make_sentence("For this distribution, {}.", quoted))
    variances = [match.statistic for match in matches if isinstance(match.name, Variance)]
    names = {}
    if len(variances) == 1:
        name = names[variances[0]] = make_label(model.create_unique_symbol("M", "V").name, sub=[2])
        lines.append(make_sentence("Let {}.", make_definition(name, variances[0])))
    noun = "moments" if len(matches) > 1 else "moment"
    template = f"Equate {{}} to the corresponding {noun} of the sample:"
    lines.append(make_sentence(template, [match.name for match in matches]))
    lines += [
        make_equation(m.value, names.get(m.statistic, m.statistic), key=True) for m in matches
    ]
    assumptions = model.assumptions.add_conditions(*(c for m in matches for c in m.step.conditions))
    step = _solve_for_estimates(goal, matches, assumptions)
    return replace(step, lines=(*lines, *step.lines), random=True)


def _iter_candidate_moments(goal: MomentEstimates) -> Iterator[tuple[Factor, sp.Expr]]:
    samples = goal.model.factors
    for term in goal.chosen:
        yield next(sample for sample in samples if term.has(sample.variable)), term
    if not goal.chosen:
        for power in range(1, len(goal.model.parameters) + _MAX_EXTRA_MOMENTS + 1):
            yield from ((sample, sample.variable**power) for sample in samples)
            for a, b in combinations(samples, 2) if power == 2 else ():
                yield from [(a, a.variable * b.variable)] * (a.index_set == b.index_set)


def _build_moment_equation(
    sample: Factor,
    term: sp.Expr,
    earlier: list[_MomentEquation],
    model: StatisticalModel,
    solver: Solver,
) -> _MomentEquation:
    """Return the moment equation for `term`. After the mean, a second moment becomes the
    variance.
    """
    base, power = term.as_base_exp()
    center = SampleMean(base, sample.observations)
    goal = make_unit_mean_goal(model, sample, term)
    name, statistic = Expectation(term), SampleMean(term, sample.observations)
    if power == 2 and any(match.statistic == center for match in earlier):
        goal = make_unit_variance_goal(model, sample, base)
        name, statistic = Variance(base), SampleMean((base - center) ** 2, sample.observations)
    step = solver.solve_or_decline(goal)
    if isinstance(step, DeclinedError):
        raise DeclinedError("{}", step.reason)
    return _MomentEquation(name, step.value, statistic, goal, step)


def _is_informative(
    match: _MomentEquation, earlier: list[_MomentEquation], model: StatisticalModel
) -> bool:
    values = [m.value for m in (*earlier, match)]
    if not model.has_parameter(match.value):
        return False
    if not earlier or any(value.has(sp.Integral, sp.Sum) for value in values):
        return True
    if (
        match.value.free_symbols.intersection(model.parameters)
        - sp.Tuple(*values[:-1]).free_symbols
    ):
        return True
    if any(theta.is_integer for theta in model.parameters):
        return True
    conditions = (c for m in (*earlier, match) for c in m.step.conditions)
    return compute_jacobian_rank(
        values, replace(model, assumptions=model.assumptions.add_conditions(*conditions))
    ) == len(values)


def _solve_for_estimates(
    goal: MomentEstimates, matches: list[_MomentEquation], assumptions: Assumptions
) -> Step[MomentEstimateValues]:
    parameters = goal.model.parameters
    moments = [
        _create_moment_symbol(k, match.value, assumptions) for k, match in enumerate(matches)
    ]
    statistics = {m: match.statistic for m, match in zip(moments, matches, strict=True)}
    equations = [match.value - m for m, match in zip(moments, matches, strict=True)]
    population = {m: match.value for m, match in zip(moments, matches, strict=True)}
    solutions = (
        solve_system(equations, parameters, assumptions)
        if _is_tractable(equations, parameters)
        else None
    )
    valid_solutions, conditions = _select_valid_solutions(
        solutions or [], population, goal.model, assumptions
    )
    if not valid_solutions and _is_tractable(equations, parameters):
        signed = (
            _solve_by_squaring(population, parameters, assumptions)
            if solutions is None
            else solutions
        )
        signed = [
            {theta: value.xreplace({abs(m): m for m in moments}) for theta, value in s.items()}
            for s in signed
        ]
        valid_solutions, conditions = _select_valid_solutions(
            signed, population, goal.model, assumptions
        )
    solution, unsolved = (
        (valid_solutions[0], [])
        if valid_solutions
        else _eliminate_first_parameter(equations, parameters, assumptions)
    )
    lines: list[Line] = []
    if unsolved:
        unknowns = [theta for theta in parameters if theta not in solution]
        unsolved = [
            min(e, simplify(e, assumptions), key=compute_cost).xreplace(statistics)
            for e in unsolved
        ]
        description = (
            "These equations may have several solutions. Each estimate of {} is a root of"
            if len(solutions or ()) > 1
            else "No closed form was found for {}. Solve numerically:"
        )
        lines.append(make_sentence(description, unknowns))
        lines += [make_equation(equation, 0, key=True) for equation in unsolved]
    else:
        has_multiple = len(solutions or ()) > 1
        lines.append(
            make_sentence(
                "Of the solutions, the one that recovers the parameters from the population "
                "moments is"
                if has_multiple
                else "Solving gives"
            )
        )
    tildes = {theta: Tilde(theta) for theta in parameters}
    variances = [
        m for m, match in zip(moments, matches, strict=True) if isinstance(match.name, Variance)
    ]
    values, short_forms = {}, {}
    for target in dict.fromkeys((*parameters, *goal.targets)):
        value = _absorb_leading_minus(
            _rationalize_denominator(simplify(target.xreplace(solution), assumptions), assumptions)
        )
        values[target] = value.xreplace(statistics)
        displayed = _isolate_variance(value, variances).xreplace(statistics).xreplace(tildes)
        if displayed != values[target]:
            short_forms[values[target]] = displayed
        if values[target] != target:
            lines.append(make_equation(target.xreplace(tildes), displayed, key=True))
    estimates = tuple(
        Implicit(tuple(unsolved), None if values[t] == t and t in parameters else values[t])
        if goal.model.has_parameter(values[t])
        else values[t]
        for t in goal.targets
    )
    domain = find_domain_conditions((values[t] for t in goal.targets), goal.model)
    return Step(estimates, tuple(lines), (*conditions, *domain), short_forms=short_forms)


def _solve_by_squaring(
    population: ParameterValues, parameters: Sequence[sp.Symbol], assumptions: Assumptions
) -> list[ParameterValues]:
    """Return candidate solutions of a single equation that contains a square root."""
    (moment, value), *others = population.items()
    square_roots = (p for p in value.atoms(sp.Pow) if p.exp.is_Rational and p.exp.q == 2)
    if others or not any(p.has(*parameters) for p in square_roots):
        return []
    return solve_system([value**2 - moment**2], parameters, assumptions) or []


def _is_tractable(equations: list[sp.Expr], parameters: Sequence[sp.Symbol]) -> bool:
    """Return whether `equations` are elementary in `parameters`, and small enough to solve."""
    functions = sp.Tuple(*equations).atoms(sp.Function, sp.Integral, sp.Sum)
    if any(f.has(*parameters) and not isinstance(f, _ELEMENTARY_FUNCTIONS) for f in functions):
        return False
    return len(equations) < 3 or sum(map(compute_cost, equations)) <= _MAX_SYSTEM_COST


def _eliminate_first_parameter(
    equations: list[sp.Expr], parameters: Sequence[sp.Symbol], assumptions: Assumptions
) -> tuple[ParameterValues, list[sp.Expr]]:
    """Solve the first equation for a location or a scale, and substitute it in the others."""
    first, *others = equations
    u, candidates = sp.Dummy(real=True), []
    for theta in reversed(parameters) if others and not first.has(sp.Integral, sp.Sum) else ():
        for power in (1, -1):
            linear_form = first.xreplace({theta: u**power})
            if (
                linear_form.has(u)
                and linear_form.is_polynomial(u)
                and not (coefficient := linear_form.diff(u)).has(u)
            ):
                candidates.append(
                    (
                        compute_cost(coefficient),
                        theta,
                        (-linear_form.xreplace({u: sp.S.Zero}) / coefficient) ** power,
                    )
                )
    if not candidates:
        return {}, equations
    _, theta, value = min(candidates, key=itemgetter(0))
    solution = {theta: simplify(value, assumptions)}
    return solution, [other.xreplace(solution) for other in others]


def _rationalize_denominator(value: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Remove a sum of square roots from the denominator of `value`, if that lowers its cost."""
    divisors = (p.base for p in value.atoms(sp.Pow) if p.exp == -1 and p.base.is_Add)
    if not any(p.exp is sp.S.Half for divisor in divisors for p in divisor.atoms(sp.Pow)):
        return value
    return min(value, simplify(sp.radsimp(value), assumptions), key=compute_cost)


def _absorb_leading_minus(value: sp.Expr) -> sp.Expr:
    """Move a leading minus sign of `value` into a difference of unknown sign."""
    for factor in value.args if value.is_Mul and value.could_extract_minus_sign() else ():
        base, power = factor.as_base_exp()
        if base.is_Add and abs(power) == 1 and any(t.could_extract_minus_sign() for t in base.args):
            return -sp.Mul(*(f for f in value.args if f != factor)) * (-base) ** power
    return value


def _isolate_variance(value: sp.Expr, variances: Sequence[sp.Symbol]) -> sp.Expr:
    """Return c(p − v)/v as c(p/v − 1) for display, if p factors. v is the one of `variances`."""
    if len(variances) != 1 or not value.is_rational_function(v := variances[0]):
        return value
    constant, varying = value.as_independent(v, as_Add=False)
    difference = sp.cancel(varying * v)
    if (sign := -difference.diff(v)) not in (1, -1):
        return value
    product = _absorb_leading_minus(sp.factor(sign * difference.subs(v, 0)))
    if not (product.is_Mul and any(factor.is_Add for factor in product.args)):
        return value
    return Factors(_absorb_leading_minus(sign * constant), Terms(product / v, -1))


def _create_moment_symbol(index: int, value: sp.Expr, assumptions: Assumptions) -> sp.Symbol:
    known = {"positive": True} if assumptions.make_strict().is_positive(value) else {"real": True}
    return sp.Symbol(f"#m{index}", **known)


def _select_valid_solutions(
    solutions: list[ParameterValues],
    population: ParameterValues,
    model: StatisticalModel,
    assumptions: Assumptions,
) -> tuple[list[ParameterValues], tuple[sp.Basic, ...]]:
    """Return the valid `solutions`, and their conditions.

    If none is valid throughout, require each integer constant to exceed its lower bound.
    """
    lower_bounds = {c: assumptions.compute_bounds(c).low for c in model.known if c.is_integer}
    strict_conditions = tuple(c > low for c, low in lower_bounds.items() if low.is_Integer)
    for conditions in dict.fromkeys(((), strict_conditions)):
        if valid_solutions := [
            s
            for s in solutions
            if _is_left_inverse(s, population, assumptions.add_conditions(*conditions))
        ]:
            return valid_solutions, conditions
    return [], ()


def _is_left_inverse(
    solution: ParameterValues, population: ParameterValues, assumptions: Assumptions
) -> bool:
    """Return whether `solution` recovers the parameters from their moments, at test points."""
    match_count = mismatch_count = 0
    for point in choose_test_points(
        assumptions.make_strict(), count=8, relevant_formulas=[*solution, *population.values()]
    ):
        moments = {m: evaluate(value, point) for m, value in population.items()}
        perturbed = {
            m: value * (1 + (k + 1) * 1e-9) for k, (m, value) in enumerate(moments.items())
        }
        for theta, value in solution.items():
            estimate, perturbed_estimate = (
                evaluate(value, point | moment_values) for moment_values in (moments, perturbed)
            )
            tolerance = 1e-5 * (1 + abs(point[theta]))
            # Skip points where the moments do not determine the parameters: no solution passes
            # there.
            if abs(estimate - perturbed_estimate) < tolerance:
                match_count += bool(abs(estimate - point[theta]) < tolerance)
                mismatch_count += bool(abs(estimate - point[theta]) >= tolerance)
    return match_count > 0 == mismatch_count


def build_moment_estimator_topic(
    model: StatisticalModel, targets: Sequence[Target], chosen: Sequence[sp.Expr] = ()
) -> Topic:
    _validate_moments(model, chosen)
    goal = MomentEstimates(model, tuple(target.value for target in targets), tuple(chosen))
    questions = (
        Question(
            kinds.MOM,
            make_sentence("Moment estimator of {}", t.value),
            goal,
            itemgetter(k),
            True,
            arguments=(t,),
            symbol=t.value.xreplace({theta: Tilde(theta) for theta in model.parameters}),
        )
        for k, t in enumerate(targets)
    )
    return Topic(
        "method-of-moments",
        make_sentence("Method of moments"),
        tuple(questions),
        exercise=make_sentence("Estimate {} by the method of moments.", [t.value for t in targets]),
        hint=make_sentence(
            "Set as many moments as there are parameters equal to those of the sample."
        ),
    )


def _validate_moments(model: StatisticalModel, chosen: Sequence[sp.Expr]) -> None:
    expected_count = len(model.parameters)
    if chosen and len(chosen) != expected_count:
        raise InputError(
            "--moments needs one moment for each unknown parameter: "
            f"{expected_count}, not {len(chosen)}"
        )
    variables = {factor.variable for factor in model.factors}
    for term in chosen:
        units = {f.index_set for f in model.factors if f.variable in term.free_symbols & variables}
        if len(units) != 1 or model.has_parameter(term):
            raise InputError(
                "each of --moments must be a function of one observation alone, such as log(x)"
            )
