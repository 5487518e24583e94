"""Risks that are summed over units with parameters of their own, and their comparison."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Partial, Terms, make_label
from symstat.algebra.functions import Law
from symstat.algebra.sample import SampleMean, SampleSum, Summary
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import rewrite_as_sums, sum_over
from symstat.engine.result import Nonexistent
from symstat.engine.solver import (
    DeclinedError,
    Goal,
    NotApplicableError,
    Rule,
    Solver,
    check_hypotheses,
    rule,
)
from symstat.engine.step import (
    Check,
    Hypothesis,
    Line,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.grouping import Grouping
from symstat.models.loss import Loss
from symstat.notation.parser.indices import make_indexed_name
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.grouped_samples import iter_grouped_samples
from symstat.probability.expected_value import ExpectedValue
from symstat.records import record
from symstat.theory.indexed.normal_linear import find_normal_moments
from symstat.verification.groups import check_means_by_simulation

_WITNESS_VALUES = tuple(map(sp.Rational, ("0", "1/2", "1", "1/10", "9/10", "10", "1/1000", "1000")))


@record
class SummedRisk(Goal[sp.Expr]):
    """The sum over the units of the expected `loss` of `estimator`, a formula for one unit."""

    grouping: Grouping
    estimator: sp.Expr
    loss: Loss
    number: int | None = None

    @property
    def label(self) -> sp.Expr:
        return make_label(
            self.grouping.model.create_unique_symbol("R", "r").name, sub=filter(None, [self.number])
        )

    @property
    def unit_loss(self) -> sp.Expr:
        return self.loss.value.xreplace({self.loss.action: self.estimator})

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_risk_unit_by_unit, derive_risk_by_stein)

    def explain_missing_rule(self) -> str:
        return "the estimator does not shrink normal means toward a point or their mean"

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        pairs = [(self.unit_loss, step.value / self.grouping.units.size)]
        return (
            check_means_by_simulation(
                self.grouping, pairs, step.conditions, "the mean total loss is the risk"
            ),
        )


@rule("Risk unit by unit")
def derive_risk_unit_by_unit(goal: SummedRisk, solver: Solver) -> Step[sp.Expr]:
    """If each estimate uses only its own unit, the risk is the sum of the units' risks."""
    grouping = goal.grouping
    if goal.estimator.has(Summary):
        raise NotApplicableError
    mean = solver(ExpectedValue(grouping.model, goal.unit_loss)).value
    if isinstance(mean, Nonexistent):
        raise DeclinedError("{}", mean.reason)
    forms = (sum_over(form, grouping.observations) for form in (mean, sp.expand(mean)))
    risk = min(forms, key=lambda form: sum(sp.count_ops(s.term) for s in form.atoms(SampleSum)))
    total = SampleSum(Expectation(goal.unit_loss), grouping.observations)
    lines = (
        make_sentence("Summing over the units, the risk of {} is", goal.estimator),
        make_equation(goal.label, total, risk, key=True),
    )
    return Step(risk, lines, random=True)


def _iter_shrinkage_forms(goal: SummedRisk, s: sp.Symbol) -> Iterator[tuple[sp.Expr, sp.Expr]]:
    """Yield each center c and function φ(s) with estimator = x − φ(Σ(x − c)²)·(x − c)."""
    observations, x = goal.grouping.observations, goal.grouping.model.factors[0].variable
    mean, n = SampleMean(x, observations), observations.size
    squares = [t for t in sp.ordered(goal.estimator.atoms(Summary)) if t.term != x]
    offsets = (x - t.term.base for t in squares if t.term.is_Pow and t.term.exp == 2)
    for center in dict.fromkeys(
        (*(c for c in offsets if not observations.is_varying(c)), sp.S.Zero, mean)
    ):
        total, m = SampleSum((x - center) ** 2, observations), sp.Dummy(real=True)
        names = {
            total: s,
            SampleMean(total.term, observations): s / n,
            mean: m,
            SampleSum(x, observations): n * m,
        }
        names |= {
            t: s / (n - 1)
            for t in goal.estimator.atoms(Summary)
            if center == mean and t.function_name == "var" and t.term == x
        }
        shrinkage = sp.cancel((x - goal.estimator.xreplace(names)) / (x - center.xreplace(names)))
        if not shrinkage.has(Summary, x, m) and not observations.is_varying(shrinkage):
            yield center, sp.factor(shrinkage)


