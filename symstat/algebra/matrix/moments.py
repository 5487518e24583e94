"""Moments of polynomials in a sample, from the moments of one unit and Isserlis's theorem."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import product

import sympy as sp

from symstat.algebra.deadline import SizeLimitError, check_deadline
from symstat.algebra.matrix.network import Edge, fold_edges, unfold_product
from symstat.algebra.matrix.nodes import (
    Diagonal,
    IdentityMatrix,
    MatrixObservation,
    MatrixSum,
    MatrixVariable,
    Stack,
    Trace,
    Transpose,
    get_shape,
    is_matrix,
    split_product,
)
from symstat.algebra.matrix.normal_form import (
    Term,
    list_monomials,
    list_terms,
    mask_inverted_sums,
    normalize,
)
from symstat.algebra.matrix.operations import is_symmetric, make_sum, transpose
from symstat.algebra.sample import Observation, Observations, SampleSum, Summary
from symstat.records import record

_MAX_DEGREE = 8
_SUMMARY_DEGREES = {"sum": 1, "mean": 1, "stack": 1, "observation": 1, "var": 2}
_RANDOM_ATOMS = (MatrixSum, SampleSum, MatrixObservation, Observation, Stack)


class UnknownMomentError(SizeLimitError):
    """A statistic is not a polynomial, or has a degree above that of the known moments."""


@record
class UnitMoments:
    """The `mean` and `covariance` of the response of one unit, which may depend on covariates.

    Higher moments are known only if it `is_normal`. For a matrix response, `covariance` is the V
    and `multiplier` the c in Cov(Xᵢⱼ, Xₖₗ) = c(VᵢₖVⱼₗ + VᵢₗVⱼₖ). None means that it is unknown.
    """

    observations: Observations
    mean: sp.Expr
    covariance: sp.Expr | None
    is_normal: bool = False
    multiplier: sp.Expr = sp.S.One
    # Those under which the mean exists.
    conditions: tuple[sp.Basic, ...] = ()

    @property
    def variable(self) -> sp.Symbol:
        return self.observations.variables[0]


@record
class _UnitCopy:
    """The unit of one sum in a product, or the unit at a fixed `position`."""

    moments: UnitMoments
    error: sp.Symbol
    covariates: tuple[sp.Symbol, ...]
    position: sp.Expr | None

    @property
    def indicator(self) -> sp.Symbol:
        """The column of the identity for this unit: stack(v) is the sum of indicator·vᵀ."""
        return MatrixVariable(f"{self.error.name}~indicator", self.moments.observations.size)

    def rename_covariates(self, expr: sp.Expr) -> sp.Expr:
        originals = self.moments.observations.variables[1:]
        return expr.xreplace(dict(zip(originals, self.covariates, strict=True)))


def is_random(expr: sp.Basic) -> bool:
    """Return whether `expr` has a summary of a response, which is a sample's first variable."""
    return any(s.observations.variables[0] in s.term.free_symbols for s in expr.atoms(Summary))


@lru_cache(maxsize=4096)
def find_degree(expr: sp.Basic, responses: frozenset[sp.Symbol] = frozenset()) -> sp.Expr:
    """Return the degree of `expr` in the responses: ∞ unless it is a polynomial in them."""
    if isinstance(expr, Summary):
        degree = find_degree(expr.term, responses | {expr.observations.variables[0]})
        return degree and degree * _SUMMARY_DEGREES.get(expr.function_name, sp.oo)
    degrees = [find_degree(argument, responses) for argument in expr.args]
    if not any(degrees):
        return sp.Integer(expr in responses)
    if expr.is_Add or isinstance(expr, Trace | Transpose | Diagonal):
        return max(degrees)
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
        return degrees[0] * expr.exp
    return sp.Add(*degrees) if expr.is_Mul else sp.oo


@lru_cache(maxsize=256)
def compute_expectation(statistic: sp.Expr, units: tuple[UnitMoments, ...]) -> sp.Expr:
    """Return the mean of `statistic` in normal form, or raise `UnknownMomentError`."""
    statistic = normalize(statistic)
    # A covariance such as σ²I + τvvᵀ must cancel its inverse as a whole.
    covariances = {
        u.covariance for u in units if not u.observations.is_varying(sp.Tuple(u.covariance or 0))
    }
    masks = {total: m for total, m in mask_inverted_sums(statistic).items() if total in covariances}
    units = tuple(replace(u, covariance=masks.get(u.covariance, u.covariance)) for u in units)
    terms = list_terms(statistic.xreplace(masks))
    mean = normalize(sp.Add(*(_compute_term_mean(term, units) for term in terms)))
    return normalize(mean.xreplace({mask: total for total, mask in masks.items()}))


