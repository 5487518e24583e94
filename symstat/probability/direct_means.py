"""The means of several functions of one observation, by integration and summation."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Terms
from symstat.algebra.simplify import simplify
from symstat.calculus.integration.breakpoints import (
    IntegrationCell,
    OrderingCase,
    evaluate_by_cases,
    split_into_cells,
)
from symstat.calculus.integration.change_of_variable import ChangeOfVariable
from symstat.calculus.integration.convergence import collect_conditions
from symstat.calculus.integration.explanation import IntegralExplainer, describe_divergence
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.integration.parts import (
    DensitySubstitution,
    DivergenceProof,
    IntegralPart,
    merge_adjacent_parts,
)
from symstat.calculus.integration.reduction import reduce_integral
from symstat.calculus.singularities import (
    finalize_formula,
    list_singularity_conditions,
    remove_limit_cases,
)
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Solver
from symstat.engine.step import Chain, Line, Step, make_equation, make_sentence, map_line
from symstat.models.atoms import split_into_points
from symstat.models.family import Family
from symstat.probability.derived_means import (
    MAX_ENUMERATED_POINTS,
    DerivedMean,
    DerivedMeans,
    MeanValue,
)

_MAX_EXCLUDED_POINTS = 2


@dataclass
class _Contributions:
    """The contributions of the intervals, the integer ranges and the points to one mean."""

    parts: list[IntegralPart] = field(default_factory=list)
    sums: list[tuple[sp.Expr, Step[MeanValue]]] = field(default_factory=list)
    points: list[tuple[sp.Expr, sp.Expr]] = field(default_factory=list)
    nonexistent: Nonexistent | None = None

    @property
    def is_one_sum(self) -> bool:
        return [constant for constant, _ in self.sums] == [1] and not (self.parts or self.points)


def compute_means_directly(
    family: Family,
    integrands: Sequence[sp.Expr],
    assumptions: Assumptions,
    solver: Solver,
    *,
    is_density: bool = True,
    everywhere: bool = False,
    cite_substitution: bool = False,
    reserved_names: str = "",
) -> DerivedMeans:
    """Compute the means of `integrands` by integrating and summing over the pieces of the support.

    A breakpoint of an integrand is assumed to lie inside the support, unless `everywhere`. With
    `cite_substitution`, the substitution is a separate step. Its variable is not one of the letters
    in `reserved_names`.
    """
    x = family.variable
    pieces = [
        point
        for piece in family.pieces
        for point in split_into_points(piece, MAX_ENUMERATED_POINTS)
    ]

    def split_integrands(case_assumptions: Assumptions) -> list[list[IntegrationCell]]:
        return [
            [c for piece in pieces for c in split_into_cells(piece, x, g, case_assumptions)]
            for g in integrands
        ]

    symbols = sp.Tuple(x, *family.free_symbols, *integrands, *assumptions.conditions).free_symbols
    used_names = frozenset(symbol.name for symbol in symbols).union(reserved_names)
    cases = evaluate_by_cases(
        split_integrands, () if everywhere else (family.low, family.high), assumptions
    )
    case_results = []
    for case in cases:
        case_assumptions = assumptions.add_conditions(*case.when, *case.provided)
        contributions = [
            _collect_contributions(
                integrand_cells, x, case_assumptions, used_names, solver, len(integrands) > 1
            )
            for integrand_cells in case.outcome
        ]
        covers_support = (
            is_density and family.continuous and _has_single_substitution(contributions, family)
        )
        explainer = IntegralExplainer(case_assumptions, used_names, covers_support)
        case_results.append(
            _explain_with_substitution(contributions, explainer, assumptions, solver)
            if covers_support and cite_substitution
            else _explain_means(contributions, explainer, None)
        )
    derived = _merge_cases(cases, case_results, assumptions)
    pairs = zip(integrands, derived.means, strict=True)
    return replace(
        derived,
        means=tuple(_add_excluded_cases(a, family, g, assumptions, solver) for g, a in pairs),
    )


def _add_excluded_cases(
    mean: DerivedMean, family: Family, g: sp.Expr, assumptions: Assumptions, solver: Solver
) -> DerivedMean:
    """Derive separately each case in which the formula divides by zero and no limit was found."""
    if isinstance(mean.value, Nonexistent):
        return mean
    base_assumptions = assumptions.add_conditions(
        *(c for c in mean.conditions if not isinstance(c, sp.Ne))
    )
    exclusions = [c for c in mean.conditions if isinstance(c, sp.Ne) and c.lhs.is_Symbol]
    for exclusion in exclusions if len(exclusions) <= _MAX_EXCLUDED_POINTS else ():
        substitution = {exclusion.lhs: exclusion.rhs}
        special_family, special_integrand = family.subs(substitution), g.xreplace(substitution)
        # If a piece of the support vanishes, a score no longer has mean zero.
        has_lost_piece = any(piece.density == 0 for piece in special_family.pieces)
        if has_lost_piece or sp.Tuple(special_family.density, special_integrand).has(
            sp.nan, sp.zoo, sp.Derivative
        ):
            continue
        special_assumptions = Assumptions().add_conditions(
            *(c.xreplace(substitution) for c in base_assumptions.conditions)
        )
        with suppress(DeclinedError):
            (special,) = compute_means_directly(
                special_family, [special_integrand], special_assumptions, solver, is_density=False
            ).means
            if isinstance(special.value, sp.Expr) and not special.conditions:
                value = sp.Piecewise(
                    (special.value, sp.Eq(*exclusion.args, evaluate=False)), (mean.value, True)
                )
                conditions = tuple(c for c in mean.conditions if c != exclusion)
                mean = replace(mean, value=value, conditions=conditions)
    return mean


def _collect_contributions(
    cells: Sequence[IntegrationCell],
    x: sp.Symbol,
    assumptions: Assumptions,
    used_names: frozenset[str],
    solver: Solver,
    by_term: bool,
) -> _Contributions:
    contributions = _Contributions()
    for cell in cells:
        piece, g = cell.piece, cell.integrand
        if piece.is_point:
            contributions.points.append((g, piece.density))
        elif piece.discrete:
            contributions.sums += _derive_cell_sums(cell, x, assumptions, solver, by_term)
        else:
            reduced = reduce_integral(
                g, piece.density, OpenInterval(x, piece.low, piece.high), assumptions, used_names
            )
            if isinstance(reduced, DivergenceProof):
                return _Contributions(nonexistent=Nonexistent(describe_divergence(reduced)))
            contributions.parts += reduced
    for _, step in contributions.sums:
        if isinstance(step.value, Nonexistent):
            return _Contributions(sums=[(sp.S.One, step)], nonexistent=step.value)
    contributions.parts = merge_adjacent_parts(contributions.parts)
    return contributions


def _derive_cell_sums(
    cell: IntegrationCell, x: sp.Symbol, assumptions: Assumptions, solver: Solver, by_term: bool
) -> list[tuple[sp.Expr, Step[MeanValue]]]:
    """Return the sums for `cell`.

    With `by_term`, each term is summed separately if all converge, so that integrands share their
    sums.
    """
    from symstat.calculus.summation.summation import DefiniteSum

    piece = cell.piece

    def try_sum(g: sp.Expr) -> Step[MeanValue] | DeclinedError:
        return solver.solve_or_decline(
            DefiniteSum(g * piece.density, x, piece.low, piece.high, assumptions)
        )

    if by_term:
        if cell.integrand.has(sp.factorial):
            # Derivatives of a mass given by cases cancel only once the case is known.
            cell = replace(
                cell, integrand=sp.expand_mul(simplify(cell.integrand, assumptions), deep=False)
            )
        terms = [t.as_independent(x, as_Add=False) for t in sp.Add.make_args(cell.integrand)]
        steps = [(constant, try_sum(varying)) for constant, varying in terms]
        convergent = [
            (c, s) for c, s in steps if isinstance(s, Step) and isinstance(s.value, sp.Expr)
        ]
        if len(convergent) == len(steps) and not any(step.conditions for _, step in convergent):
            return convergent
    outcome = try_sum(cell.integrand)
    if isinstance(outcome, DeclinedError):
        raise DeclinedError("{}", outcome.reason)
    return [(sp.S.One, outcome)]


def _has_single_substitution(contributions: Sequence[_Contributions], family: Family) -> bool:
    """Return whether one substitution covers the support, so that its variable has a density."""
    changes = {part.change for contribution in contributions for part in contribution.parts}
    if len(changes) != 1 or any(len(contribution.parts) > 1 for contribution in contributions):
        return False
    sources = [branch.source for branch in changes.pop().branches]
    low, high = sources[0].low, sources[-1].high
    is_full_period = high - low == family.high - family.low == 2 * sp.pi
    return bool(is_full_period or (low, high) == (family.low, family.high))


def _explain_with_substitution(
    contributions: Sequence[_Contributions],
    explainer: IntegralExplainer,
    assumptions: Assumptions,
    solver: Solver,
) -> DerivedMeans:
    """Explain the means, with their one substitution as a separate step."""
    change = next(part.change for contribution in contributions for part in contribution.parts)
    if change.branches[0].is_identity:
        return _explain_means(contributions, explainer, None)
    goal = ChangeOfVariable.create_distinct(change, assumptions, solver)
    derived = _explain_means(contributions, explainer, solver.try_solve(goal))
    means = (replace(m, forms=map_line(m.forms, goal.add_subscript)) for m in derived.means)
    return replace(derived, means=tuple(means), lines=map_line(derived.lines, goal.add_subscript))


def _explain_means(
    contributions: Sequence[_Contributions],
    explainer: IntegralExplainer,
    cited_step: Step[DensitySubstitution] | None,
) -> DerivedMeans:
    means = [_assemble_mean(contribution, explainer) for contribution in contributions]
    explainer = replace(
        explainer,
        assumptions=explainer.assumptions.add_conditions(*(c for a in means for c in a.conditions)),
    )
    lines = explainer.explain_parts(
        [p for contribution in contributions for p in contribution.parts],
        len(contributions) == 1,
        cited_step,
    )
    uses = tuple(
        dict.fromkeys(step for contribution in contributions for _, step in contribution.sums)
    )
    if len(contributions) == len(uses) == 1 and contributions[0].is_one_sum:
        # The mean is this one sum, so its derivation is inlined and not cited.
        *derivation_lines, last = uses[0].lines
        if isinstance(last, Chain):
            sides = (last.first, *(side for _, side in last.links[:-1]))
            return DerivedMeans(
                (replace(means[0], forms=sides),), tuple(derivation_lines), uses[0].uses
            )
    if not uses and not lines and len(contributions) == 1 and len(contributions[0].points) > 1:
        lines.append(make_sentence("Weight each value by its probability."))
    if uses and not all(isinstance(mean.value, Nonexistent) for mean in means):
        lines.append(make_sentence("Use the {} in {}.", "sums" if len(uses) > 1 else "sum", uses))
    return DerivedMeans(tuple(means), tuple(lines), uses if cited_step is None else (cited_step,))


def _assemble_mean(contribution: _Contributions, explainer: IntegralExplainer) -> DerivedMean:
    if contribution.nonexistent is not None:
        return DerivedMean(contribution.nonexistent)
    assumptions = explainer.assumptions
    required = collect_conditions(
        requirement for part in contribution.parts for requirement in part.requirements
    )
    stated = assumptions.remove_implied_conditions(
        (*required, *(c for _, step in contribution.sums for c in step.conditions))
    )
    if any(
        assumptions.add_conditions(*stated[:k]).decide(c) is False for k, c in enumerate(stated)
    ):
        raise DeclinedError("convergence would need {}, which cannot all hold", stated)
    explainer = replace(explainer, assumptions=assumptions.add_conditions(*stated))
    value = _sum_contributions(contribution, explainer)
    return DerivedMean(
        value,
        _build_display_forms(contribution, explainer),
        (*stated, *list_singularity_conditions(value, explainer.assumptions)),
    )


def _sum_contributions(contribution: _Contributions, explainer: IntegralExplainer) -> sp.Expr:
    value = sp.Add(
        *map(explainer.compute_value, contribution.parts),
        *(constant * remove_limit_cases(step.value) for constant, step in contribution.sums),
        *(g * mass for g, mass in contribution.points),
    )
    return finalize_formula(value, explainer.assumptions)


def _build_display_forms(
    contribution: _Contributions, explainer: IntegralExplainer
) -> tuple[sp.Expr, ...]:
    form = explainer.build_display_form(contribution.parts)
    if contribution.sums or form is None:
        return ()
    points = [Factors(simplify(g, explainer.assumptions), mass) for g, mass in contribution.points]
    terms = [form, *points] if contribution.parts else points
    return (Terms(*terms),) if len(terms) > 1 else tuple(terms)


def _merge_cases(
    cases: Sequence[OrderingCase[list[list[IntegrationCell]]]],
    case_results: Sequence[DerivedMeans],
    assumptions: Assumptions,
) -> DerivedMeans:
    """Return one piecewise formula over `cases` for each mean."""
    means = []
    for case_means in zip(*(w.means for w in case_results), strict=True):
        pairs = list(zip(cases, case_means, strict=True))
        conditions = assumptions.remove_implied_conditions(
            c for case, a in pairs for c in (*case.provided, *a.conditions)
        )
        values = [mean.value for mean in case_means]
        if len(cases) == 1:
            means.append(DerivedMean(values[0], case_means[0].forms, conditions))
        elif all(isinstance(value, Nonexistent) for value in values):
            means.append(case_means[0])
        elif any(isinstance(value, Nonexistent) for value in values):
            raise DeclinedError("the integral converges in some cases only")
        else:
            case_conditions = [sp.And(*case.when) for case in cases[:-1]]
            value = sp.Piecewise(*zip(values, (*case_conditions, True), strict=True))
            means.append(DerivedMean(value, (), conditions))
    lines: list[Line] = []
    for case, derived in zip(cases, case_results, strict=True):
        if case.when and (derived.lines or any(a.forms for a in derived.means)):
            lines.append(make_sentence("Suppose that {}.", case.when))
        lines += derived.lines
        if case.when:
            lines += [make_equation(*a.forms, a.value) for a in derived.means if a.forms]
    return DerivedMeans(tuple(means), tuple(lines), tuple(s for w in case_results for s in w.uses))
