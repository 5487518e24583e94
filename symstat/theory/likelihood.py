"""The likelihood, its logarithm and the score."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.derivative import compute_derivative
from symstat.algebra.differentiation import compute_gradient
from symstat.algebra.display_nodes import Factors, Partial, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import compute_log, refine_branches
from symstat.algebra.sample import Observations, SampleMax, SampleMin, SampleProduct, SampleSum
from symstat.algebra.simplify import compute_cost, simplify
from symstat.algebra.sums import multiply_over, sum_over
from symstat.engine.result import Nonexistent, Question, Topic
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import BriefForm, Check, Line, Step, make_equation, make_sentence
from symstat.models.factor import Factor
from symstat.models.model import StatisticalModel, Target
from symstat.probability.degenerate import split_by_parent_values
from symstat.records import record
from symstat.results import kinds
from symstat.verification.likelihood import check_likelihood, check_loglikelihood, check_score

Scores: TypeAlias = tuple[sp.Expr | Nonexistent, ...]


@record
class Likelihood(Goal[sp.Expr]):
    """L(θ), with an indicator for each endpoint of the support that depends on θ."""

    model: StatisticalModel
    matrix_theory = "symstat.theory.matrix.likelihood:LIKELIHOOD"

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        is_dependent = any(f.random_parents and not f.joint for f in self.model.factors)
        return (
            derive_likelihood_by_chain_rule if is_dependent else derive_likelihood_by_independence,
        )

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        return (check_likelihood(self.model, step.value),)


@record
class LogLikelihood(Goal[sp.Expr]):
    """ℓ(θ), including its constants, where the likelihood is positive."""

    model: StatisticalModel
    matrix_theory = "symstat.theory.matrix.likelihood:LOGLIKELIHOOD"

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_loglikelihood,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        return (check_loglikelihood(self.model, step.value),)


@record
class Score(Goal[Scores]):
    """∂ℓ/∂θ for each parameter, inside the support. An integer parameter has none."""

    model: StatisticalModel
    matrix_theory = "symstat.theory.matrix.likelihood:SCORE"

    def list_rules(self) -> Sequence[Rule[Any, Scores]]:
        return (derive_score_by_differentiation,)

    def check(self, step: Step[Scores]) -> Sequence[Check]:
        pairs = zip(self.model.parameters, step.value, strict=True)
        scores = {theta: score for theta, score in pairs if not isinstance(score, Nonexistent)}
        return (check_score(self.model, scores),) if scores else ()


@rule("Likelihood of independent observations")
def derive_likelihood_by_independence(goal: Likelihood, solver: Solver) -> Step[sp.Expr]:
    """The joint density of independent observations is the product of their densities."""
    model = goal.model
    discrete = all(factor.family.discrete for factor in model.factors)
    noun = "probability" if discrete else "density"
    template = (
        f"The likelihood is the {noun} of the one observation, as a function of {{}}."
        if _has_one_observation(model)
        else "By independence, the likelihood of {} is"
    )
    return _multiply_factors(model, make_sentence(template, model.parameters))


@rule("Likelihood by the chain rule")
def derive_likelihood_by_chain_rule(goal: Likelihood, solver: Solver) -> Step[sp.Expr]:
    """A joint density is the product of each variable's density given the variables before it."""
    template = "By the chain rule, the likelihood of {} is the product of conditional densities."
    return _multiply_factors(goal.model, make_sentence(template, goal.model.parameters))


def _has_one_observation(model: StatisticalModel) -> bool:
    return len(model.factors) == 1 and model.factors[0].size == 1


def _multiply_factors(model: StatisticalModel, intro: Line) -> Step[sp.Expr]:
    products = [SampleProduct(f.likelihood_term, f.observations) for f in model.factors]
    collected = sp.Mul(*(_compute_sample_product(factor, model) for factor in model.factors))
    limits = list_support_conditions(model)
    indicators = [Indicator(limit) for limit in limits]
    is_single, lines = _has_one_observation(model), [intro]
    if limits:
        lines.insert(0, make_sentence("The data lie in the support only if {}.", limits))
    has_product = sp.Tuple(*products).has(SampleProduct)
    sides = (
        []
        if is_single or not has_product or sp.Mul(*products) == collected
        else [_build_ordered_product(*products, *indicators)]
    )
    name = make_label("likelihood", *model.parameters)
    lines.append(
        make_equation(name, *sides, _build_ordered_product(collected, *indicators), key=True)
    )
    return Step(sp.Mul(collected, *indicators), tuple(lines))


