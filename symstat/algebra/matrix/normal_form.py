"""The normal form of a matrix expression, or of a scalar that contains one.

It is a sum of products of atoms. Transposes are on atoms, adjacent inverses are canceled, a trace
has a canonical rotation, and constants are outside sample sums, which leaves Σx, Σxxᵀ and Σwzzᵀ.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from typing import Any, NamedTuple

import sympy as sp

from symstat.algebra.deadline import SizeLimitError, check_deadline
from symstat.algebra.matrix.network import Edge, fold_edges, unfold_product
from symstat.algebra.matrix.nodes import (
    Determinant,
    Diagonal,
    FactorChain,
    IdentityMatrix,
    MatrixInverse,
    MatrixMean,
    MatrixSum,
    MatrixVariable,
    SampleCovariance,
    Stack,
    Trace,
    Transpose,
    UnitVector,
    get_shape,
    has_matrices,
    is_matrix,
    mask_scalars,
    split_product,
    split_scalar_runs,
)
from symstat.algebra.matrix.operations import make_determinant, make_sum, multiply, transpose
from symstat.algebra.sample import Observations, SampleMean, SampleSum, SampleVariance, Summary

_MAX_EXPANDED_POWER = 8
_MAX_TERM_COUNT = 4000


class Term(NamedTuple):
    """A scalar times a product of atoms. The `chain` of a scalar term is empty."""

    scalar: sp.Expr
    chain: FactorChain = ()

    @property
    def value(self) -> sp.Expr:
        return sp.Mul(self.scalar, *self.chain)


@lru_cache(maxsize=4096)
def normalize(expr: sp.Expr) -> sp.Expr:
    return sp.Add(*(term.value for term in list_terms(expr)))


@lru_cache(maxsize=4096)
def list_terms(expr: sp.Expr) -> tuple[Term, ...]:
    """Return the terms of the normal form, each with its rational coefficient factored."""
    coefficients: dict[Term, list[sp.Expr]] = defaultdict(list)
    for scalar, chain in _cancel_denominators(_expand(expr)):
        rational, others = sp.sift(sp.Mul.make_args(scalar), _is_rational_factor, binary=True)
        coefficients[Term(sp.Mul(*others), chain)].append(sp.Mul(*rational))
    terms = (
        Term(factor_coefficient(sp.Add(*parts)) * key.scalar, key.chain)
        for key, parts in coefficients.items()
    )
    return tuple(term for term in terms if term.scalar != 0)


def _cancel_denominators(terms: Sequence[Term]) -> Sequence[Term]:
    """Return `terms` with those of each chain over one reduced denominator, if one is a sum."""

    def is_denominator(factor: sp.Expr) -> bool:
        is_reciprocal = factor.is_Pow and factor.exp.is_Integer and factor.exp < 0
        return bool(is_reciprocal and factor.base.is_Add and not _is_rational_factor(factor))

    if len(terms) < 2 or not any(
        is_denominator(f) for t in terms for f in sp.Mul.make_args(t.scalar)
    ):
        return terms
    reduced: list[Term] = []
    for chain in dict.fromkeys(term.chain for term in terms):
        masked, nodes = mask_scalars(sp.Add(*(t.scalar for t in terms if t.chain == chain)))
        numerator, denominator = sp.fraction(sp.factor(masked))
        parts = sp.Add.make_args(sp.expand(numerator, power_exp=False, log=False))
        reduced += (Term((part / denominator).xreplace(nodes), chain) for part in parts)
    return reduced


def list_monomials(expr: sp.Expr) -> list[Term]:
    """Return the terms of the normal form, with each coefficient's numerator multiplied out."""
    monomials = []
    for scalar, chain in list_terms(expr):
        sums, others = sp.sift(sp.Mul.make_args(scalar), _is_power_of_sum, binary=True)
        expanded = sp.Add.make_args(sp.expand(sp.Mul(*sums)))
        monomials += [Term(sp.Mul(part, *others), chain) for part in expanded]
    return monomials


def _is_power_of_sum(factor: sp.Expr) -> bool:
    base, exponent = factor.as_base_exp()
    return bool(base.is_Add and exponent.is_positive and _is_rational_factor(factor))


def is_zero_matrix(expr: sp.Expr) -> bool:
    """Return whether `expr`, of any shape, is proved to be 0."""
    return not list_terms(expr) or reduce_inverses(expr) == 0


