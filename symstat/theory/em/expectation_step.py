"""The E step: the mean of the complete-data log-likelihood given the observed data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import collect_coefficients
from symstat.algebra.display_nodes import Expectation, Given, Probability, make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.refine import compute_log
from symstat.algebra.sample import Observations, SampleSum
from symstat.algebra.simplify import simplify
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import Chain, Check, Line, Step, make_equation, make_sentence
from symstat.models.atoms import list_atoms
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.probability.degenerate import substitute_parent
from symstat.probability.expectation import FamilyExpectation
from symstat.records import record
from symstat.theory.bayes.conditional import ConditionalDistribution
from symstat.verification.em import check_expected_loglikelihood

_WEIGHT_NAMES = ("w", "r", "u", "e")


@record
class SurrogateObjective:
    """Q is the sum of `term` over the observations, up to terms without parameters.

    The parameters in `term` are the arguments of Q. The current ones occur only in the values of
    `weights`, which are conditional means. `assumptions` include the signs of the weights.
    """

    term: sp.Expr
    weights: tuple[tuple[sp.Symbol, sp.Expr], ...]
    observed: Observations
    assumptions: Assumptions

    @property
    def observations(self) -> Observations:
        """The observed variables and the weights."""
        extended: Observations = Observations(*self.observed.args, *dict(self.weights))
        return extended

    def expand_weights(self, expr: sp.Expr) -> sp.Expr:
        return expr.xreplace({self.observations: self.observed, **dict(self.weights)})


@record
class ExpectedLoglikelihood(Goal[SurrogateObjective]):
    model: StatisticalModel

    def list_rules(self) -> Sequence[Rule[Any, SurrogateObjective]]:
        return (derive_q_by_responsibilities, derive_q_by_conditional_means, derive_q_by_tail_means)

    def check(self, step: Step[SurrogateObjective]) -> Sequence[Check]:
        q = step.value
        return (check_expected_loglikelihood(self.model, q.term, dict(q.weights), step.conditions),)


def _read_complete_model(model: StatisticalModel) -> tuple[StatisticalModel, Factor]:
    """Return the complete-data model, in the symbols of `model`, and its latent factor."""
    if not model.latent_variables:
        raise NotApplicableError
    if len(model.latent_variables) > 1 or len(model.index_sets) > 1:
        raise DeclinedError("it is derived only for one sample with one latent variable")
    observed = {factor.variable.name: factor.variable for factor in model.factors}
    renamed = {
        f.variable: observed.get(f.variable.name, f.variable) for f in model.complete_factors
    }
    factors = tuple(factor.subs(renamed) for factor in model.complete_factors)
    for factor in factors:
        _require_fixed_support(factor.family, model)
    (latent,) = (factor for factor in factors if factor.variable.name not in observed)
    return replace(model.complete_data_model, factors=factors), latent


def _require_fixed_support(family: Family, model: StatisticalModel) -> None:
    if model.has_parameter(sp.Tuple(*family.support)):
        raise DeclinedError("the support of {} depends on a parameter", family.variable)


def _drop_constant_terms(logarithm: sp.Expr, model: StatisticalModel) -> sp.Expr:
    return sp.Add(*filter(model.has_parameter, sp.Add.make_args(logarithm)))


def _create_weights(model: StatisticalModel, count: int) -> list[sp.Symbol]:
    name = model.create_unique_symbol(*_WEIGHT_NAMES).name
    names = [name] if count == 1 else [f"{name}_{index + 1}" for index in range(count)]
    return [model.create_unique_symbol(name) for name in names]


def _build_step(
    model: StatisticalModel,
    term: sp.Expr,
    weights: Sequence[tuple[sp.Symbol, sp.Expr]],
    signs: Sequence[sp.Basic],
    lines: Sequence[Line],
) -> Step[SurrogateObjective]:
    observed = model.factors[0].observations
    q = SurrogateObjective(term, tuple(weights), observed, model.domain.add_conditions(*signs))
    conclusion = (
        make_sentence(
            "With {} fixed, and up to terms without parameters, the complete-data log-likelihood "
            "has the conditional mean",
            list(dict(weights)),
        ),
        make_equation(
            make_label("Q", *model.parameters), SampleSum(term, q.observations), key=True
        ),
    )
    return Step(q, (*lines, *conclusion), observed=tuple(dict(weights)))


def _define_weight(weight: sp.Symbol, meaning: sp.Expr, value: sp.Expr) -> Chain:
    return Chain(weight, (("=", meaning), ("=", value)), key=True, defines=True)


@rule("E step: responsibilities")
def derive_q_by_responsibilities(
    goal: ExpectedLoglikelihood, solver: Solver
) -> Step[SurrogateObjective]:
    """Over a few latent values, Q weights each log-density by its conditional probability."""
    model = goal.model
    complete, latent = _read_complete_model(model)
    if (atoms := list_atoms(latent.family)) is None:
        raise NotApplicableError
    z, assumptions = latent.variable, model.domain.make_strict()
    children = [f.family for f in complete.factors if z in f.random_parents]
    others = [f.family for f in complete.factors if f != latent and f.family not in children]
    supports = [Indicator(c) for child in children for c in child.support if c.has(z)]
    density = sp.Mul(*supports, *(child.density for child in children))
    values, masses = zip(*reversed(atoms) if len(atoms) == 2 else atoms, strict=True)
    products = [
        mass * substitute_parent(density, z, value, assumptions)
        for value, mass in zip(values, masses, strict=True)
    ]
    common = sp.Mul(*set.intersection(*(set(sp.Mul.make_args(p)) for p in products)))
    kernels = [product / common for product in products]
    scale = sp.gcd_list([kernel.as_coeff_Mul(rational=True)[0] for kernel in kernels])
    kernels = [kernel / scale for kernel in kernels]
    symbols = _create_weights(model, 1 if len(atoms) == 2 else len(atoms))
    weights = [(w, kernel / sp.Add(*kernels)) for w, kernel in zip(symbols, kernels, strict=False)]
    probabilities = [*symbols, 1 - symbols[0]][: len(atoms)]

    def compute_parametric_log(product: sp.Expr) -> sp.Expr:
        parametric = sp.Mul(*filter(model.has_parameter, sp.Mul.make_args(product)))
        return _drop_constant_terms(compute_log(parametric, assumptions), model)

    term = sp.Add(
        *(w * compute_parametric_log(p) for w, p in zip(probabilities, products, strict=True)),
        *(compute_parametric_log(family.density) for family in others),
    )
    given = [factor.variable for factor in model.factors]
    lines: tuple[Line, ...] = (
        make_sentence("By Bayes' theorem at the current parameters, each observation has"),
        *(
            _define_weight(w, Probability(Given(sp.Eq(z, value, evaluate=False), *given)), formula)
            for (w, formula), value in zip(weights, values, strict=False)
        ),
    )
    return _build_step(model, term, weights, [w > 0 for w in probabilities], lines)


def _split_by_latent_functions(
    logarithm: sp.Expr, z: sp.Symbol, model: StatisticalModel
) -> tuple[sp.Expr, dict[sp.Expr, sp.Expr]]:
    """Return the part without `z`, and each function of `z` that has a parametric coefficient."""
    parts = collect_coefficients(logarithm, lambda e: e.has(z))
    constant = _drop_constant_terms(parts.pop(sp.S.One, sp.S.Zero), model)
    if mixed := list(filter(model.has_parameter, parts)):
        raise DeclinedError("{} does not separate into {} and the parameters", mixed[0], z)
    coefficients = {g: _drop_constant_terms(parts[g], model) for g in sp.ordered(parts)}
    return constant, {g: c for g, c in coefficients.items() if c != 0}


def _compute_mean(family: Family, g: sp.Expr, assumptions: Assumptions, solver: Solver) -> sp.Expr:
    mean = solver(FamilyExpectation(family, g, assumptions)).value
    if isinstance(mean, Nonexistent):
        raise DeclinedError("the conditional mean of {} is infinite", g)
    return mean


@rule("E step: conditional means")
def derive_q_by_conditional_means(
    goal: ExpectedLoglikelihood, solver: Solver
) -> Step[SurrogateObjective]:
    """The complete-data log-likelihood is linear in a few functions of the latent variable."""
    model = goal.model
    complete, latent = _read_complete_model(model)
    z, assumptions = latent.variable, complete.domain.make_strict()
    logarithm = sp.Add(*(compute_log(f.family.density, assumptions) for f in complete.factors))
    constant, coefficients = _split_by_latent_functions(logarithm, z, model)
    linked = [f for f in complete.factors if z in (f.variable, *f.random_parents)]
    given = tuple(sp.ordered({s for f in linked for s in (f.variable, *f.random_parents)} - {z}))
    conditional = solver(ConditionalDistribution(complete, z, given))
    symbols = dict(zip(coefficients, _create_weights(model, len(coefficients)), strict=True))
    means = {g: _compute_mean(conditional.value.family, g, model.domain, solver) for g in symbols}
    lines: tuple[Line, ...] = (
        make_sentence("By {} at the current parameters, each observation has", conditional),
        *(_define_weight(w, Expectation(Given(g, *given)), means[g]) for g, w in symbols.items()),
    )
    term = constant + sp.Add(*(coefficients[g] * w for g, w in symbols.items()))
    signs = [w > 0 for g, w in symbols.items() if assumptions.is_nonnegative(g)]
    return _build_step(model, term, [(w, means[g]) for g, w in symbols.items()], signs, lines)


@rule("E step: censored lifetimes")
def derive_q_by_tail_means(goal: ExpectedLoglikelihood, solver: Solver) -> Step[SurrogateObjective]:
    """A censored lifetime contributes its conditional means beyond the censoring point."""
    model, sample = goal.model, goal.model.factors[0]
    if model.latent_variables:
        raise NotApplicableError
    if not (isinstance(sample, UnivariateSample) and (sample.censoring or sample.lifetimes)):
        raise DeclinedError("the model has no censoring and no latent variable (see --latent)")
    lifetime = (sample.lifetimes or sample.uncensored).family
    if len(model.factors) > 1 or len(lifetime.pieces) > 1 or not lifetime.continuous:
        raise DeclinedError("it is derived only for one sample of continuous lifetimes")
    _require_fixed_support(lifetime, model)
    x, t = sample.variable, model.create_unique_symbol("t", "y", **lifetime.variable.assumptions0)
    lifetime = lifetime.subs({lifetime.variable: t})
    assumptions = model.domain.add_conditions(*lifetime.support).make_strict()
    constant, coefficients = _split_by_latent_functions(
        compute_log(lifetime.density, assumptions), t, model
    )
    symbols = dict(zip(coefficients, _create_weights(model, len(coefficients)), strict=True))
    lines: list[Line] = [make_sentence("Let {} be the lifetime. At the current parameters,", t)]
    means = {g: g.xreplace({t: x}) for g in symbols}
    recorded = {sample.censoring.time: x} if sample.censoring else {}
    for tail, is_censored in _iter_tails(sample, lifetime):
        for g in symbols:
            mean = _compute_mean(tail, g, model.domain, solver).xreplace(recorded)
            excess = mean - g.xreplace({t: tail.low if tail.high == lifetime.high else tail.high})
            means[g] += is_censored * simplify(excess.xreplace(recorded), model.domain)
    lines += [_define_weight(w, Expectation(Given(g, x)), means[g]) for g, w in symbols.items()]
    term = constant + sp.Add(*(coefficients[g] * w for g, w in symbols.items()))
    signs = [w > 0 for g, w in symbols.items() if assumptions.is_nonnegative(g)]
    return _build_step(model, term, [(w, means[g]) for g, w in symbols.items()], signs, lines)


def _iter_tails(sample: UnivariateSample, lifetime: Family) -> Iterator[tuple[Family, sp.Expr]]:
    """Yield the lifetime's distribution beyond each censoring point, and the event of that."""
    x = sample.variable
    for piece in (piece for piece in sample.family.pieces if piece.is_point):
        point, is_right = piece.low, piece.low == sample.family.high
        low, high = (point, lifetime.high) if is_right else (lifetime.low, point)
        density = lifetime.density / piece.density.xreplace({x: point})
        event = Indicator((sp.Ge if is_right else sp.Le)(x, point))
        tail = Family.create_smooth(lifetime.variable, density, low, high, False)
        yield tail, 1 - sample.failed if sample.censoring else event
