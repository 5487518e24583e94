"""The algebra of sums over a sample: expansion by linearity, and means and centered sums."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import sympy as sp

from symstat.algebra.coefficients import collect_coefficients, split_constant_factor, split_power
from symstat.algebra.sample import (
    Observation,
    Observations,
    SampleMean,
    SampleProduct,
    SampleSum,
    SampleVariance,
    Summary,
)


def sum_over(term: sp.Expr, observations: Observations) -> sp.Expr:
    """Return Σ `term`, summand by summand, with constant factors outside and no expansion."""
    parts = []
    for summand in sp.Add.make_args(term):
        varying, constant = split_constant_factor(summand, observations.is_varying)
        parts.append(constant * SampleSum(varying, observations))
    return sp.Add(*parts)


def multiply_over(term: sp.Expr, observations: Observations) -> sp.Expr:
    """Return Π `term`, with powers of a constant base merged into a sum in the exponent."""
    outside, inside = [], []
    for factor in sp.Mul.make_args(term):
        base, exponent = factor.as_base_exp()
        if base.is_Rational and base.p == 1:
            # From SymPy 1.15 on, `as_base_exp` does not do this, and (1/2)ⁿ·2^(n/2) stays apart.
            base, exponent = 1 / base, -exponent
        if not observations.is_varying(base):
            outside.append(base ** sum_over(exponent, observations))
        elif exponent.is_number or observations.is_varying(exponent):
            inside.append(factor)
        else:
            outside.append(SampleProduct(base, observations) ** exponent)
    single_factor = inside[0] if len(inside) == 1 else sp.S.One
    if single_factor.is_Pow and single_factor.exp == -1:
        return sp.Mul(*outside) / SampleProduct(single_factor.base, observations)
    return sp.Mul(*outside) * SampleProduct(sp.Mul(*inside), observations)


@lru_cache(maxsize=4096)
def split_sums(expr: sp.Basic) -> sp.Basic:
    """Rewrite each sum, mean and variance as sums of single terms, so that equal ones match."""
    if not expr.has(SampleSum, SampleMean, SampleVariance):
        return expr
    if not isinstance(expr, SampleSum | SampleMean | SampleVariance):
        return expr.func(*map(split_sums, expr.args))
    term, observations = split_sums(expr.term), expr.observations
    size = observations.size

    def expand_sum(summand: sp.Expr) -> sp.Expr:
        is_variable = observations.is_varying
        parts = collect_coefficients(
            summand, is_variable, lambda e: split_power(e, is_variable)
        ).items()
        return sp.Add(*(c * SampleSum(part, observations) for part, c in parts))

    if isinstance(expr, SampleVariance):
        return (expand_sum(term**2) - expand_sum(term) ** 2 / size) / (size - 1)
    return expand_sum(term) / size if isinstance(expr, SampleMean) else expand_sum(term)


def rewrite_as_means(expr: sp.Basic) -> sp.Basic:
    """Rewrite each sum as n times a mean."""
    return expr.replace(SampleSum, lambda term, sample: sample.size * SampleMean(term, sample))


def rewrite_as_sums(expr: sp.Basic) -> sp.Basic:
    """Rewrite each mean as a sum divided by n."""
    return expr.replace(SampleMean, lambda term, sample: SampleSum(term, sample) / sample.size)


def center_sums(expr: sp.Basic) -> sp.Basic:
    """Rewrite Σuv as Σ(u − ū)(v − v̄) + n·ū·v̄ where Σu and Σv also occur; other sums as means."""
    expr = split_sums(expr)
    sums = list(sp.ordered(expr.atoms(SampleSum)))
    rewritten = {total: rewrite_as_means(total) for total in sums}
    # Centering about a mean that is itself centered, as Σx³ would need, does not terminate.
    cross_sums = (
        {a.replace_term(a.term * b.term) for a in sums for b in sums} if len(sums) > 2 else set()
    )
    base_sums = [total for total in sums if total not in cross_sums or total.term == total.term**2]
    for k, first in enumerate(base_sums):
        for second in base_sums[k:]:
            cross = first.replace_term(first.term * second.term)
            distinct = cross in sums and cross not in (first, second)
            if distinct and first.observations == second.observations:
                u, v = (SampleMean(*total.args) for total in (first, second))
                deviations = first.replace_term((first.term - u) * (second.term - v))
                rewritten[cross] = deviations + first.observations.size * u * v
    return expr.xreplace(rewritten)


def expand_unit_samples(expr: sp.Basic) -> sp.Basic:
    """Replace each summary of a sample of size 1 with its term at the single observation."""

    def is_unit_summary(node: sp.Basic) -> bool:
        is_reducible = isinstance(node, Summary) and not isinstance(
            node, Observation | SampleVariance
        )
        return is_reducible and node.observations.size == 1

    def evaluate_at_first(node: Summary) -> sp.Expr:
        variables = node.observations.variables
        return node.term.subs({v: Observation(v, node.observations, 1) for v in variables})

    def rewrite_node(node: sp.Basic) -> sp.Basic:
        if isinstance(node, sp.Min | sp.Max) and node.has(sp.Sum, sp.Integral):
            # SymPy takes a sum over observations for a number, and raises if it cannot compare it.
            return node.func(*map(rewrite_node, node.args), evaluate=False)
        args = tuple(map(rewrite_node, node.args))
        node = node if args == node.args else node.func(*args)
        return evaluate_at_first(node) if is_unit_summary(node) else node

    extremes = expr.atoms(sp.Min, sp.Max)
    if any(extreme.has(sp.Sum, sp.Integral) for extreme in extremes):
        return rewrite_node(expr)
    return expr.replace(is_unit_summary, evaluate_at_first)


def rewrite_products_as_sums(expr: sp.Basic) -> sp.Basic:
    """Rewrite each product of positive terms as the exponential of the sum of their logarithms."""
    return expr.replace(
        lambda node: isinstance(node, SampleProduct) and bool(node.term.is_positive),
        lambda node: sp.exp(SampleSum(sp.log(node.term), node.observations)),
    )


def apply_outside_summaries(rewrite: Callable[[sp.Expr], sp.Expr], e: sp.Expr) -> sp.Expr:
    """Apply `rewrite` to `e` with its summaries masked by dummy symbols."""
    names = {s: sp.Dummy(real=True, positive=s.is_positive) for s in sp.ordered(e.atoms(Summary))}
    return rewrite(e.xreplace(names)).xreplace({name: summary for summary, name in names.items()})
