"""A statistic in a large sample, with each summary replaced by its limit and its leading error.

A mean or a central quantile is its limit plus Z/√n, with Z normal in the limit. An extreme at a
finite endpoint is that endpoint plus a power of W/n, with W exponential in the limit. Then limits
in n, with Z and W fixed, are limits in distribution, by Slutsky's theorem and continuous mapping.
"""

from __future__ import annotations

import sympy as sp

from symstat.algebra.display_nodes import Factors, Probability
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Indicator, Law
from symstat.algebra.limits import compute_limit, find_leading_order
from symstat.algebra.refine import refine_branches
from symstat.algebra.sample import (
    Observation,
    OrderStatistic,
    SampleMax,
    SampleMean,
    SampleMedian,
    SampleMin,
    SampleSum,
    Summary,
)
from symstat.algebra.simplify import simplify
from symstat.algebra.sums import rewrite_products_as_sums, split_sums
from symstat.calculus.symmetry import find_distribution_center
from symstat.engine.solver import DeclinedError, Solver
from symstat.engine.step import Chain, Line, make_relation, make_sentence
from symstat.models.factor import Factor
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.probability.moments import FamilyCdf
from symstat.records import record
from symstat.theory.estimators.extreme_limits import ExtremeDistance, make_distance
from symstat.theory.estimators.mean import require_finite
from symstat.theory.estimators.quoted_moments import (
    format_premise,
    make_unit_mean_goal,
    solve_moment,
)
from symstat.theory.sampling_distributions.goal import SamplingDistribution
from symstat.theory.sampling_distributions.statistics import list_random_summaries


@record
class SummaryExpansion:
    """The expansion of a summary for large n. `noise` is its Z, with `influence`, or its W, with
    `shape`.

    Z is the limit of the centered sum of the influence function over √n, and W is gamma. The
    `estimate` is the summary, or the mean if that is a sum, and `convergence` shows that it tends
    to `limit`. For an extreme, `fluctuation` derives the distribution of W. A central quantile
    whose error is centered has a `quantile_level`, and the `quantile_density` there.
    """

    summary: Summary
    expansion: sp.Expr
    limit: sp.Expr
    convergence: tuple[Line, ...]
    noise: sp.Symbol | None = None
    influence: sp.Expr | None = None
    shape: sp.Expr | None = None
    fluctuation: tuple[Line, ...] = ()
    quantile_level: sp.Expr | None = None
    quantile_density: sp.Expr | None = None

    @property
    def estimate(self) -> Summary:
        is_sum = isinstance(self.summary, SampleSum)
        return SampleMean(*self.summary.args) if is_sum else self.summary


@record
class StatisticExpansion:
    """The `statistic` as a function of the summaries in `parts`, and its expansion, `value`."""

    statistic: sp.Expr
    value: sp.Expr
    sample: Factor
    parts: tuple[SummaryExpansion, ...]

    def compute_limit(self, expr: sp.Expr, model: StatisticalModel) -> sp.Expr:
        result = compute_limit(expr, self.sample.size, sp.oo, "+", model.assumptions)
        if result is None:
            raise DeclinedError("the limit of the statistic in large samples was not found")
        return simplify(result, model.assumptions)

    def compute_piecewise_limit(self, expr: sp.Expr, model: StatisticalModel) -> sp.Expr:
        """Return the limit of `expr`, passing it inside Max, Min and Abs, which are continuous."""
        if isinstance(expr, sp.Max | sp.Min | sp.Abs):
            inner = (self.compute_piecewise_limit(arg, model) for arg in expr.args)
            return refine_branches(expr.func(*inner), model.assumptions)
        return self.compute_limit(expr, model)

    @property
    def noises(self) -> list[sp.Symbol]:
        return [part.noise for part in self.parts if part.noise is not None]


