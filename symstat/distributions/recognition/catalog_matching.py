"""Matching a density to the catalog: densities with the same support and kernel are equal."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.equations import find_roots
from symstat.algebra.functions import Law
from symstat.algebra.simplify import is_zero, simplify
from symstat.distributions import catalog
from symstat.distributions.catalog_entry import CatalogEntry
from symstat.distributions.recognition.kernels import KernelTerm, extract_kernel
from symstat.models.family import Family
from symstat.notation.parser.parser import read_conditions
from symstat.notation.parser.scope import Scope
from symstat.numeric.catalog_distributions import VARIABLE, read_catalog_density
from symstat.records import record

# Tried first and in this order, so that a special case matches before its general family.
_COMMON_FAMILIES = (
    *("normal", "exponential", "chi_squared", "gamma", "uniform", "beta", "inverse_gamma"),
    *("pareto", "cauchy", "student_t", "f", "lognormal", "inverse_gaussian", "weibull", "laplace"),
    *("bernoulli", "binomial", "poisson", "geometric", "negative_binomial", "discrete_uniform"),
)
# Then those that arise as posteriors, marginals and sampling distributions. Any other catalog name
# is no more informative than the density, and each costs milliseconds to try.
_OTHER_FAMILIES = (
    *("location_scale_t", "lomax", "beta_prime", "power", "shifted_exponential", "half_normal"),
    *("half_cauchy", "truncated_exponential", "truncated_normal", "nakagami", "generalized_gamma"),
    *(
        "generalized_inverse_gaussian",
        "frechet",
        "log_logistic",
        "kumaraswamy",
        "logistic",
        "gumbel",
    ),
    *("shifted_geometric", "beta_binomial", "beta_geometric", "beta_negative_binomial"),
    *("hypergeometric", "logarithmic", "zeta", "zero_truncated_poisson"),
)


@record
class _FamilyPattern:
    """A catalog family in unknown arguments."""

    unknowns: tuple[sp.Symbol, ...]
    endpoints: tuple[sp.Expr, sp.Expr]
    kernel: tuple[KernelTerm, ...]
    conditions: tuple[sp.Basic, ...]


def identify_distribution(
    family: Family, assumptions: Assumptions, common_only: bool = False
) -> Law | None:
    """Return the catalog distribution that matches `family`, whose density may be unnormalized."""
    x, density = family.variable, _get_single_density(family)
    if density is None or density.has(sp.Integral, sp.Sum):
        return None
    kernel = extract_kernel(density, x, assumptions.add_conditions(*family.support))
    for entry in map(
        catalog.get_entry, _COMMON_FAMILIES if common_only else _COMMON_FAMILIES + _OTHER_FAMILIES
    ):
        check_deadline()
        if entry.discrete != family.discrete or not _can_endpoints_match(entry, family):
            continue
        pattern = _build_pattern(entry.key)
        endpoints = zip(pattern.endpoints, (family.low, family.high), strict=True)
        endpoint_equations = [a - b for a, b in endpoints if not b.is_infinite]
        for equations in _iter_term_matchings(kernel, pattern.kernel):
            if (
                arguments := _solve_arguments(
                    pattern, [*endpoint_equations, *equations], assumptions
                )
            ) is not None:
                named_distribution: Law = Law(entry.key, *arguments)
                return named_distribution
    return None


def _get_single_density(family: Family) -> sp.Expr | None:
    """Return the density if the support is one interval or one range of integers, else None."""
    pieces, step = family.pieces, int(family.discrete)
    if not (family.discrete or family.continuous):
        return None
    if any(after.low != before.high + step for before, after in pairwise(pieces)):
        return None
    if len(pieces) == 2 and all(piece.is_point for piece in pieces):
        return (pieces[1].density / pieces[0].density) ** family.variable
    return family.density


def _can_endpoints_match(entry: CatalogEntry, family: Family) -> bool:
    """Return whether the endpoints can agree, judged before the arguments are known."""
    _, piece = read_catalog_density(entry.key)
    endpoints = zip((piece.low, piece.high), (family.low, family.high), strict=True)
    return all(a == b if a.is_number else not b.is_infinite for a, b in endpoints)


@lru_cache(maxsize=256)
def _build_pattern(key: str) -> _FamilyPattern:
    arguments, piece = read_catalog_density(key)
    scope = Scope({argument.name: argument for argument in arguments})
    stated = [c for text in catalog.get_entry(key).where for c in read_conditions(text, scope)]
    conditions = [condition for condition in stated if condition.is_Relational]
    family = Family(VARIABLE, piece.density, (piece,))
    assumptions = Assumptions().add_conditions(*conditions)
    # `compute_log` splits a product by the assumptions of its symbols.
    signed = {a: sp.Symbol(a.name, positive=True) for a in arguments if assumptions.is_positive(a)}
    support_assumptions = Assumptions().add_conditions(
        *(c.xreplace(signed) for c in (*conditions, *family.support))
    )
    kernel = extract_kernel(piece.density.xreplace(signed), VARIABLE, support_assumptions)
    # The arguments become symbols that no model can contain.
    unknowns = {a: sp.Symbol(f"?{a.name}", real=True) for a in arguments}
    renaming = unknowns | {signed[a]: unknowns[a] for a in signed}
    terms = (
        KernelTerm(
            t.shape, tuple(c.xreplace(renaming) for c in t.inner), t.coefficient.xreplace(renaming)
        )
        for t in kernel
    )
    endpoints = (piece.low.xreplace(unknowns), piece.high.xreplace(unknowns))
    conditions = [condition.xreplace(unknowns) for condition in conditions]
    return _FamilyPattern(tuple(unknowns.values()), endpoints, tuple(terms), tuple(conditions))


def _iter_term_matchings(
    kernel: Sequence[KernelTerm], pattern: Sequence[KernelTerm]
) -> Iterator[list[sp.Expr]]:
    """Yield the equations of each matching of `kernel` to `pattern`, whose other terms vanish."""
    if not kernel:
        yield [term.coefficient for term in pattern]
        return
    term, *remaining = kernel
    for index, other in enumerate(pattern):
        if other.shape != term.shape:
            continue
        pairs = zip((*other.inner, other.coefficient), (*term.inner, term.coefficient), strict=True)
        equations = [a - b for a, b in pairs]
        if not any(e.is_Rational and e != 0 for e in equations):
            others = [*pattern[:index], *pattern[index + 1 :]]
            yield from (
                [*equations, *other_equations]
                for other_equations in _iter_term_matchings(remaining, others)
            )


def _solve_arguments(
    pattern: _FamilyPattern, equations: list[sp.Expr], assumptions: Assumptions
) -> list[sp.Expr] | None:
    for values in _iter_candidate_solutions(
        equations, list(pattern.unknowns), assumptions.add_conditions(*pattern.conditions)
    ):
        if all(_is_satisfied(equation.xreplace(values), assumptions) for equation in equations):
            values = {unknown: simplify(value, assumptions) for unknown, value in values.items()}
            # An evaluated comparison would raise for a value that is not real.
            conditions = (
                c.func(*(side.xreplace(values) for side in c.args), evaluate=False)
                for c in pattern.conditions
            )
            if all(assumptions.decide(condition) is not False for condition in conditions):
                return [values[unknown] for unknown in pattern.unknowns]
    return None


def _is_satisfied(equation: sp.Expr, assumptions: Assumptions) -> bool:
    """Return whether `equation` is 0. A sum of logarithms is also compared as a product with 1."""
    if is_zero(equation, assumptions):
        return True
    return bool(equation.has(sp.log)) and is_zero(sp.exp(equation) - 1, assumptions)


def _iter_candidate_solutions(
    equations: list[sp.Expr], unknowns: list[sp.Symbol], assumptions: Assumptions
) -> Iterator[dict[sp.Symbol, sp.Expr]]:
    """Yield candidates, by repeatedly solving the equation with the fewest unknowns for one."""
    if any((e.is_Rational and e != 0) or e.has(sp.zoo, sp.nan) for e in equations):
        return
    if not unknowns:
        yield {}
    choices = [(e, unknown) for e in equations for unknown in unknowns if e.has(unknown)]
    for equation, unknown in sorted(choices, key=lambda w: len(w[0].free_symbols & set(unknowns))):
        if (candidate_values := find_roots(equation, unknown, assumptions)) is None:
            continue
        for value in candidate_values:
            remaining = [e.xreplace({unknown: value}) for e in equations if e != equation]
            for others in _iter_candidate_solutions(
                remaining, [u for u in unknowns if u != unknown], assumptions
            ):
                yield {unknown: value.xreplace(others), **others}
        return