def reduce_inverses(expr: sp.Expr) -> sp.Expr:
    """Return the normal form with (A + B)⁻¹A rewritten as I − (A + B)⁻¹B, for one A in each sum."""
    expr = normalize(expr)
    for inverse in sp.ordered(expr.atoms(MatrixInverse)):
        terms = list_terms(inverse.operand)
        pivots = [
            t for t in terms if len(t.chain) == 1 and not isinstance(t.chain[0], IdentityMatrix)
        ]
        if len(terms) < 2 or not pivots:
            continue
        scalar, (pivot,) = max(pivots, key=lambda term: _make_sort_key(term.chain))
        # The mask keeps the sum inside the inverse from being rewritten as well.
        mask = _create_mask(inverse)
        remainder = inverse.operand - scalar * pivot
        masked = expr.xreplace({inverse: mask})
        masked = normalize(masked.xreplace({pivot: (MatrixInverse(mask) - remainder) / scalar}))
        expr = normalize(masked.xreplace({mask: inverse}))
    return expr


def _create_mask(matrix: sp.Expr) -> sp.Expr:
    structure = "symmetric" if transpose(matrix) == matrix else "general"
    return MatrixVariable("_mask", *get_shape(matrix), structure)  # type: ignore[arg-type]


@lru_cache(maxsize=4096)
def _is_rational_factor(factor: sp.Expr) -> bool:
    if factor.is_Add or factor.is_Mul:
        return all(map(_is_rational_factor, factor.args))
    if factor.is_Pow:
        return bool(factor.exp.is_Integer) and _is_rational_factor(factor.base)
    return bool(factor.is_Rational or factor.is_Symbol)


@lru_cache(maxsize=4096)
def factor_coefficient(coefficient: sp.Expr) -> sp.Expr:
    """Factor `coefficient`, with a sample size positive in each factor: n − p, not −(p − n)."""
    if not coefficient.has(sp.Add):
        return coefficient
    factors = []
    for base, exponent in (f.as_base_exp() for f in sp.Mul.make_args(sp.factor(coefficient))):
        sizes = [s for s in base.free_symbols if s.name.startswith("n")]
        sizes = sizes or [s for s in base.free_symbols if s.name == "m" and s.is_integer]
        sign = -1 if base.is_Add and any(base.coeff(n).is_negative for n in sizes) else 1
        factors += [sp.Integer(sign) ** exponent, (sign * base) ** exponent]
    return sp.Mul(*factors)


@lru_cache(maxsize=8192)
def _expand(expr: sp.Expr) -> tuple[Term, ...]:
    return tuple(_iter_expanded_terms(expr)) if expr != 0 else ()


def _iter_expanded_terms(expr: sp.Expr) -> Iterable[Term]:
    match expr:
        case sp.Add():
            return (term for summand in expr.args for term in _expand(summand))
        case sp.Mul():
            return _expand_product(expr.args)
        case sp.Pow() if expr.base.is_Symbol and not is_matrix(expr):
            return [Term(expr)]
        case sp.Pow() if is_matrix(expr) and expr.exp.is_Integer:
            return _expand_product(split_product(expr)[1])
        case sp.Pow() if expr.exp.is_Integer and 0 < expr.exp <= _MAX_EXPANDED_POWER:
            return _expand_product([expr.base] * int(expr.exp))
        case Transpose():
            return (Term(c, _transpose_chain(chain)) for c, chain in _expand(expr.operand))
        case MatrixInverse():
            return _expand_inverse(expr.operand)
        case Trace():
            terms = _expand(expr.operand)
            return (Term(c * closed.scalar) for c, chain in terms for closed in _close_chain(chain))
        case Determinant():
            content, primitive = split_content(expr.operand)
            size = get_shape(expr.operand)[0]
            return [Term(content**size * make_determinant(primitive))]
        case SampleSum() | MatrixSum():
            return (
                t for term in list_monomials(expr.term) for t in _sum_term(term, expr.observations)
            )
        case SampleMean() | MatrixMean():
            return _expand(make_sum(*expr.args) / expr.observations.size)
        case SampleVariance() | SampleCovariance():
            term, observations = expr.args
            total, size = make_sum(term, observations), observations.size
            squares = make_sum(term * transpose(term), observations)
            return _expand((squares - total * transpose(total) / size) / (size - 1))
    if isinstance(expr, sp.Function | sp.Pow | Diagonal) and has_matrices(expr):
        expr = expr.func(*(normalize(a) if isinstance(a, sp.Expr) else a for a in expr.args))
    return [Term(*split_product(expr))]


def _expand_product(factors: Iterable[sp.Expr]) -> list[Term]:
    def multiply_terms(left: list[Term], factor: sp.Expr) -> list[Term]:
        check_deadline()
        right = list_terms(factor)
        if len(left) * len(right) > _MAX_TERM_COUNT:
            raise SizeLimitError("the matrix expression has too many terms to expand")
        return [
            Term(a * b * c, chain)
            for a, first in left
            for b, second in right
            for c, chain in (
                _reduce_chain(first + second) if first and second else [(1, first + second)]
            )
        ]

    return reduce(multiply_terms, factors, [Term(sp.S.One)])