@rule("Stein's identity")
def derive_risk_by_stein(goal: SummedRisk, solver: Solver) -> Step[sp.Expr]:
    """For X normal with mean θ and variance v, E[(X − θ)g(X)] = v·E[g′(X)]. So X − g(X) has the
    risk nv + E[Σ gᵢ² − 2v Σ ∂gᵢ/∂xᵢ] under squared error.
    """
    grouping, model, loss = goal.grouping, goal.grouping.model, goal.loss
    (factor, *others), observations, n = model.factors, grouping.observations, grouping.units.size
    moments, s = (
        find_normal_moments(factor, grouping),
        model.create_unique_symbol("S", "Q", positive=True),
    )
    form = next(_iter_shrinkage_forms(goal, s), None)
    if others or moments is None or form is None or observations.is_varying(moments[1]):
        raise NotApplicableError
    (theta, v), (center, shrinkage), x = moments, form, factor.variable
    weight = sp.cancel(loss.value / (loss.action - theta) ** 2)
    if weight.has(loss.action) or observations.is_varying(weight):
        raise DeclinedError("Stein's identity needs the squared error of the mean {}", theta)
    df = n - 1 if center.has(Summary) else n
    distance = SampleSum(
        (theta - (SampleMean(theta, observations) if df != n else center)) ** 2, observations
    )
    divergence, norm = (
        sp.factor(df * shrinkage + 2 * s * shrinkage.diff(s)),
        sp.factor(shrinkage**2 * s),
    )
    coefficients = sp.collect(sp.expand(norm - 2 * v * divergence), s, evaluate=False)
    if not set(coefficients) <= {sp.S.One, s, 1 / s} or any(
        c.has(s) for c in coefficients.values()
    ):
        raise DeclinedError("the mean of {} was not found", norm - 2 * v * divergence)
    series = sp.hyper([1], [df / 2], -distance / (2 * v))
    means = {sp.S.One: sp.S.One, s: df * v + distance, 1 / s: series / (v * (df - 2))}
    has_pole = sp.limit(shrinkage * s, s, 0) != 0
    if has_pole and 1 / s not in coefficients:
        coefficients[1 / s] = sp.S.Zero
    excess = sp.Add(*(_scale_mean(c, means[power]) for power, c in coefficients.items()))
    risk = weight * n * v + sp.Add(*(weight * term for term in sp.Add.make_args(excess)))
    g = sp.Symbol(make_indexed_name(model.create_unique_symbol("g", "h").name, "i"))
    distribution = Law("noncentral_chi_squared", df, distance / v)
    lines: list[Line] = [
        make_sentence(
            "Write the estimator as {}, with {} and {}. Stein's identity, an integration by "
            "parts, is",
            Terms(x, -g),
            make_equation(g, shrinkage * (x - center)),
            make_equation(s, SampleSum((x - center) ** 2, observations)),
        ),
        make_equation(Expectation(Factors(x - theta, g)), v * Expectation(Partial(g, x)), key=True),
        make_sentence(
            "The {} derivatives sum to {}, and the squares of {} to {}. Expanding the squared "
            "error therefore gives",
            n,
            divergence,
            g,
            norm,
        ),
        make_equation(
            goal.label,
            weight * Terms(n * v, Expectation(norm), -2 * v * Expectation(divergence)),
            weight
            * Terms(
                n * v,
                *(
                    sp.factor(c) * (Expectation(p) if p != 1 else 1)
                    for p, c in coefficients.items()
                ),
            ),
            key=True,
        ),
        make_sentence(
            "Here {}, a Poisson mixture of central χ² distributions, so {}. Hence",
            make_relation(s / v, "~", distribution),
            [make_equation(Expectation(p), means[p]) for p in coefficients if p != 1],
        ),
        make_equation(goal.label, risk, key=True),
    ]
    return Step(
        risk,
        tuple(lines),
        model.domain.remove_implied_conditions([sp.Gt(df, 2)] * has_pole),
        random=True,
    )


def _scale_mean(coefficient: sp.Expr, mean: sp.Expr) -> sp.Expr:
    constant, function = mean.as_independent(sp.hyper, Summary, as_Add=False)
    number, factors = sp.factor(coefficient * constant).as_coeff_Mul()
    return sp.Mul(number, factors, function)  # In one product, −1 is not distributed.


@record
class SummedDominance(Goal[str | Nonexistent]):
    """The number of the estimator whose summed risk is below every other one."""

    risks: tuple[SummedRisk, ...]

    def list_rules(self) -> Sequence[Rule[Any, str | Nonexistent]]:
        return (prove_dominance_of_summed_risk, refute_dominance_of_summed_risk)

    def check(self, step: Step[str | Nonexistent]) -> Sequence[Check]:
        return ()  # Each rule confirms the inequalities that it states.