@rule("Log-likelihood")
def derive_loglikelihood(goal: LogLikelihood, solver: Solver) -> Step[sp.Expr]:
    """The logarithm of a product of densities is the sum of their logarithms."""
    model = goal.model
    likelihood = solver(Likelihood(model))
    value = build_loglikelihood(model)
    intro = "Where it is positive, take" if list_support_conditions(model) else "Take"
    equation = make_equation(make_label("loglikelihood", *model.parameters), value, key=True)
    brief = None
    if model.iid and not (model.censored or list_support_conditions(model)):
        brief = BriefForm((make_sentence("The log-likelihood is"), equation), (likelihood,))
    lines = (make_sentence("{} the logarithm of {}.", intro, likelihood), equation)
    return Step(value, lines, brief=brief)


@rule("Score")
def derive_score_by_differentiation(goal: Score, solver: Solver) -> Step[Scores]:
    """The score is the gradient of the log-likelihood in the parameters."""
    model = goal.model
    loglikelihood = solver(LogLikelihood(model))
    real = [theta for theta in model.parameters if not theta.is_integer]
    scores: list[sp.Expr | Nonexistent] = []
    lines: list[Line] = []
    if real:
        where = (
            make_sentence(", where {}", list_support_conditions(model))
            if list_support_conditions(model)
            else ""
        )
        where = where or (", where it is differentiable" if _has_moving_breakpoints(model) else "")
        lines.append(
            make_sentence("Differentiate {} with respect to {}{}.", loglikelihood, real, where)
        )
    for k, theta in enumerate(model.parameters):
        if theta.is_integer:
            reason = make_sentence(
                "{} is an integer, so there is no derivative with respect to it", theta
            )
            scores.append(Nonexistent(reason))
            lines.append(make_sentence("The parameter {}.", reason))
            continue
        if theta in model.indexed_parameters:
            score = simplify(compute_gradient(loglikelihood.value, theta), model.domain)
        else:
            score = sp.Add(
                *(sum_and_collect(compute_unit_score(f, model)[k], f, model) for f in model.factors)
            )
        subscripts = [theta] if len(model.parameters) > 1 else []
        name = make_label("score", *([] if subscripts else [theta]), sub=subscripts)
        partial_derivative = Partial(make_label("loglikelihood"), theta)
        lines.append(make_equation(name, partial_derivative, score, key=True))
        scores.append(score)
    return Step(tuple(scores), tuple(lines))


def build_loglikelihood(model: StatisticalModel) -> sp.Expr:
    """Return the sum of the conditional log-densities, which is ℓ(θ) inside the support."""
    return sp.Add(
        *(
            sum_and_collect(compute_log_density(factor, model), factor, model)
            for factor in model.factors
        )
    )


def list_support_conditions(model: StatisticalModel, is_parametric: bool = True) -> list[sp.Basic]:
    """Return the condition on the data at each support endpoint that depends on the parameters.

    If not `is_parametric`, return the conditions at the other finite endpoints.
    """
    limits = []
    for factor in model.factors:
        family, observations = factor.family, factor.observations
        if factor.joint and is_parametric:
            typed = factor.joint.support if factor.variable == factor.joint.last_variable else ()
            limits += [_bound_extreme(c, observations) for c in typed if model.has_parameter(c)]
            continue
        for endpoint, extreme, inside in (
            (family.low, SampleMin, sp.Ge),
            (family.high, SampleMax, sp.Le),
        ):
            if not endpoint.is_infinite and model.has_parameter(endpoint) == is_parametric:
                shift = endpoint if observations.is_varying(endpoint) else sp.S.Zero
                nearest = extreme(family.variable - shift, observations)
                limits.append(inside(nearest, endpoint - shift, evaluate=False))
    return limits


def _bound_extreme(inequality: sp.Basic, observations: Observations) -> sp.Basic:
    """Return the condition that every unit satisfies `inequality`."""
    margin = inequality.gts - inequality.lts
    constant, varying = margin.as_independent(*observations.variables, as_Add=True)
    if all(term.could_extract_minus_sign() for term in sp.Add.make_args(varying)):
        return sp.Le(SampleMax(-varying, observations), constant, evaluate=False)
    return sp.Ge(SampleMin(varying, observations), -constant, evaluate=False)