def _transpose_chain(chain: FactorChain) -> FactorChain:
    return tuple(map(transpose, reversed(chain)))


@lru_cache(maxsize=8192)
def _reduce_chain(chain: FactorChain) -> tuple[Term, ...]:
    """Return the terms of a product of atoms, with its 1×1 runs as scalars."""
    if (shortened := _shorten_chain(chain)) is not None:
        return _expand(shortened)
    runs, remaining = split_scalar_runs(chain)
    if not runs:
        return (Term(sp.S.One, chain),)
    scalar = sp.Mul(*map(_make_canonical_form, runs))
    return tuple(Term(scalar * c, rest) for c, rest in _reduce_chain(remaining) if scalar != 0)


def _shorten_chain(chain: FactorChain) -> sp.Expr | None:
    """Return `chain` with one identity, inverse pair or ZᵀWZ replaced, or None if it has none."""
    for k, factor in enumerate(chain):
        if isinstance(factor, IdentityMatrix) and len(chain) > 1:
            return sp.Mul(*chain[:k], *chain[k + 1 :])
        if isinstance(factor, MatrixInverse):
            inner = split_product(factor.operand)[1]
            for start, end in ((k - len(inner), k + 1), (k, k + 1 + len(inner))):
                if start >= 0 and chain[start:k] + chain[k + 1 : end] == inner:
                    identity = IdentityMatrix(get_shape(factor)[0])
                    return sp.Mul(*chain[:start], identity, *chain[end:])
        if isinstance(factor, Transpose) and isinstance(left := factor.operand, Stack):
            weights = list(_iter_unit_weights(chain[k + 1 :]))
            end = k + 1 + len(weights)
            right = chain[end] if end < len(chain) else None
            if isinstance(right, Stack) and right.observations == left.observations:
                term = multiply(*weights, left.term, transpose(right.term))
                return sp.Mul(*chain[:k], make_sum(term, left.observations), *chain[end + 1 :])
    return None


def _iter_unit_weights(chain: FactorChain) -> Iterator[sp.Expr]:
    """Yield the weight of a unit in each leading factor diag(stack(w)) or its inverse."""
    for factor in chain:
        is_inverse = isinstance(factor, MatrixInverse)
        diagonal = factor.operand if is_inverse else factor
        if not (isinstance(diagonal, Diagonal) and isinstance(diagonal.operand, Stack)):
            return
        yield diagonal.operand.term ** (-1 if is_inverse else 1)


@lru_cache(maxsize=8192)
def _make_sort_key(chain: FactorChain) -> tuple[Any, ...]:
    """Order chains as a textbook writes them: zᵀβ, and tr(Σ⁻¹S) with the statistic last."""
    atoms = [factor.operand if isinstance(factor, Transpose) else factor for factor in chain]
    keys = [
        (atom.has(Summary), len(getattr(atom, "name", "")) > 1, sp.default_sort_key(atom))
        for atom in atoms
    ]
    return (keys, [isinstance(factor, Transpose) for factor in chain])


def _make_canonical_form(run: FactorChain) -> sp.Expr:
    """Return the scalar for a reduced 1×1 product."""
    if len(run) == 2 and all(isinstance(v, UnitVector) for v in (transpose(run[0]), run[1])):
        return sp.Integer(transpose(run[0]) == run[1])
    return Trace(sp.Mul(*min(run, _transpose_chain(run), key=_make_sort_key)))


@lru_cache(maxsize=8192)
def _close_chain(chain: FactorChain) -> tuple[Term, ...]:
    """Return the terms of the trace of a reduced product."""
    if len(chain) < 2 and all(isinstance(factor, IdentityMatrix) for factor in chain):
        return (Term(chain[0].operand if chain else sp.S.One),)
    rotations = [chain[k:] + chain[:k] for k in range(len(chain))]
    for rotation in rotations:
        if get_shape(rotation[0])[0] == 1:
            return _reduce_chain(rotation)
    for rotation in rotations:
        if (shortened := _shorten_chain(rotation)) is not None:
            return _expand(Trace(shortened))
    candidates = [*rotations, *map(_transpose_chain, rotations)]
    return (Term(Trace(sp.Mul(*min(candidates, key=_make_sort_key)))),)


