"""The proof of completeness for a support with endpoints that depend on the parameters."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, make_label
from symstat.algebra.sample import SampleMax, SampleMin
from symstat.algebra.simplify import compute_cost
from symstat.engine.solver import Solver
from symstat.engine.step import Line, Step, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.probability.exponential_form import (
    ExponentialDecomposition,
    choose_statistic_name,
    make_vector,
)
from symstat.records import record
from symstat.theory.sufficiency.extremes import SupportConstraint

# Above this cost of the density, the density of an extreme is slow to derive and long to display.
_MAX_DENSITY_COST = 20


def make_test_function(model: StatisticalModel, *arguments: sp.Basic) -> sp.Expr:
    """Return u(`arguments`), the function in the definition of completeness."""
    return make_label(model.create_unique_symbol("u", "v", "psi").name, *arguments)


@record
class _TruncationProof:
    """The lines that follow from E u(T) = 0. Each method returns None if its form is absent."""

    model: StatisticalModel
    constraints: Sequence[SupportConstraint]
    form: ExponentialDecomposition

    @property
    def endpoints(self) -> list[sp.Expr]:
        return [constraint.endpoint for constraint in self.constraints]

    @property
    def statistic_name(self) -> sp.Symbol:
        return sp.Symbol(choose_statistic_name(self.model))

    def create_variables(self) -> tuple[sp.Symbol, sp.Symbol]:
        create = self.model.create_unique_symbol
        return create("s", "r"), create("t", "q")

    def make_weight(self, *arguments: sp.Expr) -> sp.Expr:
        return make_label(self.model.create_unique_symbol("w", "m").name, *arguments)

    def explain_one_extreme(self, solver: Solver) -> list[Line] | None:
        """Return the proof from the density of the extreme, if that is c(θ) times a weight."""
        # Imported here, so that a model with a fixed support does not load it.
        from symstat.theory.sampling_distributions.goal import SamplingDistribution

        model, (constraint, *others) = self.model, self.constraints
        family = constraint.samples[0].family
        if others or self.form.natural or compute_cost(family.density) > _MAX_DENSITY_COST:
            return None
        step = solver.try_solve(SamplingDistribution(model, constraint.statistic))
        if step is None or step.conditions or len(step.value.family.pieces) > 1:
            return None
        distribution, endpoint = step.value, constraint.endpoint
        t = distribution.variable
        constant, weight = _split_density(distribution.density, t, model)
        low, high = distribution.family.low, distribution.family.high
        if model.has_parameter(weight) or endpoint != (low, high)[constraint.side > 0]:
            return None
        integrand = _multiply(make_test_function(model, t), weight)
        total = (sp.Sum if distribution.discrete else sp.Integral)(integrand, (t, low, high))
        operation = (
            make_sentence("Subtract the same equation at {}:", endpoint - constraint.side)
            if distribution.discrete
            else make_sentence("Differentiate with respect to {}:", endpoint)
        )
        at_endpoint = _multiply(make_test_function(model, endpoint), weight.subs(t, endpoint))
        return [
            make_sentence(
                "By {}, this mean is {} times the following {}, so for all {},",
                solver.use_step(step),
                constant,
                "sum" if distribution.discrete else "integral",
                model.parameters,
            ),
            make_equation(total, 0, key=True),
            operation,
            make_equation(at_endpoint, 0, key=True),
        ]

    def explain_both_extremes(self) -> list[Line] | None:
        """Return the proof for the minimum and the maximum of a continuous sample."""
        model, sample = self.model, self.constraints[0].samples[0]
        if len(self.constraints) != 2 or self.form.natural or not sample.family.continuous:
            return None
        (a, b), (s, t) = self.endpoints, self.create_variables()
        is_uniform = len(sample.family.pieces) == 1 and not sample.family.density.has(
            sample.variable
        )
        weight = (t - s) ** (sample.size - 2) if is_uniform else self.make_weight(s, t)
        integrand = _multiply(make_test_function(model, s, t), weight)
        return [
            make_sentence(
                "For {}, the density of {} is a function of the parameters times {}{}, so",
                sp.And(a < s, s < t, t < b, evaluate=False),
                self.statistic_name,
                "" if is_uniform else "a positive weight ",
                weight,
            ),
            make_equation(sp.Integral(integrand, (t, s, b), (s, a, b)), 0, key=True),
            make_sentence("Differentiate with respect to {}:", [a, b]),
            make_equation(integrand.xreplace({s: a, t: b}), 0, key=True),
        ]

    def explain_extreme_with_sum(self) -> list[Line] | None:
        """Return the proof for one extreme and one natural statistic of a continuous sample."""
        model, (constraint, *others) = self.model, self.constraints
        family = constraint.samples[0].family
        if others or len(self.form.natural) != 1 or not family.continuous:
            return None
        (eta,), endpoint, (s, t) = self.form.natural, constraint.endpoint, self.create_variables()
        weight = Factors(self.make_weight(s, t), sp.exp(eta * s))
        integrand = Factors(make_test_function(model, s, t), *weight.args)
        limits = (family.low, endpoint) if constraint.side > 0 else (endpoint, family.high)
        inner_limits = (s, -sp.oo, sp.oo)
        at_endpoint = Factors(
            *(f.xreplace({t: endpoint}) for f in integrand.args[:2]), weight.args[1]
        )
        return [
            make_sentence(
                "By the factorization, the density of {} at {} is a function of the parameters "
                "times {}, where the weight {} does not depend on them. So",
                self.statistic_name,
                sp.Tuple(s, t),
                weight,
                self.make_weight(),
            ),
            make_equation(sp.Integral(integrand, inner_limits, (t, *limits)), 0, key=True),
            make_sentence("Differentiate with respect to {}, with {} fixed:", endpoint, eta),
            make_equation(sp.Integral(at_endpoint, inner_limits), 0, key=True),
            make_sentence(
                "This Laplace transform is zero for {} in an open interval, so its integrand is "
                "zero.",
                eta,
            ),
        ]

    def explain_general_case(self) -> list[Line]:
        model, natural = self.model, self.form.natural
        is_lattice = all(
            theta.is_integer for theta in model.parameters if sp.Tuple(*self.endpoints).has(theta)
        )
        is_discrete = all(sample.family.discrete for sample in model.samples)
        premise = make_sentence(
            "Up to a positive factor, this mean is the {} of {} over the samples with {}, against "
            "a positive weight that does not depend on {}.",
            "sum" if is_discrete else "integral",
            make_test_function(model, self.statistic_name),
            [constraint.condition for constraint in self.constraints],
            self.endpoints,
        )
        operation = make_sentence(
            "{} in {} leaves the samples in which {}",
            "Taking differences" if is_lattice else "Differentiating",
            self.endpoints,
            "each extreme equals its endpoint"
            if self.constraints[1:]
            else "the extreme equals the endpoint",
        )
        if not natural:
            return [premise, make_sentence("{}.", operation)]
        template = "{}. What remains is a Laplace transform that is zero for {} in an open set."
        return [premise, make_sentence(template, operation, make_vector(natural))]


def explain_truncation_completeness(
    model: StatisticalModel,
    sufficient: Step[tuple[sp.Expr, ...]],
    constraints: Sequence[SupportConstraint],
    form: ExponentialDecomposition,
    solver: Solver,
) -> list[Line]:
    """Return the proof that E u(T) = 0 for all θ implies u = 0, for the statistic `sufficient`."""
    proof, calculation = _TruncationProof(model, constraints, form), None
    if _has_plain_extremes(model, sufficient.value, constraints):
        calculation = proof.explain_one_extreme(solver)
        if model.samples[0].size != 1 and not any(p.is_integer for p in model.parameters):
            calculation = (
                calculation or proof.explain_both_extremes() or proof.explain_extreme_with_sum()
            )
    function, name = make_test_function(model), proof.statistic_name
    return [
        make_sentence(
            "Let {} be a function such that {} for all {}.",
            function,
            make_equation(Expectation(make_test_function(model, name)), 0),
            model.parameters,
        ),
        *(calculation or proof.explain_general_case()),
        make_sentence(
            "Hence {} with probability 1, and {} is complete.",
            make_equation(make_test_function(model, name), 0),
            name,
        ),
    ]


def _has_plain_extremes(
    model: StatisticalModel, statistic: Sequence[sp.Expr], constraints: Sequence[SupportConstraint]
) -> bool:
    """Return whether the extremes in `statistic` are those of one i.i.d. sample, unclipped."""
    if (sample := model.iid) is None:
        return False
    plain = [extreme(sample.variable, sample.observations) for extreme in (SampleMin, SampleMax)]
    return all(c.statistic in plain and c.statistic in statistic for c in constraints)


def _split_density(
    density: sp.Expr, t: sp.Symbol, model: StatisticalModel
) -> tuple[sp.Expr, sp.Expr]:
    """Return the factor of `density` that does not depend on `t`, and the remaining weight."""
    if density.is_Add:
        constants, weights = zip(*(_split_density(e, t, model) for e in density.args), strict=True)
        ratios = [constant / constants[0] for constant in constants]
        return constants[0], sp.Add(*map(sp.Mul, ratios, weights))
    factors: list[sp.Expr] = []
    for factor in sp.Mul.make_args(density):
        base, exponent = factor.as_base_exp()
        if isinstance(factor, sp.exp):
            factors += map(sp.exp, sp.expand_mul(exponent).as_independent(t, as_Add=True))
        elif base.is_Mul and all(f.has(t) or model.assumptions.is_positive(f) for f in base.args):
            factors += [f**exponent for f in base.as_independent(t, as_Add=False)]
        else:
            factors.append(factor)
    varying, constant = sp.sift(factors, lambda f: f.has(t), binary=True)
    return sp.powsimp(sp.Mul(*constant), combine="exp"), sp.Mul(*varying)


def _multiply(*factors: sp.Expr) -> sp.Expr:
    displayed = [factor for factor in factors if factor != 1]
    return Factors(*displayed) if displayed[1:] else displayed[0]