@lru_cache(maxsize=256)
def compute_log_density(factor: Factor, model: StatisticalModel) -> sp.Expr:
    """Return log f of one observation on its support, as a sum of terms."""
    if model.has_matrices:
        from symstat.algebra.matrix.normal_form import expand_logarithm
        from symstat.models.scalar_view import build_scalar_view

        if not factor.variable.is_commutative:
            return expand_logarithm(factor.family.density)
        view = build_scalar_view(model, factor, is_regression=True)
        return view.restore(compute_log_density(view.factor, view.model))
    log_f = compute_log(
        _convert_cases_to_product(factor.likelihood_term, model.domain), model.domain
    )
    if factor.random_parents:
        log_f = split_by_parent_values(log_f, factor, model)
    return (
        _rewrite_with_canonical_link(log_f, factor, model)
        if len(factor.index_set.variables) > 1
        else log_f
    )


def _rewrite_with_canonical_link(
    log_f: sp.Expr, factor: Factor, model: StatisticalModel
) -> sp.Expr:
    """Rewrite `log_f` as yη − b(η) if the logarithms that multiply y cancel, as log-odds may."""
    y, domain = factor.variable, model.domain
    parameter_terms = sp.Add(*filter(model.has_parameter, sp.Add.make_args(log_f)))
    coefficient = compute_derivative(parameter_terms, y)
    if coefficient.has(y) or len(coefficient.atoms(sp.log)) < 2:
        return log_f
    natural = compute_log(simplify(sp.exp(sp.expand_mul(coefficient, deep=False)), domain), domain)
    if natural.has(sp.log):
        return log_f
    remainder = parameter_terms.subs(y, 0).replace(
        sp.log, lambda z: compute_log(simplify(z, domain), domain)
    )
    return log_f - parameter_terms + y * natural + remainder


@lru_cache(maxsize=256)
def compute_unit_score(factor: Factor, model: StatisticalModel) -> tuple[sp.Expr, ...]:
    """Return ∂ log f/∂θ of one observation, for each parameter."""
    terms = sp.Add.make_args(
        _collect_by_varying_part(compute_log_density(factor, model), factor, model)
    )

    def differentiate_term(term: sp.Expr, theta: sp.Symbol) -> sp.Expr:
        stepped = compute_derivative(term, theta).replace(
            sp.Heaviside, lambda z, *_: Indicator(z > 0)
        )
        parts = sp.Add.make_args(refine_branches(stepped, model.domain))
        return sp.Add(*(simplify(part, model.domain) for part in parts))

    return tuple(
        sp.Add(*(differentiate_term(term, theta) for term in terms)) for theta in model.parameters
    )


def sum_and_collect(term: sp.Expr, factor: Factor, model: StatisticalModel) -> sp.Expr:
    """Return Σ `term` over the sample, with like sums collected and coefficients simplified."""
    if model.has_matrices:
        numbers, others = sp.sift(sp.Add.make_args(term), lambda t: t.is_number, binary=True)
        constant = simplify(sp.Add(*numbers), model.assumptions)
        return sum_over(sp.Add(constant, *others), factor.observations)
    parts = []
    for varying, coefficient in _split_coefficients(term, factor, model).items():
        simplified = simplify(coefficient, model.assumptions)
        if varying == 1:
            termwise = sp.Add(
                *(simplify(t, model.assumptions) for t in sp.Add.make_args(coefficient))
            )
            shorter = (
                simplified if compute_cost(simplified) < 0.85 * compute_cost(termwise) else termwise
            )
            parts += [factor.size * t for t in sp.Add.make_args(shorter)]
        elif model.has_parameter(varying):
            parts.append(simplified * SampleSum(varying, factor.observations))
        else:
            parts.append(simplified * sum_over(varying, factor.observations))
    return sp.Add(*parts)


def _collect_by_varying_part(term: sp.Expr, factor: Factor, model: StatisticalModel) -> sp.Expr:
    return sp.Add(*(c * varying for varying, c in _split_coefficients(term, factor, model).items()))


def _split_coefficients(
    term: sp.Expr, factor: Factor, model: StatisticalModel
) -> dict[sp.Expr, sp.Expr]:
    """Return the coefficient of each part of `term` that varies over the sample.

    Factors such as x − μ and 1 − x are not expanded.
    """
    coefficients: dict[sp.Expr, sp.Expr] = defaultdict(lambda: sp.S.Zero)
    for summand in sp.Add.make_args(term):
        constant, varying = summand.as_independent(*factor.observations.variables, as_Add=False)
        if varying.is_Add and varying.has(sp.log):
            for part, coefficient in _split_coefficients(varying, factor, model).items():
                coefficients[part] += sp.Add(*(constant * c for c in sp.Add.make_args(coefficient)))
            continue
        multiplicands = []
        for multiplicand in sp.Mul.make_args(varying):
            is_reversed = multiplicand.is_Add and multiplicand.coeff(factor.variable).is_negative
            if is_reversed and not model.domain.is_nonnegative(multiplicand):
                constant, multiplicand = -constant, -multiplicand
            elif isinstance(multiplicand, sp.log) and _is_in_denominator(
                factor.variable, *multiplicand.args
            ):
                constant, multiplicand = -constant, sp.log(1 / multiplicand.args[0])
            multiplicands.append(multiplicand)
        coefficients[sp.Mul(*multiplicands)] += constant
    return coefficients