def split_content(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """Return a scalar that divides every term of the normal form of `expr`, and the quotient."""
    terms = list_terms(expr)
    if len(terms) < 2:
        return (terms[0].scalar, sp.Mul(*terms[0].chain)) if terms else (sp.S.Zero, sp.S.One)
    content = find_common_factor([term.scalar for term in terms])
    return content, sp.Add(*(sp.Mul(scalar / content, *chain) for scalar, chain in terms))


def find_common_factor(scalars: list[sp.Expr]) -> sp.Expr:
    """Return the product of the powers that all of `scalars` have, and their common number."""
    numbers, products = zip(*(scalar.as_coeff_Mul() for scalar in scalars), strict=True)
    powers = [product.as_powers_dict() for product in products]
    common = [min(numbers, key=abs) if len(set(map(abs, numbers))) == 1 else sp.S.One]
    common[0] = -abs(common[0]) if all(number < 0 for number in numbers) else abs(common[0])
    for base in powers[0]:
        exponents = [sp.S(other.get(base, 0)) for other in powers]
        if all(e.is_positive and e.is_number for e in exponents) or all(
            e.is_negative and e.is_number for e in exponents
        ):
            common.append(base ** min(exponents, key=abs))
    return sp.Mul(*common)


def _expand_inverse(matrix: sp.Expr) -> Iterable[Term]:
    content, primitive = split_content(matrix)
    if content == 0:
        raise NotImplementedError("the matrix to invert is 0")
    if not is_matrix(primitive):
        return [Term(1 / (content * primitive))]
    size, chain = get_shape(primitive)[0], split_product(primitive)[1]
    if primitive.is_Add or any(get_shape(factor) != (size, size) for factor in chain):
        return [Term(1 / content, (MatrixInverse(primitive),))]
    if len(chain) > 1:
        return _expand_product([1 / content, *map(MatrixInverse, reversed(chain))])
    match primitive:
        case IdentityMatrix():
            return [Term(1 / content, chain)]
        case MatrixInverse():
            return _expand(primitive.operand / content)
        case Transpose():
            return _expand(Transpose(MatrixInverse(primitive.operand)) / content)
    return [Term(1 / content, (MatrixInverse(primitive),))]


def _sum_term(term: Term, observations: Observations) -> Iterable[Term]:
    """Return the terms of Σ `term`, with every constant outside if at most two indices vary."""
    is_varying = observations.is_varying
    for is_selected in (is_varying, lambda _: False):
        scalars, edges = unfold_product(term.scalar, term.chain, is_selected)
        weights, constants = sp.sift(scalars, is_varying, binary=True)
        varying, fixed = sp.sift(edges, lambda edge: is_varying(edge.matrix), binary=True)
        indices = [index for edge in varying for index in edge.indices]
        if len(indices) <= 2:
            break
    else:
        total = MatrixSum(sp.Mul(*weights, *term.chain), observations)
        return [Term(sp.Mul(*constants), (total,))]
    if not varying:
        total = SampleSum(sp.Mul(*weights), observations)
        return [Term(sp.Mul(*constants, total), term.chain)]
    varying.sort(key=lambda edge: _make_sort_key((edge.matrix,)))
    first, *others = varying
    total = MatrixSum(
        sp.Mul(*weights, first.matrix, *(Transpose(e.matrix) for e in others)), observations
    )
    row, column = [*(index for edge in varying for index in edge.indices), None][:2]
    product = sp.Mul(*constants, fold_edges([*fixed, Edge(total, row, column)]))
    return [Term(sp.S.One, (total,))] if product == total else _expand(product)


def expand_logarithm(product: sp.Expr) -> sp.Expr:
    """Return the logarithm of a positive `product`, split over the factors of known sign."""
    logarithms, others = [], []
    for factor in sp.Mul.make_args(product):
        base, exponent = factor.as_base_exp()
        if base is sp.E:
            logarithms.append(exponent)
        elif base.is_number:
            logarithms.append(exponent * sp.log(base))
        elif base.is_positive or isinstance(base, Determinant) or not exponent.is_integer:
            is_signed = exponent.is_even and not base.is_positive
            inner = sp.log(sp.Abs(base)) if is_signed else sp.log(base)
            is_product = base.is_Mul or base.is_Pow
            logarithms.append(exponent * (expand_logarithm(base) if is_product else inner))
        else:
            others.append(factor)
    return sp.Add(*logarithms, sp.log(sp.Mul(*others)))


def factor_scalar(scalar: sp.Expr) -> sp.Expr:
    """Factor `scalar` as a rational function of its symbols, traces and summaries."""
    masked, nodes = mask_scalars(scalar)
    return factor_coefficient(masked).xreplace(nodes)


def mask_inverted_sums(*formulas: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """Return a variable for each matrix sum that `formulas` invert, so that it can cancel whole."""
    inverses = sp.ordered(sp.Tuple(*formulas).atoms(MatrixInverse))
    sums = (inverse.operand for inverse in inverses if inverse.operand.is_Add)
    return {total: _create_mask(total).rename(f"_sum{k}") for k, total in enumerate(sums)}
