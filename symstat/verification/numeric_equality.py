"""Check that two formulas are equal at seeded points and samples."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeAlias

import mpmath
import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Cdf, Quantile
from symstat.algebra.sample import Summary
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Check, Sentence, Step, make_sentence
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate, evaluate_precisely
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.test_points.points import choose_test_points
from symstat.numeric.values import Data, Point, Values
from symstat.verification.trial_evaluation import (
    CheckedClaim,
    FormulaOrSequence,
    as_formula_list,
    build_numeric_check,
    describe_point,
    format_number,
)

FormulaPair: TypeAlias = tuple[sp.Expr, sp.Expr]


def check_equal(
    left: FormulaOrSequence,
    right: FormulaOrSequence,
    space: StatisticalModel | Assumptions,
    conditions: Iterable[sp.Basic] = (),
    claim: CheckedClaim = None,
) -> Check:
    """Check that `left` equals `right` wherever `conditions` hold.

    With a model, statistics are evaluated on samples from it, and a free response in its support.
    """
    pairs = list(zip(as_formula_list(left), as_formula_list(right), strict=True))
    trials = choose_trial_points(
        space, tuple(conditions), [side for pair in pairs for side in pair]
    )
    return compare_at_points(pairs, trials, make_sentence("{}", claim or "the identity"))


def check_combination(
    step: Step[Any],
    definition: sp.Expr,
    space: StatisticalModel | Assumptions,
    sources: Iterable[Check],
) -> list[Check]:
    """Compare the value of `step` with its `definition` in terms of values that were checked.

    Return the checks of those values, `sources`, as checks of this step's value.
    """
    if step.value != definition:
        check_equal(step.value, definition, space, step.conditions)
    return [replace(check, value=step.value) for check in sources]


def is_verified_identity(
    left: FormulaOrSequence,
    right: FormulaOrSequence,
    space: StatisticalModel | Assumptions,
    conditions: Iterable[sp.Basic] = (),
) -> bool:
    """Return whether `check_equal` passes. Use it for a formula that a step may omit."""
    try:
        check_equal(left, right, space, conditions)
    except DeclinedError:
        return False
    return True


def compare_at_points(
    pairs: Sequence[FormulaPair], trials: Sequence[tuple[Point, Point]], subject: Sentence
) -> Check:
    """Check that the two formulas of each pair agree at `trials`, of which half must decide."""
    count = 0
    for values, data in trials:
        agreements = [compare_at_point(a, b, values, data) for a, b in pairs]
        if False in agreements:
            sides = (
                format_number(float(evaluate_precisely(e, values, data)))
                for e in pairs[agreements.index(False)]
            )
            raise RefutedError(
                "{} fails {}: the two sides are {}", subject, describe_point(values), list(sides)
            )
        count += all(agreements)
    return build_numeric_check(count, subject, min_count=math.ceil(len(trials) / 2))


def choose_trial_points(
    space: StatisticalModel | Assumptions,
    conditions: tuple[sp.Basic, ...],
    relevant_formulas: list[sp.Basic],
    sample_size: int | None = None,
) -> list[tuple[Point, Point]]:
    """Return values for the formulas' symbols, with data only if they need any."""
    if isinstance(space, StatisticalModel):
        responses = [factor.variable for factor in space.factors]
        if any(e.has(Summary, *responses) for e in (*relevant_formulas, *conditions)):
            return draw_datasets(
                space, conditions, n=sample_size, relevant_formulas=relevant_formulas
            )
    return [
        (point, {})
        for point in choose_test_points(
            space, conditions, n=sample_size, relevant_formulas=relevant_formulas
        )
    ]


def compare_at_point(
    left: sp.Expr, right: sp.Expr, values: Values, data: Data | None = None
) -> bool | None:
    """Return whether `left` equals `right` at one point, or None if that is inconclusive.

    If only one is defined there, they are unequal, unless the point is isolated.
    """
    a, b = float(evaluate(left, values, data)), float(evaluate(right, values, data))
    if math.isfinite(a) and abs(a - b) <= 1e-11 * abs(a) and a != 0:
        return True
    outcome = _compare_precisely(left, right, values, data)
    if outcome == "one is undefined":
        perturbed = {
            s: v if s.is_integer else Fraction(v) + Fraction(k + 2, 10**9) / 7
            for k, (s, v) in enumerate(values.items())
        }
        undefined_nearby = _compare_precisely(left, right, perturbed, data) in (outcome, "unequal")
        has_integer = any(s.is_integer for s in (*left.atoms(sp.Symbol), *right.atoms(sp.Symbol)))
        return (
            False
            if undefined_nearby and not _is_pole(left, right, values, data, has_integer)
            else None
        )
    return {"equal": True, "unequal": False}.get(outcome)