def compute_covariance(first: sp.Expr, second: sp.Expr, units: tuple[UnitMoments, ...]) -> sp.Expr:
    """Return Cov(`first`, `second`) for vectors, with a row for each entry of `first`."""
    if get_shape(first)[1] != 1 or get_shape(second)[1] != 1:
        raise UnknownMomentError("the covariance of a matrix is not a matrix")
    means = compute_expectation(first, units) * transpose(compute_expectation(second, units))
    return normalize(compute_expectation(first * transpose(second), units) - means)


def _compute_term_mean(term: Term, units: Sequence[UnitMoments]) -> sp.Expr:
    """Give each random sum its own unit, with the response written as its mean plus an error."""
    copies: list[_UnitCopy] = []

    def substitute_errors(atom: sp.Expr) -> sp.Expr:
        if not is_random(atom):
            return atom
        if not isinstance(atom, _RANDOM_ATOMS) or atom.term.has(Summary):
            raise UnknownMomentError("the statistic is not a polynomial in the observations")
        moments = next((unit for unit in units if unit.observations == atom.observations), None)
        if moments is None:
            raise UnknownMomentError("the moments of one observation were not found")
        error, *covariates = (_copy_symbol(v, len(copies)) for v in atom.observations.variables)
        position = atom.args[2] if len(atom.args) > 2 else None
        copies.append(copy := _UnitCopy(moments, error, tuple(covariates), position))
        term = copy.rename_covariates(atom.term.xreplace({moments.variable: moments.mean + error}))
        return copy.indicator * transpose(term) if isinstance(atom, Stack) else term

    scalars, edges = unfold_product(term.scalar, term.chain, is_random)
    random, constants = sp.sift(scalars, is_random, binary=True)
    factors = [substitute_errors(base) for factor in random for base in _repeat_base(factor)]
    edges = [edge._replace(matrix=substitute_errors(edge.matrix)) for edge in edges]
    expanded = list_monomials(sp.Mul(*factors, fold_edges(edges)))
    means = (mean for part in expanded for mean in _iter_pairing_means(part, copies))
    return sp.Mul(*constants, sp.Add(*means))


def _repeat_base(power: sp.Expr) -> list[sp.Expr]:
    base, exponent = power.as_base_exp()
    if not (exponent.is_Integer and 0 < exponent <= _MAX_DEGREE):
        raise UnknownMomentError("the statistic is not a polynomial in the observations")
    return [base] * int(exponent)


def _copy_symbol(symbol: sp.Symbol, index: int) -> sp.Symbol:
    name = f"{symbol.name}~{index}"
    if isinstance(symbol, MatrixVariable):
        return symbol.rename(name, "symmetric" if is_symmetric(symbol) else "general")
    return sp.Symbol(name, real=True)


def _iter_pairing_means(term: Term, copies: Sequence[_UnitCopy]) -> Iterator[sp.Expr]:
    """Yield the mean of a monomial in the errors, as one term for each way to pair them."""
    owners = {copy.error: copy for copy in copies}
    scalars, edges = unfold_product(term.scalar, term.chain, lambda trace: trace.has(*owners))
    random, constants = sp.sift(scalars, lambda factor: factor.has(*owners), binary=True)
    errors, fixed = sp.sift(edges, lambda edge: edge.matrix.has(*owners), binary=True)
    errors += [Edge(base, None, None) for factor in random for base in _repeat_base(factor)]
    if len(errors) > _MAX_DEGREE or any(edge.matrix not in owners for edge in errors):
        raise UnknownMomentError("the statistic is not a polynomial of low degree")
    for moments in {copy.moments for copy in copies}:
        degree = sum(owners[edge.matrix].moments == moments for edge in errors)
        if not moments.is_normal and degree > (1 if moments.covariance is None else 2):
            raise UnknownMomentError("the higher moments of the observation are not known")
    for pairs in _iter_pairings(errors):
        check_deadline()
        linked = [(owners[a.matrix], owners[b.matrix]) for a, b in pairs]
        if any(first.moments != second.moments for first, second in linked):
            continue
        options = (_list_covariances(a, b, owners[a.matrix]) for a, b in pairs)
        for choice in product(*options):
            covariances = [edge for _, pair_edges in choice for edge in pair_edges]
            value = sp.Mul(*constants, *(c for c, _ in choice), fold_edges([*fixed, *covariances]))
            for group in _merge_copies(copies, linked):
                value = _sum_over_group(value, group)
            yield value


