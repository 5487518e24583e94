"""Equations for the parameters that have no closed form."""

from __future__ import annotations

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.refine import expand_log, refine_branches
from symstat.algebra.sample import Observations, SampleMean, SampleProduct, SampleSum, Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.algebra.sums import apply_outside_summaries, rewrite_as_means, sum_over
from symstat.calculus.maximization.derivative_signs import find_endpoint_signs
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Chain, Line, Sentence, make_equation, make_sentence
from symstat.records import record
from symstat.theory.mle.breakpoints import find_convex_breakpoint
from symstat.theory.mle.integers import compute_backward_difference, make_difference_label
from symstat.theory.mle.parameter_sums import find_observation_term, has_parameter_in_summary
from symstat.theory.mle.problem import LOGLIKELIHOOD_LABEL, MleProblem, describe_sample_values
from symstat.theory.mle.profile import LikelihoodProfile
from symstat.theory.mle.root_classification import MAX_ANALYZED_COST, classify_roots
from symstat.theory.mle.univariate_maximum import differentiate_objective

_MAX_SIMPLIFIED_COST = 40


@record
class LikelihoodEquations:
    equations: tuple[sp.Expr, ...]
    lines: tuple[Line, ...]
    otherwise: Sentence | None
    unique: bool = False


def build_likelihood_equations(
    profile: LikelihoodProfile, full_problem: MleProblem, is_natural: bool
) -> LikelihoodEquations:
    """Return the equations for the unknowns that `profile` leaves.

    `is_natural` means that the model is an exponential family with a free natural parameter.
    """
    problem = profile.remaining
    if any(theta.is_integer for theta in problem.unknowns):
        return _build_integer_equation(problem)
    equations, notes = [], list[Line]()
    for theta in problem.unknowns:
        if (break_point := find_convex_breakpoint(problem, theta)) and break_point.observations:
            equations.append(SampleProduct(break_point.location - theta, break_point.observations))
            notes.append(
                make_sentence(
                    "Between the points where it is not differentiable, {} is convex in {}, so no "
                    "maximum lies there: {} must be one of the {}, the one with the largest "
                    "likelihood.",
                    LOGLIKELIHOOD_LABEL,
                    theta,
                    theta,
                    describe_sample_values(break_point.location),
                )
            )
        else:
            equations.append(
                _simplify_equation(_differentiate_profile(profile, full_problem, theta), problem)
            )
    is_single = len(equations) == 1
    rootless = (
        compute_cost(e) < _MAX_SIMPLIFIED_COST and problem.assumptions.is_nonzero(e)
        for e in equations
    )
    if any(rootless) or not all(map(problem.has_unknown, equations)):
        raise DeclinedError(
            "the maximum is on the boundary of the parameter space, and its location there was "
            "not found"
        )
    intro = make_sentence(
        "Setting {} to zero gives the likelihood {}, for which no closed-form solution was found:",
        [problem.make_derivative_label(theta) for theta in problem.unknowns],
        "equation" if is_single else "equations",
    )
    if notes:
        intro = make_sentence("So a maximum inside the parameter space satisfies")
    if profile.maxima and compute_cost(problem.objective) < MAX_ANALYZED_COST:
        terms = (
            simplify(term, problem.closure_assumptions) if not term.has(Summary) else term
            for term in sp.Add.make_args(_rewrite_objective_in_means(problem))
        )
        notes[:0] = [
            make_sentence("The profile log-likelihood is"),
            make_equation(problem.name, sp.Add(*terms)),
        ]
    displays = [_separate_equation_sides(e, problem) for e in equations]
    verdict, otherwise, unique = classify_roots(problem, equations, is_natural)
    lines = (*notes, intro, *displays, verdict)
    if not unique and otherwise is not None:
        otherwise = make_sentence("{}, as it may be even if there is one", otherwise)
    if not unique and is_single and (differences := _list_endpoint_factors(problem, equations[0])):
        equations = [sp.Mul(equations[0], *differences)]
        text = (
            "As an endpoint of the parameter space may have a larger likelihood than every root, "
            "the candidates are the solutions of"
        )
        lines = (*lines, make_sentence(text), make_equation(equations[0], 0, key=True))
    return LikelihoodEquations(tuple(equations), lines, otherwise, unique)