def _is_pole(
    left: sp.Expr, right: sp.Expr, values: Values, data: Data | None, has_integer: bool
) -> bool:
    """Return whether integer values, which cannot be perturbed, make a denominator vanish."""
    powers = (p for e in (left, right) for p in e.atoms(sp.Pow) if p.exp.is_negative)
    bases = (p.base for p in powers if p.base.free_symbols <= set(values))
    return has_integer and any(evaluate(base, values, data) == 0 for base in bases)


def _compare_precisely(left: sp.Expr, right: sp.Expr, values: Values, data: Data | None) -> str:
    exact = {s: Fraction(repr(v)) if type(v) is float else v for s, v in values.items()}
    a, b = (
        evaluate_precisely(left, exact, data, digits=50),
        evaluate_precisely(right, exact, data, digits=50),
    )
    is_approximate = any(e.has(sp.Integral, sp.Sum, Cdf, Quantile, sp.Float) for e in (left, right))
    if not (mpmath.isfinite(a) and mpmath.isfinite(b)):
        neither = not (mpmath.isfinite(a) or mpmath.isfinite(b))
        return "undecided" if neither or is_approximate else "one is undefined"
    relative, absolute = (1e-6, 1e-9) if is_approximate else (1e-11, 1e-35)
    return "equal" if abs(a - b) <= relative * abs(a) + absolute else "unequal"


def check_same_family(
    named: Family, derived: Family, space: StatisticalModel, conditions: Iterable[sp.Basic] = ()
) -> None:
    """Require that two families in one variable have the same density on the support."""
    x, conditions = derived.variable, tuple(conditions)
    endpoints = [
        (a, b) for a, b in ((named.low, derived.low), (named.high, derived.high)) if a != b
    ]
    if any(a.is_infinite or b.is_infinite for a, b in endpoints):
        raise RefutedError("the named distribution has another support")
    for piece in derived.pieces:
        point = piece.low if piece.is_point else x
        inside = () if piece.is_point else Family(x, piece.density, (piece,)).support
        densities = tuple(d.xreplace({x: point}) for d in (named.density, piece.density))
        if pairs := [pair for pair in (densities, *endpoints) if pair[0] != pair[1]]:
            trials = choose_trial_points(
                space, (*conditions, *inside), [e for p in pairs for e in p]
            )
            compare_at_points(pairs, trials, make_sentence("the name of the distribution"))


def check_rounded(
    rounded: Sequence[sp.Expr],
    exact: Sequence[sp.Expr],
    model: StatisticalModel,
    compute_number: Callable[[sp.Expr, Point], float],
) -> None:
    """Require that formulas with rounded statistics agree with the `exact` ones on the data.

    `compute_number` evaluates a formula on the data, with values for its other symbols.
    """
    (values, *_) = choose_test_points(model, count=1, relevant_formulas=rounded)
    for pair in zip(rounded, exact, strict=True):
        first, second = (compute_number(formula, values) for formula in pair)
        if abs(first - second) > 1e-3 * abs(second) + 1e-300:
            raise RefutedError("the formula with the data's numbers differs from the general one")


def check_under_substitution(
    model: StatisticalModel,
    pairs: Sequence[FormulaPair],
    definitions: Mapping[sp.Symbol, sp.Expr],
    conditions: Sequence[sp.Basic] = (),
) -> None:
    """Require that each pair agrees when new symbols take the values of their `definitions`.

    A definition that holds an observation gives a new column of data.
    """
    responses = [sample.variable for sample in model.factors]
    trials = []
    for values, data in draw_datasets(model, conditions, 2, 4):
        for symbol, definition in definitions.items():
            if definition.has(*responses):
                data[symbol] = evaluate(definition, values | data)
            else:
                values[symbol] = float(evaluate(definition, values))
        trials.append((values, data))
    compare_at_points(pairs, trials, make_sentence("the result in the original variables"))
