"""Consistency, convergence rate and limiting distribution of an estimator."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Factors, Limit, Probability, Terms, make_difference
from symstat.algebra.functions import Cdf, Law, Phi
from symstat.algebra.limits import compute_limit
from symstat.algebra.monotonicity import find_monotonic_direction
from symstat.algebra.sample import Observation, SampleMin
from symstat.algebra.simplify import is_zero, simplify
from symstat.calculus.pushforward import compute_endpoint_value, find_preimage, match_affine
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel, Target
from symstat.records import record
from symstat.theory.estimators.accuracy import MeanSquaredError
from symstat.theory.estimators.expansion import (
    StatisticExpansion,
    SummaryExpansion,
    expand_in_large_samples,
)
from symstat.theory.estimators.limit_exposition import (
    LeadingTerm,
    explain_chi_squared_limit,
    explain_normal_limit,
)
from symstat.theory.estimators.mean import require_finite
from symstat.theory.estimators.quoted_moments import Citation, make_unit_variance_goal, solve_moment
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.verification.large_samples import (
    check_convergence,
    check_limit_distribution,
    check_no_convergence,
)
from symstat.verification.numeric_equality import check_equal


@record
class IsConsistent(Goal[bool]):
    """Whether the statistic tends in probability to the target, whatever the parameters."""

    model: StatisticalModel
    statistic: sp.Expr
    target: Target

    matrix_theory = "symstat.theory.matrix.accuracy:CONSISTENCY"

    def list_rules(self) -> Sequence[Rule[Any, bool]]:
        return (
            decide_consistency_by_mapping,
            prove_consistency_by_chebyshev,
            refute_consistency_by_fixed_cdf,
        )

    def check(self, step: Step[bool]) -> Sequence[Check]:
        check = check_convergence if step.value else check_no_convergence
        return (check(self.model, self.statistic, self.target.value, step.conditions),)


@rule("Law of large numbers and continuous mapping")
def decide_consistency_by_mapping(goal: IsConsistent, solver: Solver) -> Step[bool]:
    """A continuous function of convergent summaries converges to that function of their limits."""
    model, target = goal.model, goal.target.value
    expansion = expand_in_large_samples(goal.statistic, model, solver)
    limit_value = expansion.compute_piecewise_limit(expansion.value, model)
    lines = [line for part in expansion.parts for line in part.convergence]
    if observations := [p.summary for p in expansion.parts if isinstance(p.summary, Observation)]:
        text = "The distribution of {} does not depend on {}."
        lines.append(make_sentence(text, observations, expansion.sample.size))
    if limit_value.is_infinite or limit_value.has(*expansion.noises):
        behavior = (
            "grows without bound" if limit_value.is_infinite else "does not converge to a constant"
        )
        return Step(
            False,
            (*lines, make_sentence(f"The statistic {behavior}, so it is not consistent.")),
            random=True,
        )
    consistent = is_zero(limit_value - target, model.assumptions)
    if goal.statistic not in [part.estimate for part in expansion.parts]:
        lines += [
            make_sentence(
                "By the continuous mapping theorem," if expansion.parts else "It is not random, and"
            ),
            make_relation(goal.statistic, "->p", target if consistent else limit_value, key=True),
        ]
    lines += [
        make_sentence("Hence the estimator is consistent.")
        if consistent
        else make_sentence("The limit is not {}, so the estimator is not consistent.", target),
    ]
    return Step(consistent, tuple(lines), random=True)


@rule("Chebyshev's inequality")
def prove_consistency_by_chebyshev(goal: IsConsistent, solver: Solver) -> Step[bool]:
    """An estimator whose mean squared error tends to zero is consistent."""
    error = solver(MeanSquaredError(goal.model, goal.statistic, goal.target))
    remaining = require_finite(error)
    for sample in goal.model.factors:
        if sample.size.is_Symbol and remaining is not None and not sample.covariates:
            remaining = compute_limit(remaining, sample.size, sp.oo, "+", goal.model.assumptions)
    if remaining != 0:
        raise NotApplicableError
    epsilon = goal.model.create_unique_symbol("epsilon", "delta", positive=True)
    distance = sp.Abs(make_difference(goal.statistic, goal.target.value), evaluate=False)
    bound = Terms(require_finite(error)) / epsilon**2
    event = Probability(sp.Gt(distance, epsilon, evaluate=False))
    lines = (
        make_sentence(
            "By Chebyshev's inequality and the mean squared error {}, for every {},",
            error,
            make_relation(epsilon, ">", 0),
        ),
        Chain(event, (("<=", bound), ("->", sp.S.Zero)), key=True),
        make_sentence("Hence the estimator is consistent."),
    )
    return Step(True, lines, random=True)


@rule("A distribution that does not concentrate")
def refute_consistency_by_fixed_cdf(goal: IsConsistent, solver: Solver) -> Step[bool]:
    """A statistic whose distribution is the same at every size, and not one point, cannot
    converge.
    """
    distribution, sizes = (
        solver(SamplingDistribution(goal.model, goal.statistic)),
        [s.size for s in goal.model.factors],
    )
    if (
        not all(size.is_Symbol for size in sizes)
        or distribution.value.discrete
        or distribution.value.family.free_symbols & set(sizes)
    ):
        raise NotApplicableError
    return Step(
        False,
        (
            make_sentence(
                "Its distribution {} is the same at every sample size, so it is not consistent.",
                distribution,
            ),
        ),
    )


@record
class ErrorAsymptotics:
    """The limiting `cdf`, in `variable`, of `rate`·(T − τ), and `variance` if it is normal at rate
    √n.
    """

    rate: sp.Expr
    variable: sp.Symbol
    cdf: sp.Expr
    variance: sp.Expr | Nonexistent


@record
class LimitingErrorDistribution(Goal[ErrorAsymptotics | Nonexistent]):
    model: StatisticalModel
    statistic: sp.Expr
    target: Target

    def list_rules(self) -> Sequence[Rule[Any, ErrorAsymptotics | Nonexistent]]:
        return (derive_limit_from_leading_term,)

    def check(self, step: Step[ErrorAsymptotics | Nonexistent]) -> Sequence[Check]:
        asymptotics = step.value
        if isinstance(asymptotics, Nonexistent):
            return step.uses[0].checks
        if isinstance(asymptotics.variance, sp.Expr):
            # A normal CDF is Φ of an affine function with derivative 1/σ.
            derivative = asymptotics.cdf.args[0].diff(asymptotics.variable)
            check_equal(asymptotics.variance, derivative**-2, self.model, step.conditions)
        error = asymptotics.rate * (self.statistic - self.target.value)
        return (
            check_limit_distribution(
                self.model, error, asymptotics.variable, asymptotics.cdf, step.conditions
            ),
        )


@rule("Delta method")
def derive_limit_from_leading_term(
    goal: LimitingErrorDistribution, solver: Solver
) -> Step[ErrorAsymptotics | Nonexistent]:
    """The error has the limiting distribution of the first term of its expansion that does not
    vanish.
    """
    model, target = goal.model, goal.target.value
    if not solver(IsConsistent(model, goal.statistic, goal.target)).value:
        reason = make_sentence("it is not consistent")
        return Step(Nonexistent(reason), ())
    expansion = expand_in_large_samples(goal.statistic, model, solver)
    rate, term = _find_leading_error_term(expansion, target, model)
    parts = [part for part in expansion.parts if part.noise is not None and term.has(part.noise)]
    error, t = (
        Factors(rate, make_difference(goal.statistic, target)),
        model.create_unique_symbol("t", "u", "w"),
    )
    if parts and all(part.influence is not None for part in parts):
        return _derive_limit_of_sums(term, parts, rate, error, t, expansion, goal, solver)
    if not parts or any(part.shape is None for part in parts):
        raise DeclinedError("no distribution was found for the leading term of the error")
    cdf = _compute_extreme_cdf(term, parts, t, model)
    event = Probability(sp.Le(error, t, evaluate=False))
    lines = tuple(line for part in parts for line in part.fluctuation)
    is_extreme = goal.statistic == parts[0].summary
    # The error of a minimum is the distance whose limit those lines give.
    if not (is_extreme and isinstance(goal.statistic, SampleMin) and len(lines) > 1):
        text = "Equivalently," if is_extreme else "By Slutsky's theorem,"
        lead_in = make_sentence(text)
        if len(parts) > 1:
            lead_in = make_sentence(
                "The two extremes are asymptotically independent, so for every {},", t
            )
        limit = Limit(event, expansion.sample.size, sp.oo)
        lines += (lead_in, make_equation(limit, cdf, key=True))
    return Step(ErrorAsymptotics(rate, t, cdf, _explain_non_normal_limit(rate)), lines, random=True)


def _explain_non_normal_limit(rate: sp.Expr) -> Nonexistent:
    return Nonexistent(
        make_sentence("the error, times {}, has a limiting distribution that is not normal", rate)
    )


def _find_leading_error_term(
    expansion: StatisticExpansion, target: sp.Expr, model: StatisticalModel
) -> tuple[sp.Expr, sp.Expr]:
    n = expansion.sample.size
    symbolic_powers = {
        -p.exp for p in expansion.value.atoms(sp.Pow) if p.base == n and not p.exp.is_number
    }
    numeric = (
        sp.Rational(*r) for r in ((1, 4), (1, 3), (1, 2), (2, 3), (1, 1), (3, 2), (2, 1), (3, 1))
    )
    for power in (*sp.ordered(symbolic_powers), *numeric):
        term = expansion.compute_limit(n**power * (expansion.value - target), model)
        if term.has(sp.oo, -sp.oo):
            break
        if term != 0:
            return n**power, term
    raise DeclinedError("the rate at which the error vanishes was not found")


def _derive_limit_of_sums(
    term: sp.Expr,
    parts: Sequence[SummaryExpansion],
    rate: sp.Expr,
    error: sp.Expr,
    t: sp.Symbol,
    expansion: StatisticExpansion,
    goal: LimitingErrorDistribution,
    solver: Solver,
) -> Step[ErrorAsymptotics | Nonexistent]:
    model, sample = goal.model, expansion.sample
    noises = [part.noise for part in parts]
    shift, derivatives = (
        simplify(term.subs(dict.fromkeys(noises, 0)), model.assumptions),
        [term.diff(z) for z in noises],
    )
    is_linear = not sp.Tuple(*derivatives).has(*noises)
    weight = simplify((term - shift) / sp.Pow(noises[0], 2), model.assumptions)
    if not is_linear and weight.has(*noises):
        raise DeclinedError("the leading term of the error is neither linear nor a square")
    pairs = zip(derivatives if is_linear else [sp.S.One], parts, strict=True)
    influence = sp.Add(
        *(simplify(derivative, model.assumptions) * part.influence for derivative, part in pairs)
    )
    scale, g = sp.factor_terms(influence).as_independent(
        *sample.observations.variables, as_Add=False
    )
    variance_goal = make_unit_variance_goal(model, sample, g)
    # The variance of a quantile's indicator is part of the theorem on quantiles.
    is_quantile = len(expansion.parts) == 1 and parts[0].quantile_level is not None
    variance_step = solver.try_solve(variance_goal) if is_quantile else None
    citation: Citation | None = None
    if variance_step is None or variance_step.conditions:
        variance_step, citation = solve_moment(variance_goal, solver)
    variance = simplify(
        scale**2 * require_finite(variance_step),
        model.assumptions.add_conditions(*variance_step.conditions),
    )
    if variance == 0:
        raise DeclinedError("the linear term of the error vanishes")
    if is_linear:
        cdf = Phi(simplify((t - shift) / sp.sqrt(variance), model.assumptions))
        limit = LeadingTerm(error, rate, shift, influence, variance, citation)
        lines = explain_normal_limit(
            limit, expansion, [term.diff(z) for z in expansion.noises], model
        )
        is_root_n_rate = rate == sp.sqrt(sample.size)
        other = Nonexistent(make_sentence("the error vanishes at the rate {}", rate))
        asymptotics = ErrorAsymptotics(rate, t, cdf, variance if is_root_n_rate else other)
        return Step(
            asymptotics,
            lines,
            _list_nondegeneracy_conditions(variance, variance_step.conditions, model),
            random=True,
        )
    multiple, chi = simplify(weight * variance, model.assumptions), Law("chi_squared", sp.S.One)
    if not (side := model.assumptions.find_sign(multiple)):
        raise DeclinedError("the sign of {} is not known", multiple)
    chi_squared_cdf = Cdf(chi, (t - shift) / multiple)
    limit = LeadingTerm(error, rate, shift, influence, variance, citation)
    lines = explain_chi_squared_limit(limit, expansion, weight, multiple, model)
    return Step(
        ErrorAsymptotics(
            rate,
            t,
            chi_squared_cdf if side > 0 else 1 - chi_squared_cdf,
            _explain_non_normal_limit(rate),
        ),
        lines,
        random=True,
    )


def _list_nondegeneracy_conditions(
    variance: sp.Expr, given: Sequence[sp.Basic], model: StatisticalModel
) -> tuple[sp.Basic, ...]:
    """Return conditions that the linear error term is nonzero; otherwise the rate and limit
    differ.
    """
    assumptions = model.assumptions.add_conditions(*given)
    bases = (factor.as_base_exp() for factor in sp.Mul.make_args(variance))
    squared = [base for base, power in bases if power.is_positive and power.is_even]
    return assumptions.remove_implied_conditions(
        sp.Ne(base, 0) for base in squared if not assumptions.is_nonzero(base)
    )


def _compute_extreme_cdf(
    term: sp.Expr, parts: Sequence[SummaryExpansion], t: sp.Symbol, model: StatisticalModel
) -> sp.Expr:
    """Return the CDF of `term`: a monotone function of one W, or a linear function of two."""
    assumptions, w = model.assumptions, parts[0].noise
    if len(parts) == 1 and (side := find_monotonic_direction(term, w, assumptions)):
        start = compute_endpoint_value(term, w, sp.S.Zero, "+", assumptions)
        range_condition = side * (t - start) > 0
        if (
            inverse := find_preimage(term, w, t, assumptions.add_conditions(range_condition))
        ) is not None:
            inverse = simplify(inverse, assumptions.add_conditions(range_condition))
            gamma_cdf = (
                1 - sp.exp(-inverse)
                if parts[0].shape == 1
                else Cdf(Law("gamma", parts[0].shape, sp.S.One), inverse)
            )
            return (
                sp.Piecewise((gamma_cdf, t > start), (0, True))
                if side > 0
                else sp.Piecewise((1 - gamma_cdf, t < start), (1, True))
            )
    affine_forms = [match_affine(term, part.noise, assumptions) for part in parts]
    if len(parts) == 2 and all(affine_forms) and all(part.shape == 1 for part in parts):
        a, b = (line[1] for line in affine_forms if line)
        shift = simplify(term - a * parts[0].noise - b * parts[1].noise, assumptions)
        if not shift.has(parts[0].noise, parts[1].noise):
            return _compute_exponential_sum_cdf(a, b, t - shift, model)
    raise DeclinedError("the leading term of the error has no known distribution")


def _compute_exponential_sum_cdf(
    a: sp.Expr, b: sp.Expr, t: sp.Expr, model: StatisticalModel
) -> sp.Expr:
    """Return P(aW + bW′ ≤ t). The two extremes of a sample are asymptotically independent."""
    assumptions = model.assumptions
    if assumptions.is_negative(a * b):
        positive_scale, negative_scale = (a, -b) if assumptions.is_positive(a) else (b, -a)
        fraction = simplify(positive_scale / (positive_scale + negative_scale), assumptions)
        return sp.Piecewise(
            (1 - fraction * sp.exp(-t / positive_scale), t > 0),
            ((1 - fraction) * sp.exp(t / negative_scale), True),
        )
    if is_zero(a - b, assumptions) and (side := assumptions.find_sign(a)):
        survival = (1 + t / a) * sp.exp(-t / a)
        return (
            sp.Piecewise((1 - survival, t > 0), (0, True))
            if side > 0
            else sp.Piecewise((survival, t < 0), (1, True))
        )
    raise DeclinedError("the leading term of the error has no known distribution")
