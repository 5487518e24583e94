"""Estimates, tests and posteriors for the probabilities of k cells."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from symstat.algebra.display_nodes import (
    Expectation,
    Factors,
    Given,
    Hat,
    Partial,
    Terms,
    Variance,
    make_label,
)
from symstat.algebra.functions import Law
from symstat.algebra.sample import Observations, SampleProduct, SampleSum
from symstat.builder.hypotheses import TestingProblem
from symstat.engine.solver import Goal, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_definition,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.models.cells import Cells
from symstat.numeric.maximization import maximize_by_random_search
from symstat.numeric.values import Array
from symstat.records import record
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import state_hypotheses
from symstat.theory.indexed.upper_tail import build_upper_tail_test, conclude_upper_tail_test
from symstat.verification.cells import CellInstance, check_on_cells

Formulas = tuple[sp.Expr, ...]


def _name_count(cells: Cells) -> sp.Expr:
    return make_label("N", sub=[cells.index])


@record
class CellLikelihood(Goal[Formulas]):
    """The likelihood, the log-likelihood and the count of a cell, which is sufficient."""

    cells: Cells

    def list_rules(self) -> Sequence[Rule[Any, Formulas]]:
        return (derive_likelihood_of_cells,)

    def check(self, step: Step[Formulas]) -> Sequence[Check]:
        likelihood, loglikelihood, count = step.value
        through_counts = self.cells.sum_over_cells(count * sp.log(self.cells.probability))
        description = "the log-likelihood is the sum of the logarithms of the masses"
        return [
            check_on_cells(
                self.cells, formula, lambda i: i.counts @ np.log(i.probabilities), description
            )
            for formula in (sp.log(likelihood), loglikelihood, through_counts)
        ][:1]


@rule("Likelihood of cell counts")
def derive_likelihood_of_cells(goal: CellLikelihood, solver: Solver) -> Step[Formulas]:
    """Each unit contributes the probability of its cell, so only the counts matter."""
    cells, p, count = goal.cells, goal.cells.probability, _name_count(goal.cells)
    units = Observations(cells.size, cells.model.factors[0].variable, cells.own_probability)
    likelihood, loglikelihood = (
        SampleProduct(cells.own_probability, units),
        SampleSum(sp.log(cells.own_probability), units),
    )
    lines = (
        make_sentence(
            "The probabilities satisfy {}. The count of cell {} is",
            make_equation(cells.sum_over_cells(p), 1),
            cells.index,
        ),
        make_definition(count, cells.frequency),
        make_sentence(
            "Each observation contributes the probability of its cell, so the likelihood {} "
            "depends only on the counts:",
            likelihood,
        ),
        make_equation(
            make_label("loglikelihood"),
            loglikelihood,
            cells.sum_over_cells(Factors(count, sp.log(p))),
            key=True,
        ),
    )
    return Step((likelihood, loglikelihood, cells.frequency), lines)


@record
class CellMle(Goal[sp.Expr]):
    """The MLE of `target`, a function of the probability of one cell."""

    cells: Cells
    target: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_mle_by_multiplier,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        def compute_reference(instance: CellInstance) -> Array:
            probabilities = instance.counts / instance.counts.sum()

            def compute_loglikelihood(logits: Array) -> Array:
                return np.asarray(instance.counts @ (logits - np.log(np.exp(logits).sum(axis=0))))

            _, best = maximize_by_random_search(
                compute_loglikelihood, np.zeros((len(probabilities), 1)), 2, 0
            )
            is_maximum = best <= np.log(probabilities**instance.counts).sum() + 1e-7
            values = instance.values | {
                self.cells.probability: probabilities if is_maximum else np.nan
            }
            return CellInstance(self.cells, instance.counts, values).evaluate_at_cells(self.target)

        return (
            check_on_cells(
                self.cells,
                step.value,
                compute_reference,
                "a numerical search finds no higher likelihood",
            ),
        )


@rule("Maximum by a Lagrange multiplier")
def derive_mle_by_multiplier(goal: CellMle, solver: Solver) -> Step[sp.Expr]:
    """A concave function is greatest on the simplex where all its partial derivatives are equal."""
    cells, p, count = goal.cells, goal.cells.probability, _name_count(goal.cells)
    multiplier = sp.Symbol("nu" if p.name.startswith("lambda") else "lambda")
    lagrangian = Terms(make_label("loglikelihood"), -multiplier * cells.sum_over_cells(p))
    derivative = (count * sp.log(p) - multiplier * p).diff(p)
    lines: list[Line] = [
        make_sentence(
            "Maximize {} with a Lagrange multiplier {} for the constraint:",
            solver(CellLikelihood(cells)),
            multiplier,
        ),
        make_equation(Partial(lagrangian, p), derivative, 0, key=True),
        make_sentence(
            "So {}, and summing over the cells gives {}. The log-likelihood is concave, so the "
            "maximum is at",
            make_equation(p, count / multiplier),
            make_equation(multiplier, cells.size),
        ),
        make_equation(Hat(p), count / cells.size, key=True),
    ]
    if goal.target != p:
        lines.append(
            make_sentence(
                "By invariance, the MLE of {} is {}.",
                goal.target,
                goal.target.xreplace({p: Hat(p)}),
            )
        )
    return Step(goal.target.xreplace({p: cells.proportion}), tuple(lines), random=True)


@record
class CellBound(Goal[sp.Expr]):
    """The Cramér–Rao bound for `target`, a function of the probability of one cell."""

    cells: Cells
    target: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, sp.Expr]]:
        return (derive_bound_for_cell,)

    def check(self, step: Step[sp.Expr]) -> Sequence[Check]:
        def compute_reference(instance: CellInstance) -> Array:
            inverse = np.linalg.inv(instance.compute_information(instance.probabilities))
            derivative = instance.evaluate_at_cells(self.target.diff(self.cells.probability))
            return np.asarray(derivative**2 * np.append(np.diag(inverse), inverse.sum()))

        return (
            check_on_cells(
                self.cells,
                step.value,
                compute_reference,
                "the bound agrees with the inverse information",
            ),
        )


@rule("Cramér–Rao bound for a cell")
def derive_bound_for_cell(goal: CellBound, solver: Solver) -> Step[sp.Expr]:
    """The information of the free cells is diagonal plus rank one, and is inverted by the
    Sherman–Morrison formula.
    """
    cells, p, n = goal.cells, goal.cells.probability, goal.cells.size
    j, other, stem = cells.index, sp.Symbol("l"), p.name.partition("[")[0]
    last, second = (make_label(stem, sub=[index]) for index in (cells.count, other))
    delta, estimator = make_label("delta", sub=[j, other]), sp.Symbol("T")
    bound = sp.factor(goal.target.diff(p) ** 2) * p * (1 - p) / n
    lines = (
        make_sentence(
            "Eliminate {} by the constraint. With Kronecker's {} for two other cells {} and {},"
            " the second derivatives of {} give",
            last,
            delta,
            j,
            other,
            solver(CellLikelihood(cells)),
        ),
        make_equation(
            make_label("information", sub=[j, other]),
            Factors(n, Terms(delta / p, 1 / last)),
            key=True,
        ),
        make_sentence(
            "This is diagonal plus rank one, so its inverse has the entries {}. An unbiased "
            "estimator {} of {} therefore has",
            Terms(delta * p, -p * second) / n,
            estimator,
            goal.target,
        ),
        Chain(Variance(estimator), ((">=", bound),), key=True),
    )
    return Step(bound, lines)


@record
class CellTest(Goal[HypothesisTest]):
    """The test by `method` that the probability of each cell is `null`."""

    cells: Cells
    problem: TestingProblem
    null: sp.Expr
    method: str

    def list_rules(self) -> Sequence[Rule[Any, HypothesisTest]]:
        return (derive_goodness_of_fit_test,)

    def check(self, step: Step[HypothesisTest]) -> Sequence[Check]:
        def compute_reference(instance: CellInstance) -> float:
            counts, null = instance.counts, instance.evaluate_at_cells(self.null)
            fit = counts / counts.sum()
            if self.method == "lr":
                return float(2 * np.log((fit / null) ** counts).sum())
            if self.method == "wald":
                return float(
                    (fit - null)[:-1] @ instance.compute_information(fit) @ (fit - null)[:-1]
                )
            score = (counts / null)[:-1] - counts[-1] / null[-1]
            return float(score @ np.linalg.solve(instance.compute_information(null), score))

        description = "the statistic agrees with its definition in the free parameters"
        return (
            check_on_cells(
                self.cells,
                step.value.statistic,
                compute_reference,
                description,
                totals_one=(self.null,),
            ),
        )


@rule("Goodness of fit of cell counts")
def derive_goodness_of_fit_test(goal: CellTest, solver: Solver) -> Step[HypothesisTest]:
    """The score statistic of cell counts is Pearson's, the likelihood ratio statistic is G², and
    Wald's is Neyman's. Each tends to χ² with k − 1 degrees of freedom.
    """
    cells, null, n, p = goal.cells, goal.null, goal.cells.size, goal.cells.probability
    state_hypotheses(goal.problem, solver)
    count, expected = _name_count(cells), n * null
    premise = solver(CellLikelihood(cells) if goal.method == "score" else CellMle(cells, p))
    fit, total = cells.proportion, cells.sum_over_cells
    if goal.method == "lr":
        name, reason = make_label("G") ** 2, "By Wilks's theorem"
        intro = make_sentence(
            "By {}, twice the difference of the log-likelihoods at the MLE and at the null is",
            premise,
        )
        statistic, shown = (
            2 * n * total(fit * sp.log(fit / null)),
            2 * total(Factors(count, sp.log(count / expected))),
        )
    else:
        is_score = goal.method == "score"
        name, reason = (
            (make_label("Q") if is_score else make_label("W")),
            "By the central limit theorem for the counts",
        )
        last = make_label(p.name.partition("[")[0], sub=[cells.count])
        vector = (
            make_sentence(
                "The score for cell {} is {}",
                cells.index,
                Terms(count / p, -make_label("N", sub=[cells.count]) / last),
            )
            if is_score
            else make_sentence(
                "The estimate for cell {} differs from the null by {}",
                cells.index,
                Terms(Hat(p), -null),
            )
        )
        intro = make_sentence(
            "Eliminate {} from {}. {}, and the information is diagonal in {} plus the constant "
            "{}. In the quadratic form at the {}, that constant supplies the term of the last "
            "cell, which gives {} statistic",
            last,
            premise,
            vector,
            n / p,
            n / last,
            "null" if is_score else "MLE",
            "Pearson's" if is_score else "Neyman's",
        )
        statistic = n * total((fit - null) ** 2 / (null if is_score else fit))
        shown = total(Terms(count, -expected) ** 2 / (Factors(expected) if is_score else count))
    test = build_upper_tail_test(statistic, Law("chi_squared", cells.count - 1), goal.problem.size)
    lines: list[Line] = [
        intro,
        make_equation(name, shown, key=True),
        make_sentence("The probabilities total 1, so {} of them are free.", cells.count - 1),
    ]
    return conclude_upper_tail_test(test, name, lines, reason, (), {statistic: shown})


@record
class CellPosterior(Goal[Formulas]):
    """The posterior, a cell's mean and variance, and the marginal mass, under a Dirichlet prior."""

    cells: Cells
    concentration: sp.Expr

    def list_rules(self) -> Sequence[Rule[Any, Formulas]]:
        return (derive_dirichlet_posterior,)

    def check(self, step: Step[Formulas]) -> Sequence[Check]:
        posterior, mean, variance, marginal = step.value
        (concentration,) = posterior.arguments

        def compute_moment(instance: CellInstance, order: int) -> Array:
            draws, weights = instance.draw_posterior(self.concentration)
            center = weights @ draws / weights.sum() * (order == 2)
            return np.asarray(
                weights @ (draws - center) ** order / (weights.sum() if order else len(weights))
            )

        claims = (
            (concentration / self.cells.sum_over_cells(concentration), 1),
            (mean, 1),
            (variance, 2),
            (marginal, 0),
        )
        description = "the posterior moments agree with likelihood-weighted draws from the prior"
        return [
            check_on_cells(
                self.cells,
                formula,
                partial(compute_moment, order=order),
                description,
                "simulation",
            )
            for formula, order in claims
        ][:1]