def expand_in_large_samples(
    statistic: sp.Expr, model: StatisticalModel, solver: Solver
) -> StatisticExpansion:
    sample = model.leading_iid_factor
    if sample is None or not sample.size.is_Symbol:
        raise DeclinedError(
            "limits are taken only for one identically distributed sample of any size"
        )
    expr = split_sums(rewrite_products_as_sums(statistic))
    inner = list_random_summaries(expr, model)
    if any(
        list_random_summaries(summary.term, model) or summary.term.has(sample.size)
        for summary in inner
    ):
        raise DeclinedError("the terms of a sum in the statistic depend on the whole sample")
    parts = {
        summary: _expand_summary(summary, k, sample, model, solver)
        for k, summary in enumerate(inner)
    }
    value = expr.xreplace({summary: part.expansion for summary, part in parts.items()})
    return StatisticExpansion(expr, value, sample, tuple(parts.values()))


def _expand_summary(
    summary: Summary, k: int, sample: Factor, model: StatisticalModel, solver: Solver
) -> SummaryExpansion:
    n, z = sample.size, sp.Dummy(f"Z{k + 1}", real=True)
    if isinstance(summary, Observation):
        noise = sp.Dummy("X", **sample.variable.assumptions0)
        return SummaryExpansion(summary, noise, noise, (), noise)
    if isinstance(summary, SampleSum):
        goal = make_unit_mean_goal(model, sample, summary.term)
        step, citation = solve_moment(goal, solver)
        mean = require_finite(step)
        convergence = make_relation(SampleMean(*summary.args), "->p", mean)
        line = make_sentence(
            "{}, the weak law of large numbers gives {}.", format_premise(citation), convergence
        )
        expansion = n * (mean + z / sp.sqrt(n))
        return SummaryExpansion(summary, expansion, mean, (line,), z, summary.term)
    family = model.samples[0].family
    if summary.term != sample.variable:
        distribution = solver(SamplingDistribution(model, summary.term)).value
        if distribution.value != distribution.variable:
            raise DeclinedError("the limit of {} was not found", summary)
        family = distribution.family
    positions = {SampleMin: sp.S.One, SampleMax: n, SampleMedian: n / 2}
    position = (
        summary.args[2] if isinstance(summary, OrderStatistic) else positions.get(type(summary))
    )
    if position is None:
        raise DeclinedError("the limit of {} was not found", summary)
    for side, rank in ((1, position), (-1, n + 1 - position)):
        if not rank.has(n):
            return _expand_extreme(summary, family, side, rank, k, model, solver)
    unrounded = position.replace(
        lambda e: isinstance(e, sp.floor | sp.ceiling), lambda e: e.args[0]
    )
    level = compute_limit(unrounded / n, n, sp.oo, "+", model.assumptions)
    if (
        level is None
        or not model.assumptions.is_positive(level * (1 - level))
        or not family.continuous
    ):
        raise DeclinedError("the limit of {} was not found", summary)
    point = _compute_population_quantile(family, level, model, solver)
    density_value = simplify(
        refine_branches(family.density.subs(family.variable, point), model.assumptions),
        model.assumptions,
    )
    if not model.assumptions.is_positive(density_value) or density_value.has(sp.zoo, sp.oo):
        raise DeclinedError("the density was not shown to be positive and finite at {}", point)
    line = make_sentence(
        "The density is positive at the population quantile {}, so {}.",
        point,
        make_relation(summary, "->p", point),
    )
    drift = unrounded / n - level
    shift = compute_limit(sp.sqrt(n) * drift, n, sp.oo, "+", model.assumptions)
    if shift is None or shift.is_infinite or not _has_bounded_rounding(position, n):
        # The drift outweighs the sampling error, so only the limit in probability is known.
        expansion = point + z * (abs(drift) + 1 / sp.sqrt(n))
        return SummaryExpansion(summary, expansion, point, (line,), z)
    return SummaryExpansion(
        summary,
        point + (z + shift / density_value) / sp.sqrt(n),
        point,
        (line,),
        z,
        -Indicator(summary.term <= point) / density_value,
        quantile_level=level if shift == 0 else None,
        quantile_density=density_value,
    )