def _list_endpoint_factors(problem: MleProblem, equation: sp.Expr) -> list[sp.Expr]:
    """Return the distance from each closed endpoint that is not known to be a local minimum."""
    (theta,) = problem.unknowns
    if has_parameter_in_summary(equation, theta) or compute_cost(equation) > _MAX_SIMPLIFIED_COST:
        return []
    try:
        (interval,) = problem.list_intervals(theta)
    except (DeclinedError, ValueError):
        return []
    signs = find_endpoint_signs(equation, theta, interval, problem.closure_assumptions)
    endpoints = ((interval.low, interval.low_closed, 1), (interval.high, interval.high_closed, -1))
    return [
        side * (theta - endpoint)
        for (endpoint, closed, side), sign in zip(endpoints, signs, strict=True)
        if closed and sign != side and not endpoint.is_infinite
    ]


def _rewrite_objective_in_means(problem: MleProblem) -> sp.Expr:
    """Return the objective with log(Σg) in terms of the mean, which moves n out of the
    logarithms.
    """
    objective = expand_log(rewrite_as_means(problem.objective), problem.assumptions)
    terms = (sp.expand_mul(term, deep=False) for term in sp.Add.make_args(objective))
    return min(objective, sp.Add(*terms), key=compute_cost)


def _differentiate_profile(
    profile: LikelihoodProfile, full_problem: MleProblem, theta: sp.Symbol
) -> sp.Expr:
    """Return the derivative of the profile: the partial derivative, where the others vanish."""
    remaining = profile.remaining
    direct = differentiate_objective(remaining, theta)
    dependent_maxima = [
        maximum for _, maximum in profile.maxima if remaining.has_unknown(maximum.value)
    ]
    if (
        not dependent_maxima
        or not all(maximum.is_stationary for maximum in dependent_maxima)
        or compute_cost(direct) < _MAX_SIMPLIFIED_COST
    ):
        return direct
    partial = differentiate_objective(full_problem, theta).xreplace(profile.compute_values())
    return min(direct, refine_branches(partial, remaining.assumptions), key=compute_cost)


def _simplify_equation(gradient: sp.Expr, problem: MleProblem) -> sp.Expr:
    """Return a simple positive multiple of `gradient`, in means if there is one sample."""
    known = problem.closure_assumptions
    if any(theta.is_integer for theta in problem.unknowns):
        # Each closed endpoint doubles the cases of a sign, and a term needs only those of the
        # support.
        known = Assumptions(
            tuple(c for c in problem.region.conditions if problem.depends_on_observation(c))
        )

    def simplify_sum(term: sp.Expr, observations: Observations) -> sp.Expr:
        is_short = compute_cost(term) < _MAX_SIMPLIFIED_COST and not term.has(Summary)
        return _sum_with_oriented_differences(
            _simplify_term(term, known) if is_short else term, observations
        )

    gradient = gradient.replace(
        lambda e: isinstance(e, SampleMean) and problem.has_unknown(e),
        lambda e: SampleSum(*e.args) / e.observations.size,
    )
    gradient = gradient.replace(SampleSum, simplify_sum)
    size = problem.samples[0].size if len(problem.samples) == 1 else sp.S.One
    forms = [gradient]
    if len(problem.samples) == 1:
        means = rewrite_as_means(
            expand_log(gradient, problem.assumptions)
            if len(gradient.atoms(sp.log)) > 2
            else gradient
        )
        scaled = (_factor_outside_summaries(term / size) for term in sp.Add.make_args(means))
        forms = [sp.Add(*scaled)]
        term = find_observation_term(gradient)
        if (
            term is not None
            and has_parameter_in_summary(gradient, *problem.unknowns)
            and compute_cost(term) < _MAX_SIMPLIFIED_COST
        ):
            forms.append(
                rewrite_as_means(simplify_sum(sp.factor_terms(term / size), problem.samples[0]))
                / size
            )
    if compute_cost(forms[0]) < MAX_ANALYZED_COST:
        forms += _list_simplified_forms(forms[0], problem)
        scales = [t**k for t in problem.unknowns if t.is_positive for k in (1, 2)]
        cleared = [sp.Add(*(t * scale for t in sp.Add.make_args(forms[-1]))) for scale in scales]
        forms += [form for form in cleared if compute_cost(form) < compute_cost(forms[-1]) - 2]
    return min((_remove_positive_factors(form, problem) for form in forms), key=compute_cost)