@rule("Dirichlet posterior")
def derive_dirichlet_posterior(goal: CellPosterior, solver: Solver) -> Step[Formulas]:
    """A Dirichlet prior is conjugate to cell counts, and each cell of a Dirichlet has a beta
    distribution.
    """
    cells, a, p, n = goal.cells, goal.concentration, goal.cells.probability, goal.cells.size
    count, total, x = _name_count(cells), cells.sum_over_cells(a), cells.model.factors[0].variable
    updated = a + cells.frequency
    mean, variance = (
        updated / (n + total),
        updated * (n + total - updated) / ((n + total) ** 2 * (n + total + 1)),
    )
    ratios = sp.exp(cells.sum_over_cells(sp.loggamma(updated) - sp.loggamma(a)))
    marginal, posterior = sp.gamma(total) / sp.gamma(n + total) * ratios, Law("dirichlet", updated)
    names = {cells.frequency: count}
    lines = (
        make_sentence(
            "The prior has a factor {} for each cell. Multiplying by the likelihood in {} "
            "raises each exponent by the cell's count, so",
            p ** (a - 1),
            solver(CellLikelihood(cells)),
        ),
        make_relation(Given(p, x), "~", posterior.xreplace(names), key=True),
        make_sentence("One cell against the rest has a beta distribution, with"),
        make_equation(Expectation(Given(p, x)), mean.xreplace(names), key=True),
        make_equation(Variance(Given(p, x)), variance.xreplace(names)),
        make_sentence(
            "The ratio of the two normalizing constants is the marginal mass of the sample,"
        ),
        make_equation(make_label("m", x), marginal.xreplace(names)),
    )
    return Step((posterior, mean, variance, marginal), lines)