def _is_in_denominator(variable: sp.Symbol, ratio: sp.Expr) -> bool:
    return bool(ratio.is_Mul and not sp.fraction(ratio)[0].has(variable))


def _convert_cases_to_product(density: sp.Expr, assumptions: Assumptions) -> sp.Expr:
    """Rewrite a piecewise `density` as Π fₖ^I(case k), if each formula is positive in every
    case.
    """

    def multiply_cases(*branches: sp.Tuple) -> sp.Expr:
        if not all(assumptions.is_positive(value) for value, _ in branches):
            return sp.Piecewise(*branches)
        factors, earlier = [], list[sp.Basic]()
        for value, condition in branches:
            excluded = [
                ~c for c in earlier if assumptions.add_conditions(condition).decide(c) is not False
            ]
            factors.append(value ** Indicator(sp.And(condition, *excluded)))
            earlier.append(condition)
        return sp.Mul(*factors)

    return density.replace(sp.Piecewise, multiply_cases)


def _compute_sample_product(factor: Factor, model: StatisticalModel) -> sp.Expr:
    if model.has_matrices:
        return multiply_over(factor.family.density, factor.observations)
    density = _convert_cases_to_product(factor.likelihood_term, model.domain)
    observations = factor.observations
    constant, varying = density.as_independent(*observations.variables, as_Add=False)
    multiplicands = []
    for multiplicand in sp.Mul.make_args(varying):
        base, exponent = multiplicand.as_base_exp()
        if not observations.is_varying(base):
            multiplicands.append(base ** sum_and_collect(exponent, factor, model))
    remainder = sp.Mul(
        *(f for f in sp.Mul.make_args(varying) if observations.is_varying(f.as_base_exp()[0]))
    )
    powers = (
        b ** (e * factor.size)
        for b, e in (f.as_base_exp() for f in _split_positive_factors(constant, model))
    )
    joined = sp.Mul(*powers, *multiplicands, multiply_over(remainder, observations))
    return sp.powsimp(joined, combine="exp", deep=False)


def _split_positive_factors(constant: sp.Expr, model: StatisticalModel) -> Sequence[sp.Expr]:
    """Return the factors of `constant` if each is positive, so that each can be raised to n."""
    factors = sp.Mul.make_args(constant)
    if any(f.is_Pow and f.exp.is_Rational and not f.exp.is_Integer for f in factors):
        return [sp.Pow(1 / constant**2, -sp.S.Half, evaluate=False)]
    return factors if all(map(model.assumptions.is_nonnegative, factors)) else [constant]


def _build_ordered_product(*factors: sp.Expr) -> sp.Expr:
    displayed = [factor for factor in factors if factor != 1] or [sp.S.One]
    return Factors(*displayed) if len(displayed) > 1 else displayed[0]


def _has_moving_breakpoints(model: StatisticalModel) -> bool:
    inner = (piece.low for factor in model.factors for piece in factor.family.pieces[1:])
    return any(map(model.has_parameter, inner))


def build_likelihood_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    return Topic(
        "likelihood",
        make_sentence("Likelihood"),
        (
            Question(kinds.LIKELIHOOD, make_sentence("Likelihood"), Likelihood(model)),
            Question(kinds.LOGLIKELIHOOD, make_sentence("Log-likelihood"), LogLikelihood(model)),
        ),
        exercise=make_sentence(
            "Write down the likelihood and the log-likelihood of {}.", model.parameters
        ),
        hint=make_sentence("The joint density of independent observations is a product."),
    )


def build_score_topic(model: StatisticalModel, targets: Sequence[Target]) -> Topic:
    questions = (
        Question(
            kinds.SCORE,
            make_sentence("Score for {}", theta),
            Score(model),
            itemgetter(k),
            arguments=(theta,),
        )
        for k, theta in enumerate(model.parameters)
    )
    return Topic(
        "score",
        make_sentence("Score"),
        tuple(questions),
        exercise=make_sentence("Find the score for {}.", model.parameters),
        hint=make_sentence("Differentiate the log-likelihood."),
    )