@rule("Dominance of a summed risk")
def prove_dominance_of_summed_risk(
    goal: SummedDominance, solver: Solver
) -> Step[str | Nonexistent]:
    """An estimator dominates if each other risk exceeds its own by a positive amount."""
    steps, model = list(map(solver, goal.risks)), goal.risks[0].grouping.model
    conditions = [c for step in steps for c in step.conditions]
    assumptions = model.assumptions.add_conditions(*conditions)

    def is_positive(difference: sp.Expr) -> bool:
        # ₁F₁(1; b; −z) is a multiple of the mean of a reciprocal, so it is positive.
        masks = {series: sp.Dummy(positive=True) for series in difference.atoms(sp.hyper)}
        sums = [t for t in difference.atoms(SampleSum) if assumptions.is_nonnegative(t.term)]
        masks |= {
            t: sp.Dummy(nonnegative=True, positive=assumptions.is_positive(t.term) or None)
            for t in sums
        }
        return bool(assumptions.is_positive(sp.factor(difference.xreplace(masks))))

    for best, own in enumerate(steps):
        differences = {
            k: _subtract(step.value, own.value) for k, step in enumerate(steps) if k != best
        }
        if not all(map(is_positive, differences.values())):
            continue
        samples = list(iter_grouped_samples(goal.risks[0].grouping, conditions))
        lines: list[Line] = [make_sentence("At every value of the parameters,")]
        for k, difference in differences.items():
            chain = make_equation(Terms(goal.risks[k].label, -goal.risks[best].label), difference)
            lines.append(type(chain)(chain.first, (*chain.links, (">", sp.S.Zero)), key=True))
        lines.append(
            make_sentence(
                "So {} dominates, and each other estimator is inadmissible.",
                goal.risks[best].estimator,
            )
        )
        holds = all(
            (sample.evaluate_at_units(d) >= 0).all()
            for sample in samples
            for d in differences.values()
        )
        statement = make_sentence(
            "each difference of risks is positive, by its signs and at test points"
        )
        return Step(
            str(best + 1),
            tuple(lines),
            random=True,
            abridged=goal.risks[best].estimator,
            checks=(check_hypotheses(Hypothesis(statement, holds)),),
        )
    raise DeclinedError("no risk was shown to be below all the others")


def _subtract(left: sp.Expr, right: sp.Expr) -> sp.Expr:
    masks = {
        node: sp.Dummy() for node in sp.ordered(sp.Tuple(left, right).atoms(sp.hyper, SampleSum))
    }
    return sp.factor((left - right).xreplace(masks)).xreplace({v: k for k, v in masks.items()})


@rule("Crossing summed risks")
def refute_dominance_of_summed_risk(
    goal: SummedDominance, solver: Solver
) -> Step[str | Nonexistent]:
    """No estimator dominates if each has a larger risk than another at some parameter value."""
    steps, grouping = list(map(solver, goal.risks)), goal.risks[0].grouping
    model, (theta, *others) = grouping.model, grouping.model.parameters
    assumptions = model.assumptions.add_conditions(*(c for step in steps for c in step.conditions))
    lines, hypotheses = list[Line](), list[Hypothesis]()
    for k, own in enumerate(steps):
        for value, (rival, step) in product(_WITNESS_VALUES, enumerate(steps)):
            is_inside = all(
                assumptions.decide(c.xreplace({theta: value}))
                for c in model.assumptions.conditions
                if c.has(theta)
            )
            difference = (
                _set_common_value(own.value - step.value, theta, value)
                if is_inside and not others
                else sp.S.Zero
            )
            if assumptions.is_positive(difference := simplify(difference, assumptions)):
                statement = make_sentence(
                    "{} if every {}",
                    make_equation(Terms(goal.risks[k].label, -goal.risks[rival].label), difference),
                    make_equation(theta, value),
                )
                lines.append(make_sentence("We have {}, which is positive.", statement))
                hypotheses.append(
                    Hypothesis(statement, _is_positive_at(own.value - step.value, grouping, value))
                )
                break
        else:
            raise DeclinedError(
                "no parameter value was found at which {} is worse", goal.risks[k].estimator
            )
    lines.append(make_sentence("So the risks cross, and no estimator dominates."))
    return Step(
        Nonexistent(make_sentence("the risks cross")),
        tuple(lines),
        checks=(check_hypotheses(*hypotheses),),
    )


def _set_common_value(risk: sp.Expr, theta: sp.Symbol, value: sp.Expr) -> sp.Expr:
    """Return `risk` where `theta` has the same `value` at every unit."""
    return rewrite_as_sums(risk).replace(
        SampleSum, lambda term, units: SampleSum(term.subs(theta, value), units)
    )


def _is_positive_at(difference: sp.Expr, grouping: Grouping, value: sp.Expr) -> bool | None:
    theta = grouping.model.parameters[0]
    numbers = [
        evaluate(
            difference,
            sample.values,
            sample.data | {theta: np.full(len(sample.codes), float(value))},
        )
        for sample in iter_grouped_samples(grouping)
    ]
    return all(number > 0 for number in numbers) if numbers else None