def _has_bounded_rounding(rank: sp.Expr, size: sp.Symbol) -> bool:
    """Return whether dropping each floor and ceiling changes `rank` by a bounded amount."""
    symbols = {node: sp.Dummy(real=True) for node in rank.atoms(sp.floor, sp.ceiling)}
    coefficients = (rank.xreplace(symbols).diff(symbol) for symbol in symbols.values())
    return not any(c.has(size, *symbols.values()) for c in coefficients) and all(
        _has_bounded_rounding(node.args[0], size) for node in symbols
    )


def _compute_population_quantile(
    family: Family, level: sp.Expr, model: StatisticalModel, solver: Solver
) -> sp.Expr:
    if (
        level == sp.S.Half
        and (center := find_distribution_center(family, model.assumptions)) is not None
    ):
        return center
    cdf = solver(FamilyCdf(family, model.assumptions)).value
    solutions = find_roots(
        cdf - level, family.variable, model.assumptions.add_conditions(*family.support)
    )
    if not solutions or len(solutions) > 1:
        raise DeclinedError("the population quantile has no closed form that was found")
    return simplify(solutions[0], model.assumptions)


def _expand_extreme(
    summary: Summary,
    family: Family,
    side: int,
    rank: sp.Expr,
    k: int,
    model: StatisticalModel,
    solver: Solver,
) -> SummaryExpansion:
    """Expand an extreme order statistic. `side` is 1 at the lower endpoint; `rank` counts from
    it.
    """
    piece, n = family.pieces[0 if side > 0 else -1], summary.observations.size
    endpoint = piece.low if side > 0 else piece.high
    if endpoint.is_infinite:
        raise DeclinedError("{} grows without bound", summary)
    convergence = make_relation(summary, "->p", endpoint)
    if piece.discrete:
        mass = piece.density.subs(family.variable, endpoint)
        if not model.assumptions.is_positive(mass):
            raise DeclinedError("the endpoint was not shown to have positive probability")
        lines: list[Line] = [make_sentence("The endpoint has positive probability, so")]
        if rank == 1 and family.discrete:
            event = Probability(sp.Ne(summary, endpoint, evaluate=False))
            lines.append(Chain(event, (("=", (1 - mass) ** n), ("->", sp.S.Zero)), key=True))
        lines.append(make_sentence("That is, {}." if lines[1:] else "{}.", convergence))
        return SummaryExpansion(summary, endpoint, endpoint, tuple(lines))
    order = find_leading_order(
        piece.density, family.variable, endpoint, "+" if side > 0 else "-", model.assumptions
    )
    if order is None or order.exponential or order.log_power != 0:
        raise DeclinedError("the density does not behave as a power at the endpoint of the support")
    power, w = order.power + 1, sp.Dummy(f"W{k + 1}", positive=True)
    scale = simplify(order.coefficient / power, model.assumptions)
    source = solver.try_solve(SamplingDistribution(model, summary)) if rank == 1 else None
    cdf = source and not source.conditions and source.value.cdf_formula
    if source and isinstance(cdf, sp.Expr) and not cdf.has(sp.Piecewise, sp.Integral, sp.Sum):
        distance = ExtremeDistance(summary, side, endpoint, source.value)
        lines = distance.explain_convergence(model)
        fluctuation = distance.explain_limit(scale, power, model)
    else:
        text = "Every neighborhood of the endpoint has positive probability, so {}."
        lines = [make_sentence(text, convergence)]
        u = model.create_unique_symbol("u", "w", "z", positive=True)
        distribution = Law("exponential", sp.S.One) if rank == 1 else Law("gamma", rank, sp.S.One)
        scaled = Factors(n * scale, make_distance(summary, side, endpoint) ** power)
        fluctuation = [
            make_sentence(
                "For small {}, the number of observations within {} of {} is asymptotically "
                "Poisson with mean {}. So {}.",
                u, u, endpoint, n * scale * u**power, make_relation(scaled, "->d", distribution),
            )
        ]  # fmt: skip
    expansion = endpoint + side * (w / scale) ** (1 / power) * n ** (-1 / power)
    return SummaryExpansion(
        summary, expansion, endpoint, tuple(lines), w, shape=rank, fluctuation=tuple(fluctuation)
    )
