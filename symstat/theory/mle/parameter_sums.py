"""Sample sums that contain a parameter: factoring it out, and determining their sign."""

from __future__ import annotations

from functools import lru_cache
from itertools import permutations

import sympy as sp

from symstat.algebra import rational_signs
from symstat.algebra.assumptions import Assumptions
from symstat.algebra.coefficients import BasisTerm, collect_coefficients
from symstat.algebra.functions import Indicator
from symstat.algebra.normal_form import map_generators
from symstat.algebra.numeric_prefilter import has_sign_change
from symstat.algebra.rational_functions import list_generators
from symstat.algebra.sample import (
    Observation,
    Observations,
    SampleMax,
    SampleMean,
    SampleMin,
    SampleSum,
    Summary,
)
from symstat.algebra.simplify import compute_cost, is_zero, simplify
from symstat.algebra.sums import split_sums, sum_over
from symstat.records import record

_MAX_SIGN_COST = 90


def has_parameter_in_summary(expr: sp.Expr, *parameters: sp.Symbol) -> bool:
    """Return whether one of `parameters` occurs inside a summary of the data in `expr`."""
    return any(not s.free_symbols.isdisjoint(parameters) for s in expr.atoms(Summary))


@lru_cache(maxsize=1024)
def factor_out_parameter(expr: sp.Expr, theta: sp.Symbol) -> sp.Expr:
    """Move `theta` out of each sum in `expr`, where expanding in `theta` alone does so.

    Σ(r − θd)² becomes Σr² − 2θΣrd + θ²Σd², with r and d unexpanded, so signs remain evident.
    """

    def split_summary(total: Summary) -> sp.Expr:
        if theta not in total.free_symbols:
            return total
        term, observations = factor_out_parameter(total.term, theta), total.observations
        parts = _collect_parameter_factors(term, theta, observations).items()
        split = sp.Add(
            *(
                factor * _sum_normalized_product(remainder, observations)
                for factor, remainder in parts
            )
        )
        if has_parameter_in_summary(split, theta):
            return total.replace_term(term)
        return split / observations.size if isinstance(total, SampleMean) else split

    if not has_parameter_in_summary(expr, theta):
        return expr
    if isinstance(expr, SampleSum | SampleMean):
        return split_summary(expr)
    return expr.func(*(factor_out_parameter(arg, theta) for arg in expr.args))


def _sum_normalized_product(term: sp.Expr, observations: Observations) -> sp.Expr:
    """Return Σ `term`, with Σ(2d)(−d) as −2Σd²; SymPy would distribute the numbers."""
    number, factors = sp.S.One, []
    for factor in sp.Mul.make_args(term):
        if term.is_Mul and factor.is_Add:
            content, factor = factor.primitive()
            is_reversed = sp.Add(
                *(t for t in factor.args if observations.is_varying(t))
            ).could_extract_minus_sign()
            number, factor = (
                (-number * content, -factor) if is_reversed else (number * content, factor)
            )
        factors.append(factor)
    return number * sum_over(sp.Mul(*factors), observations)


def _collect_parameter_factors(
    term: sp.Expr, theta: sp.Symbol, observations: Observations
) -> dict[sp.Expr, sp.Expr]:
    """Return `term` as Σ factor·remainder, where each factor contains `theta` and no
    observation.
    """

    def split_factor(factor: sp.Expr) -> BasisTerm:
        if not observations.is_varying(factor):
            return factor, sp.S.One
        expanded = split_sums(SampleSum(factor, observations))
        outside, total = expanded.as_independent(SampleSum, as_Add=False)
        return (outside, total.term) if isinstance(total, SampleSum) else (sp.S.One, factor)

    return collect_coefficients(
        term,
        lambda e: theta in e.free_symbols,
        split_factor,
        is_atomic=lambda power: not observations.is_varying(power),
    )


def factor_out_constants(expr: sp.Expr) -> sp.Expr:
    """Rewrite Σ(x/λ)ᵏ as λ⁻ᵏΣxᵏ, without expanding a deviation such as x − μ."""

    def split_sum(term: sp.Expr, observations: Observations) -> sp.Expr:
        cases, remainder = sp.sift(
            sp.Mul.make_args(term), lambda f: isinstance(f, Indicator), binary=True
        )
        if cases and len(remainder) == 1 and remainder[0].is_Add and remainder[0].has(sp.log):
            return sp.Add(*(split_sum(sp.Mul(*cases, t), observations) for t in remainder[0].args))
        bases = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(term))
        if term.is_Add or any(base.is_Add for base in bases):
            return sum_over(term, observations)
        return split_sums(SampleSum(term, observations))

    return expr.replace(SampleSum, split_sum)


