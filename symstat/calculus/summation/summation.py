"""The sum of a term over a range of integers: in closed form, divergent, or partly evaluated."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import check_deadline
from symstat.algebra.display_nodes import Terms
from symstat.algebra.limits import compute_limit
from symstat.algebra.refine import expand_log, refine_branches
from symstat.algebra.simplify import simplify
from symstat.calculus.inequalities import make_bound_conditions, solve_as_bound
from symstat.calculus.summation.convergence import (
    GrowthOrder,
    find_convergence_conditions,
    find_dominant_order,
    find_growth_order,
    find_term_order,
)
from symstat.calculus.summation.dirichlet import sum_by_partial_fractions, sum_zeta_series
from symstat.calculus.summation.hypergeometric import (
    create_unused_symbol,
    sum_general_series,
    sum_known_series,
)
from symstat.calculus.summation.lagrange import sum_by_lagrange_inversion
from symstat.calculus.summation.monomials import SeriesSum, WeightedSeries, split_summand
from symstat.calculus.summation.products import MAX_INTEGER_SHIFT
from symstat.calculus.summation.special import (
    sum_by_bessel_identity,
    sum_by_parameter_derivative,
)
from symstat.calculus.summation.telescoping import match_difference, sum_by_telescoping
from symstat.engine.result import Nonexistent
from symstat.engine.solver import DeclinedError, Goal, NotApplicableError, Rule, Solver, rule
from symstat.engine.step import (
    Chain,
    Check,
    Line,
    Step,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.records import record
from symstat.verification.expectation import check_integral

SumValue: TypeAlias = sp.Expr | Nonexistent

_MAX_DISPLAYED_TERMS = 8
_MAX_EXPANDED_TERMS = 60
_MAX_LITERAL_SIZE = 2000
_METHODS = (
    sum_by_partial_fractions,
    sum_known_series,
    sum_by_telescoping,
    sum_zeta_series,
    sum_by_lagrange_inversion,
    sum_by_parameter_derivative,
    sum_general_series,
)


@record
class DefiniteSum(Goal[SumValue]):
    """Σ `term` over the integers from `low` to `high`. A part with no closed form stays a `Sum`.

    The term is one formula throughout: an expectation is first split at its breakpoints.
    """

    term: sp.Expr
    variable: sp.Symbol
    low: sp.Expr
    high: sp.Expr
    assumptions: Assumptions
    # If the sum is a generating function, its argument, which the derivation introduces.
    generating_argument: sp.Symbol | None = None

    @property
    def unevaluated_sum(self) -> sp.Expr:
        return sp.Sum(self.term, (self.variable, self.low, self.high))

    @property
    def index_assumptions(self) -> Assumptions:
        """The assumptions, with the variable between `low` and `high`."""
        return self.assumptions.add_conditions(
            *make_bound_conditions(self.variable, self.low, self.high, closed=True)
        )

    def list_rules(self) -> Sequence[Rule[Any, SumValue]]:
        if _count_terms(self) <= _MAX_DISPLAYED_TERMS or self.term == 0:
            return (derive_sum_by_enumeration,)
        if _find_large_size(self) is not None and self.term.has(
            sp.binomial, sp.gamma, sp.factorial
        ):
            return (derive_sum_from_symbolic_size, derive_sum_by_definition)
        return (
            derive_sum_from_symbolic_size,
            derive_sum_by_reflection,
            derive_sum_by_telescoping,
            derive_sum_by_parts,
            derive_sum_by_linearity,
            derive_sum_by_enumeration,
            derive_sum_by_definition,
        )

    def check(self, step: Step[SumValue]) -> Sequence[Check]:
        if step.value == self.unevaluated_sum:
            return []
        if _find_large_size(self) is not None and step.uses:
            return step.uses[0].checks
        formula = None if isinstance(step.value, Nonexistent) else step.value
        limits = (self.variable, self.low, self.high)
        return [
            check_integral(self.term, *limits, formula, self.assumptions, step.conditions, True)
        ]


def _count_terms(goal: DefiniteSum) -> sp.Expr:
    count = goal.high - goal.low + 1
    return count if count.is_Integer else sp.oo


def _find_large_size(goal: DefiniteSum) -> sp.Expr | None:
    factorials = goal.term.atoms(sp.binomial, sp.gamma, sp.factorial, sp.beta)
    numbers = [abs(number) for node in factorials for number in node.atoms(sp.Integer)]
    sizes = [
        size
        for size in (goal.high, *sorted(numbers))
        if size.is_Integer and size > _MAX_LITERAL_SIZE
    ]
    return sizes[0] if sizes else None


@rule("A finite sum")
def derive_sum_by_enumeration(goal: DefiniteSum, solver: Solver) -> Step[SumValue]:
    """A sum of few terms is written out."""
    count = 0 if goal.term == 0 else _count_terms(goal)
    if count > _MAX_EXPANDED_TERMS:
        raise NotApplicableError
    terms = [goal.term.subs(goal.variable, goal.low + j) for j in range(count)]
    terms = [refine_branches(term, goal.assumptions) for term in terms]
    if any(term.has(sp.nan, sp.zoo, sp.oo, -sp.oo) for term in terms):
        raise DeclinedError("a term of {} is undefined", goal.unevaluated_sum)
    value = simplify(sp.Add(*terms), goal.assumptions)
    nonzero_terms = [term for term in terms if term != 0]
    middle = [Terms(*nonzero_terms)] if 1 < len(nonzero_terms) <= _MAX_DISPLAYED_TERMS else []
    return Step(
        value, (make_equation(goal.unevaluated_sum, *middle, value, key=True),), routine=True
    )


@rule("A long sum as a case of the general one")
def derive_sum_from_symbolic_size(goal: DefiniteSum, solver: Solver) -> Step[SumValue]:
    """A formula for every number of terms gives the sum of very many."""
    size = _find_large_size(goal)
    if size is None:
        raise NotApplicableError
    series = WeightedSeries(goal.variable, goal.low, goal.high, goal.assumptions, kernel=goal.term)
    m = sp.Symbol(create_unused_symbol("mMNK", series).name, positive=True, integer=True)
    replacements = {
        number: sp.sign(number) * (m + abs(number) - size)
        for number in goal.term.atoms(sp.Integer)
        if abs(abs(number) - size) <= MAX_INTEGER_SHIFT
    }
    high = (
        m + goal.high - size
        if (abs(goal.high - size) <= MAX_INTEGER_SHIFT) is sp.true
        else goal.high
    )
    assumptions = goal.assumptions.add_conditions(m > 1)
    general = solver.try_solve(
        DefiniteSum(goal.term.xreplace(replacements), goal.variable, goal.low, high, assumptions)
    )
    if general is None or isinstance(general.value, Nonexistent):
        raise NotApplicableError
    if any(condition.has(m) for condition in general.conditions):
        raise NotApplicableError
    if _has_rapid_growth(general.value, m):
        raise DeclinedError("the sum is too large a number to write down")
    value = general.value.xreplace({m: size})
    line = make_sentence("Put {} in {}:", make_equation(m, size), solver.use_step(general))
    return Step(value, (line, make_equation(goal.unevaluated_sum, value, key=True)), routine=True)


def _has_rapid_growth(value: sp.Expr, m: sp.Symbol) -> bool:
    """Return whether a large integer in place of `m` would cause big-integer arithmetic."""
    growing = value.atoms(sp.Pow, sp.gamma, sp.factorial, sp.binomial, sp.harmonic)
    return any(
        node.free_symbols == {m} and not (node.is_Pow and node.exp.is_number) for node in growing
    )


@rule("A sum over negative integers")
def derive_sum_by_reflection(goal: DefiniteSum, solver: Solver) -> Step[SumValue]:
    """The terms to the left of a point are those of the reflected term to its right."""
    if goal.low is not -sp.oo:
        raise NotApplicableError
    k = goal.variable
    mirrored = replace(goal, term=goal.term.xreplace({k: -k}), low=-goal.high, high=sp.oo)
    if goal.high is not sp.oo:
        return _add_partial_sums(goal, [mirrored], solver)
    parts = split_summand(goal.term, k, goal.low, goal.high, goal.assumptions)
    sums = [summed for part in parts if (summed := sum_by_bessel_identity(part))]
    if len(sums) == len(parts):
        return _build_sum_step(goal, sums, [], (), solver)
    halves = [replace(mirrored, low=sp.S.One), replace(goal, low=sp.S.Zero)]
    step = _add_partial_sums(goal, halves, solver)
    if not isinstance(step.value, Nonexistent) and step.value.has(sp.Sum):
        raise NotApplicableError
    return step


def _add_partial_sums(
    goal: DefiniteSum, parts: list[DefiniteSum], solver: Solver
) -> Step[SumValue]:
    values = []
    for part in parts:
        value = solver(part).value
        if isinstance(value, Nonexistent):
            return Step(
                value, (make_sentence("So {} does not converge either.", goal.unevaluated_sum),)
            )
        values.append(value)
    total = simplify(sp.Add(*values), goal.assumptions)
    middle = Terms(*(part.unevaluated_sum for part in parts))
    return Step(
        total, (make_equation(goal.unevaluated_sum, middle, total, key=True),), routine=True
    )


@rule("A telescoping sum")
def derive_sum_by_telescoping(goal: DefiniteSum, solver: Solver) -> Step[SumValue]:
    """Σ (g(k) − g(k + 1)) = g(low) − g(high + 1)."""
    difference_form = match_difference(goal.term, goal.variable, goal.index_assumptions)
    if difference_form is None or difference_form[0].has(goal.variable):
        raise NotApplicableError
    k, (constant, g) = goal.variable, difference_form
    first, last = (
        compute_limit(g, k, endpoint, "+", goal.assumptions)
        if endpoint.is_infinite
        else g.xreplace({k: endpoint})
        for endpoint in (goal.low, goal.high + 1)
    )
    if first is None or last is None or sp.Tuple(first, last).has(sp.oo, -sp.oo, sp.zoo, sp.nan):
        raise NotApplicableError
    value = simplify(constant * (first - last), goal.assumptions)
    cancel = make_sentence("All but the first and last parts of the terms cancel:")
    return Step(value, (cancel, make_equation(goal.unevaluated_sum, value, key=True)))


@rule("Summation by parts")
def derive_sum_by_parts(goal: DefiniteSum, solver: Solver) -> Step[SumValue]:
    """If g falls to zero, Σ P(k)(g(k) − g(k + 1)) is the first Pg plus Σ (P(k) − P(k − 1)) g(k)."""
    k = goal.variable
    difference_form = (
        match_difference(goal.term, k, goal.index_assumptions) if goal.high is sp.oo else None
    )
    if difference_form is None or not difference_form[0].has(k) or goal.low.is_infinite:
        raise NotApplicableError
    weight, g = difference_form
    is_decreasing = goal.index_assumptions.add_conditions(k > goal.low).is_negative(g.diff(k))
    if not is_decreasing or compute_limit(g, k, sp.oo, "+", goal.assumptions) != 0:
        raise NotApplicableError
    increment = simplify(weight - weight.xreplace({k: k - 1}), goal.assumptions)
    remainder_sum = replace(goal, term=increment * g, low=goal.low + 1)
    if isinstance(total := solver(remainder_sum).value, Nonexistent):
        return Step(total, (make_sentence("So by parts {} diverges too.", goal.unevaluated_sum),))
    first = (weight * g).xreplace({k: goal.low})
    chain = make_equation(
        goal.unevaluated_sum, first + remainder_sum.unevaluated_sum, first + total, key=True
    )
    return Step(first + total, (make_sentence("Sum by parts:"), chain))


@rule("Summing a series")
def derive_sum_by_linearity(goal: DefiniteSum, solver: Solver) -> Step[SumValue]:
    """By linearity, a sum is that of its parts, each recognised by the form of its terms."""
    if goal.low is -sp.oo:
        raise NotApplicableError
    term = expand_log(refine_branches(goal.term, goal.index_assumptions), goal.index_assumptions)
    parts = split_summand(term, goal.variable, goal.low, goal.high, goal.assumptions.make_strict())
    conditions: tuple[sp.Basic, ...] = ()
    undecided: list[WeightedSeries] = []
    if goal.high is sp.oo:
        orders = [find_growth_order(part) for part in parts]
        requirements = [
            order and find_convergence_conditions(order, goal.assumptions.make_strict())
            for order in orders
        ]
        if any(requirement and sp.false in requirement for requirement in requirements):
            return _build_divergence_step(goal, orders)
        stated = (
            _solve_for_exponent_symbol(c, goal.assumptions)
            for requirement in requirements
            for c in requirement or ()
        )
        conditions = goal.assumptions.remove_implied_conditions(stated)
        undecided = [
            part
            for part, requirement in zip(parts, requirements, strict=True)
            if requirement is None
        ]
    assumptions = goal.assumptions.make_strict().add_conditions(*conditions)
    sums, unevaluated = [], []
    for part in parts:
        summed = (
            None
            if part in undecided
            else _try_summation_methods(replace(part, assumptions=assumptions))
        )
        if summed is None:
            unevaluated.append(part)
        else:
            sums.append(summed)
    if unevaluated and _count_terms(goal) <= _MAX_EXPANDED_TERMS:
        raise NotApplicableError
    step = _build_sum_step(goal, sums, unevaluated, conditions, solver)
    if conditions and len(parts) == 1 and orders[0] is not None:
        size = simplify(orders[0].build_expression(goal.variable), assumptions)
        converges = make_sentence(
            "The terms are of order {}, so the series converges when {}.", size, conditions
        )
        return replace(step, lines=(converges, *step.lines))
    return step


def _solve_for_exponent_symbol(condition: sp.Basic, assumptions: Assumptions) -> sp.Basic:
    """Solve `condition` for a symbol of either sign in an exponent, such as the t of an MGF."""
    exponents = sp.Tuple(*(node.args[0] for node in condition.atoms(sp.exp)))
    free = [s for s in exponents.free_symbols if not (s.is_nonnegative or s.is_nonpositive)]
    return solve_as_bound(condition, free[0], assumptions) if len(free) == 1 else condition


def _try_summation_methods(series: WeightedSeries) -> SeriesSum | None:
    for method in _METHODS:
        check_deadline()
        if summed := method(series):
            return summed
    return None


def _build_sum_step(
    goal: DefiniteSum,
    sums: list[SeriesSum],
    unevaluated: list[WeightedSeries],
    conditions: tuple[sp.Basic, ...],
    solver: Solver,
) -> Step[SumValue]:
    conditions = goal.assumptions.remove_implied_conditions(
        (*conditions, *(c for s in sums for c in s.conditions))
    )
    assumptions = goal.assumptions.make_strict().add_conditions(*conditions)
    closed_assumptions = goal.assumptions.add_conditions(*conditions)
    lines = list(
        dict.fromkeys(
            line for s in sums for line in _explain_sum(s, goal, closed_assumptions, solver)
        )
    )
    if (s := goal.generating_argument) is not None:
        lines.insert(0, make_sentence("Find the generating function, with argument {}.", s))
    value = simplify(sp.Add(*(summed.value for summed in sums)), assumptions)
    if unevaluated:
        remaining_term = sp.Add(*(part.term for part in unevaluated)) if sums else goal.term
        constant, varying = sp.factor_terms(remaining_term).as_independent(
            goal.variable, as_Add=False
        )
        value += constant * replace(goal, term=varying).unevaluated_sum
        lines.append(
            make_sentence("No closed form was found for {}.", "the rest" if sums else "this sum")
        )
    elif lines and isinstance(lines[-1], Chain):
        repeated = len(lines) == 2 and lines[-1].links[-1:] == (("=", value),)
        lines = lines[:-1] if repeated else [*lines, make_sentence("Hence")]
    return Step(value, (*lines, make_equation(goal.unevaluated_sum, value, key=True)), conditions)


def _explain_sum(
    summed: SeriesSum, goal: DefiniteSum, assumptions: Assumptions, solver: Solver
) -> tuple[Line, ...]:
    """Return the lines of `summed`. A generating function is derived once as a subgoal, and
    cited.
    """
    if summed.generating is None:
        return summed.lines
    g, s = summed.generating, summed.generating.variable
    step = solver.try_solve(
        DefiniteSum(g.term, goal.variable, g.low, g.high, assumptions.add_conditions(s < 1), s)
    )
    if step is None or step.conditions:
        return (make_sentence("Differentiating the generating function gives"), *summed.lines)
    opening = make_sentence(
        "Differentiate the generating function {} at {}:",
        solver.use_step(step),
        make_equation(s, 1),
    )
    return (opening, *summed.lines)


def _build_divergence_step(goal: DefiniteSum, orders: list[GrowthOrder | None]) -> Step[SumValue]:
    known = [order for order in orders if order is not None]
    assumptions = goal.assumptions.make_strict()
    order = find_dominant_order(known, assumptions) if len(known) == len(orders) else None
    if order is None:
        # Parts of equal order may cancel, so expand the summand as a whole.
        order = find_term_order(goal.term, goal.variable, assumptions)
    if order is None or find_convergence_conditions(order, assumptions) != [sp.false]:
        raise NotApplicableError
    k = goal.variable
    size = simplify(order.build_expression(k), assumptions)
    line = make_sentence(
        "As {}, the terms of {} are of order {}, so the series diverges.",
        make_relation(k, "->", sp.oo),
        goal.unevaluated_sum,
        size,
    )
    return Step(
        Nonexistent(make_sentence("the series diverges, its terms being of order {}", size)),
        (line,),
    )


@rule("A sum without a closed form")
def derive_sum_by_definition(goal: DefiniteSum, solver: Solver) -> Step[SumValue]:
    """A sum defines its own value."""
    return Step(
        goal.unevaluated_sum,
        (make_sentence("No closed form was found for {}.", goal.unevaluated_sum),),
    )