def _simplify_term(term: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Simplify `term`, but keep each exponential of a deviation, whose factors would overflow."""
    exponentials = [e for e in sp.ordered(term.atoms(sp.exp)) if e.args[0].has(sp.Add)]
    names = {e: sp.Dummy(positive=True) for e in exponentials}
    term = simplify(term.xreplace(names), assumptions).xreplace(
        {name: e for e, name in names.items()}
    )
    forms = (
        term,
        term.replace(sp.sin, lambda z: sp.tan(z) * sp.cos(z)),
        term.replace(sp.sinh, lambda z: sp.tanh(z) * sp.cosh(z)),
        *(sp.powsimp(term.xreplace({1 + e: e * (1 + sp.exp(-e.args[0]))})) for e in exponentials),
    )
    return min(forms, key=compute_cost)


def _separate_equation_sides(equation: sp.Expr, problem: MleProblem) -> Chain:
    """Return `equation` with the parameters on the left and the data on the right, if separable."""
    terms = sp.Add.make_args(
        sp.expand_mul(expand_log(equation, problem.closure_assumptions), deep=False)
    )
    left, right = sp.sift(terms, problem.has_unknown, binary=True)
    if not right or any(term.has(Summary) for term in left):
        return make_equation(equation, 0, key=True)
    side = (
        -1
        if all(term.could_extract_minus_sign() for term in left)
        or all(not t.could_extract_minus_sign() for t in right)
        else 1
    )
    return make_equation(side * sp.Add(*left), -side * sp.Add(*right), key=True)


def _sum_with_oriented_differences(term: sp.Expr, observations: Observations) -> sp.Expr:
    """Return Σ `term`, with x − μ in place of μ − x."""
    x, factors = observations.variables[0], sp.Mul.make_args(term)
    reversed_flags = (f.is_Add and f.coeff(x) == -1 and not f.has(sp.S.One) for f in factors)
    oriented = [
        part
        for f, flip in zip(factors, reversed_flags, strict=True)
        for part in ((-1, -f) if flip else (f,))
    ]
    oriented = [part for f in oriented for part in sp.Mul.make_args(sp.S.One * f)]
    constant, varying = sp.sift(
        oriented, lambda f: not observations.is_varying(sp.S.One * f), binary=True
    )
    return sp.Mul(*constant) * sum_over(sp.Mul(*varying), observations)


def _factor_outside_summaries(e: sp.Expr) -> sp.Expr:
    return apply_outside_summaries(sp.factor_terms, e)


def _list_simplified_forms(e: sp.Expr, problem: MleProblem) -> list[sp.Expr]:
    """Return `e` simplified termwise and as a whole, with its summaries unchanged."""

    def simplify_termwise(masked: sp.Expr) -> sp.Expr:
        return sp.Add(
            *(simplify(term, problem.closure_assumptions) for term in sp.Add.make_args(masked))
        )

    rewrites = [
        simplify_termwise,
        *(
            [lambda masked: simplify(masked, problem.closure_assumptions)]
            if compute_cost(e) < _MAX_SIMPLIFIED_COST
            and not has_parameter_in_summary(e, *problem.unknowns)
            else []
        ),
    ]
    return [apply_outside_summaries(rewrite, e) for rewrite in rewrites]


def _remove_positive_factors(e: sp.Expr, problem: MleProblem) -> sp.Expr:
    def strip_factors(product: sp.Expr) -> sp.Expr:
        # A factor with an unknown stays if it is a denominator that keeps the terms bounded.
        signs = {f: problem.assumptions.find_sign(f) for f in sp.Mul.make_args(product)}
        return (
            sp.Mul(*(sign or f for f, sign in signs.items()))
            if not all(signs.values())
            else product
        )

    return min(strip_factors(e), strip_factors(_factor_outside_summaries(e)), key=compute_cost)


def _build_integer_equation(problem: MleProblem) -> LikelihoodEquations:
    if len(problem.unknowns) > 1:
        raise DeclinedError(
            "no formula was found for {}, and not all of them are real, so the score equations do "
            "not define the maximum",
            problem.unknowns,
        )
    (k,) = problem.unknowns
    equation = _simplify_equation(sp.expand_mul(compute_backward_difference(problem, k)), problem)
    if compute_cost(equation) < _MAX_SIMPLIFIED_COST and problem.assumptions.is_nonzero(equation):
        raise DeclinedError(
            "the likelihood is monotone in {}, and its largest value was not found", k
        )
    otherwise = make_sentence("the likelihood is largest at an endpoint of the range of {}", k)
    lines = (
        make_sentence(
            "As {} is an integer, compare neighboring values. The difference {} vanishes where",
            k,
            make_difference_label(problem, k),
        ),
        make_equation(equation, 0, key=True),
        make_sentence(
            "Solve this for a real {}. The likelihood increases while the left side is positive, "
            "so the maximum is at the integer part of a root at which it turns negative. If there "
            "is no such root, {}.",
            k,
            otherwise,
        ),
    )
    return LikelihoodEquations((equation,), lines, otherwise)