def find_observation_term(expr: sp.Expr) -> sp.Expr | None:
    """Return the term whose sample mean is `expr`, or None unless `expr` is linear in sums."""

    def compute_degree(part: sp.Expr) -> int:
        if part.is_Add or part.is_Mul:
            return (max if part.is_Add else sum)(map(compute_degree, part.args))
        if isinstance(part, SampleSum):
            return 1
        return 2 * any(isinstance(gen, SampleSum) for gen in list_generators(part))

    def replace_sum(gen: sp.Expr) -> sp.Expr:
        return gen.observations.size * gen.term if isinstance(gen, SampleSum) else gen

    return map_generators(expr, replace_sum) if compute_degree(expr) == 1 else None


@record
class SampleAssumptions(Assumptions):
    """Assumptions that use conditions on the sample extremes only for expressions in them."""

    def add_conditions(self, *conditions: sp.Basic) -> SampleAssumptions:
        return SampleAssumptions(super().add_conditions(*conditions).conditions)

    def compute_signs(self, expr: sp.Expr) -> rational_signs.Signs:
        expr = sp.S.One * expr
        return self._select_relevant(expr).compute_signs(expr)

    def _select_relevant(self, expr: sp.Expr) -> Assumptions:
        """Drop the conditions on the sample extremes unless `expr` has one: they slow other
        proofs.
        """
        if expr.has(SampleMin, SampleMax):
            return Assumptions(self.conditions)
        return self.drop_conditions_on(SampleMin, SampleMax)


@record
class GenericSampleAssumptions(SampleAssumptions):
    """Assumptions for a nondegenerate sample: a nonnegative statistic is positive.

    The maximizer is continuous in the statistics, so a formula derived for such samples holds for
    the others too, as a point of the range's closure, wherever it is defined.
    """

    def decide(self, condition: sp.Basic | bool) -> bool | None:
        """An event about one observation, such as x[1] = 3, may have a positive probability."""
        if (
            isinstance(condition, sp.Rel)
            and condition.has(Observation)
            and not condition.free_symbols
        ):
            return Assumptions(self.conditions).decide(condition)
        return super().decide(condition)

    def compute_signs(self, expr: sp.Expr) -> rational_signs.Signs:
        return _compute_generic_signs(sp.S.One * expr, self._select_relevant(sp.S.One * expr))


@lru_cache(maxsize=4096)
def _compute_generic_signs(expr: sp.Expr, assumptions: Assumptions) -> rational_signs.Signs:
    if expr.has(sp.nan, sp.zoo, sp.I) or has_sign_change(expr, assumptions.conditions):
        return rational_signs.ANY
    if expr.is_Mul:
        signs = rational_signs.multiply_signs(
            *(_compute_generic_signs(factor, assumptions) for factor in expr.args)
        )
        return signs if len(signs) == 1 or expr.has(Summary) else assumptions.compute_signs(expr)
    if expr.is_Pow and expr.exp.is_Integer:
        signs = rational_signs.raise_signs(
            _compute_generic_signs(expr.base, assumptions), int(expr.exp)
        )
        return (
            signs - rational_signs.ZERO
            if signs == rational_signs.NONNEGATIVE and expr.has(Summary)
            else signs
        )
    if pair := _match_log_difference(expr):
        return _compute_generic_signs(pair[0] - pair[1], assumptions)
    signs = rational_signs.ANY
    if expr.is_Add:
        signs = rational_signs.add_signs(
            *(_compute_generic_signs(term, assumptions) for term in expr.args)
        )
    if len(signs) > 1 and compute_cost(expr) < _MAX_SIGN_COST:
        signs &= assumptions.compute_signs(expr)
        if signs >= rational_signs.NONZERO and (term := find_observation_term(expr)) is not None:
            term_signs = assumptions.compute_signs(term)
            if term_signs >= rational_signs.NONZERO and term.has(sp.log):
                term_signs = assumptions.compute_signs(simplify(term, assumptions))
            signs &= rational_signs.add_signs(term_signs, term_signs)
    if signs in (rational_signs.NONNEGATIVE, rational_signs.NONPOSITIVE) and expr.has(Summary):
        return rational_signs.ZERO if is_zero(expr, assumptions) else signs - rational_signs.ZERO
    return signs or rational_signs.ANY


def _match_log_difference(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (u, v) if `expr` is log u − log v, and otherwise None."""
    for first, second in permutations(expr.args) if expr.is_Add and len(expr.args) == 2 else ():
        if isinstance(first, sp.log) and isinstance(-second, sp.log):
            return first.args[0], (-second).args[0]
    return None