def _iter_pairings(items: Sequence[Edge]) -> Iterator[list[tuple[Edge, Edge]]]:
    if not items:
        yield []
    for k in range(1, len(items)):
        for pairs in _iter_pairings([*items[1:k], *items[k + 1 :]]):
            yield [(items[0], items[k]), *pairs]


def _list_covariances(a: Edge, b: Edge, copy: _UnitCopy) -> list[tuple[sp.Expr, list[Edge]]]:
    """Return the terms of the covariance of two errors of one unit, each a scalar and edges."""
    covariance = copy.rename_covariates(copy.moments.covariance)
    if not is_matrix(covariance):
        return [(covariance, [])] if covariance != 0 else []
    if a.column is None:
        return [(sp.S.One, [Edge(covariance, a.row, b.row)])]
    return [
        (copy.moments.multiplier, [Edge(covariance, a.row, i), Edge(covariance, a.column, j)])
        for i, j in ((b.row, b.column), (b.column, b.row))
    ]


def _merge_copies(
    copies: Sequence[_UnitCopy], linked: Sequence[tuple[_UnitCopy, _UnitCopy]]
) -> list[list[_UnitCopy]]:
    """Return the groups of copies that are the same unit, since different units are independent."""
    groups = [[copy] for copy in copies]
    for pair in linked:
        joined, groups = sp.sift(
            groups, lambda g, pair=pair: any(c in g for c in pair), binary=True
        )
        groups.append([copy for group in joined for copy in group])
    return groups


def _sum_over_group(value: sp.Expr, group: Sequence[_UnitCopy]) -> sp.Expr:
    observations = group[0].moments.observations
    positions = {copy.position for copy in group} - {None}
    originals = {
        symbol: original
        for copy in group
        for symbol, original in zip(copy.covariates, observations.variables[1:], strict=True)
    }
    if len(positions) > 1:
        return sp.S.Zero
    if indicators := [copy.indicator for copy in group if value.has(copy.indicator)]:
        if positions:
            raise UnknownMomentError("a stack and a single observation are not combined")
        value = normalize(value).xreplace(originals | dict.fromkeys(indicators, indicators[0]))
        return _sum_with_indicator(value, indicators[0], observations)
    if not value.has(*originals):
        return value if positions else observations.size * value
    if positions:
        (position,) = positions
        return value.xreplace(
            {
                symbol: (MatrixObservation if is_matrix(v) else Observation)(
                    v, observations, position
                )
                for symbol, v in originals.items()
            }
        )
    return normalize(make_sum(normalize(value).xreplace(originals), observations))


def _sum_with_indicator(term: sp.Expr, indicator: sp.Symbol, observations: Observations) -> sp.Expr:
    """Return Σ `term`, with each sum that contains `indicator` written as a stack or a diagonal."""
    extended = Observations(observations.size, *observations.variables, indicator)

    def rewrite_sum(total: Summary) -> sp.Expr:
        weight, chain = split_product(total.term)
        if not total.term.has(indicator):
            return total.func(total.term, observations)
        if chain == (indicator, Transpose(indicator)):
            return (
                IdentityMatrix(observations.size)
                if weight == 1
                else Diagonal(Stack(weight, observations))
            )
        others = sp.Mul(weight, *(f for f in chain if not f.has(indicator)))
        if len(chain) > 2 or others.has(indicator):
            raise UnknownMomentError("the statistic is not a polynomial of low degree")
        return (
            Stack(transpose(others), observations)
            if chain[0] == indicator
            else Transpose(Stack(others, observations))
        )

    total = normalize(make_sum(term, extended))
    return total.xreplace(
        {s: rewrite_sum(s) for s in total.atoms(Summary) if s.observations == extended}
    )
