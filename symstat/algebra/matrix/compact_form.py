"""The shortest form of a matrix expression, for display."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import sympy as sp

from symstat.algebra.matrix.nodes import (
    MatrixLabel,
    MatrixMean,
    MatrixSum,
    MatrixVariable,
    get_shape,
    is_matrix,
)
from symstat.algebra.matrix.normal_form import (
    find_common_factor,
    list_terms,
    normalize,
    reduce_inverses,
)
from symstat.algebra.matrix.operations import is_symmetric, make_identity
from symstat.algebra.sample import Observations, SampleSum


def compact(expr: sp.Expr, bases: Iterable[Sequence[sp.Expr]] = ()) -> sp.Expr:
    """Return the shortest of the forms of `expr` that use the groups of one of `bases`.

    A group, such as S or x̄ − μ, stays unexpanded and replaces its largest atom. The groups of a
    basis are substituted in order, so a quadratic one precedes a linear one.
    """
    normal = normalize(expr)
    forms = list(dict.fromkeys((normal, reduce_inverses(normal))))
    candidates = [(_factor_terms(form), dict[sp.Expr, sp.Expr]()) for form in forms]
    for basis in bases:
        form, groups = normal, {}
        for index, group in enumerate(basis):
            name = _create_placeholder(group, index)
            if (pivot := _solve_for_pivot(group, name)) and form.has(*pivot):
                form, groups[name] = normalize(form.xreplace(pivot)), group
        if groups:
            candidates.append((_factor_terms(form), groups))
    best, groups = min(candidates, key=lambda candidate: count_nodes(candidate[0]))
    return best.xreplace(groups)


def count_nodes(expr: sp.Basic) -> int:
    """Return the size of `expr`, as an estimate of its printed width."""
    if isinstance(expr, Observations):
        return 0
    if isinstance(expr, MatrixLabel) or (isinstance(expr, MatrixMean) and expr.term.is_Symbol):
        return 1
    return 1 + sum(map(count_nodes, expr.args))


def _create_placeholder(group: sp.Expr, index: int) -> sp.Expr:
    name = f"~group{index}"
    if not is_matrix(group):
        return sp.Symbol(name, positive=True)
    return MatrixVariable(
        name, *get_shape(group), "symmetric" if is_symmetric(group) else "general"
    )


def _solve_for_pivot(group: sp.Expr, name: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """Return the largest atom that is a whole term of `group`, in terms of `name` for `group`."""
    options = []
    for term in list_terms(group):
        atoms = term.chain or [f for f in sp.Mul.make_args(term.scalar) if isinstance(f, SampleSum)]
        if len(atoms) == 1 and isinstance(atoms[0], MatrixSum | SampleSum | MatrixVariable):
            coefficient = term.scalar if term.chain else term.scalar / atoms[0]
            remainder = normalize(group - term.value)
            if not remainder.has(atoms[0]) and not coefficient.has(SampleSum):
                options.append((atoms[0], (name - remainder) / coefficient))
    options.sort(key=lambda option: (_rank_pivot(option[0]), sp.default_sort_key(option[0])))
    return dict(options[-1:])


def _rank_pivot(atom: sp.Expr) -> tuple[bool, int]:
    """Prefer a sum that contains the response, and then a larger one."""
    is_sum = isinstance(atom, MatrixSum | SampleSum)
    return is_sum and atom.term.has(atom.observations.variables[0]), count_nodes(atom)


def _factor_terms(expr: sp.Expr) -> sp.Expr:
    """Return the normal form `expr` with its common factors outside, if that is shorter."""
    terms = list_terms(expr)
    if len(terms) < 2:
        return expr
    content = find_common_factor([term.scalar for term in terms])
    chains, left, right = [term.chain for term in terms], list[sp.Expr](), list[sp.Expr]()
    for side, index in ((left, 0), (right, -1)):
        while all(chains) and len({chain[index] for chain in chains}) == 1:
            side.append(chains[0][index])
            chains = [chain[:-1] if index else chain[1:] for chain in chains]
    size = get_shape(left[-1])[1] if left else get_shape(right[-1])[0] if right else sp.S.One
    inner = sp.Add(
        *(
            sp.Mul(term.scalar / content, *(chain or [make_identity(size)]))
            for term, chain in zip(terms, chains, strict=True)
        )
    )
    factored = sp.Mul(content, *left, inner, *reversed(right))
    is_shorter = count_nodes(factored) < count_nodes(expr) - (not left and not right) * 2
    return factored if is_shorter else expr
