"""Check that one formula is at least another."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import sympy as sp

from symstat.engine.solver import RefutedError
from symstat.engine.step import Check, Sentence
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.test_points.points import choose_test_points
from symstat.verification.invariants.derived_results import DerivedResults
from symstat.verification.trial_evaluation import build_numeric_check, describe_point, format_number


def check_inequalities(
    derived: DerivedResults, pairs: Sequence[tuple[sp.Expr, sp.Expr]], claim: Sentence
) -> Check:
    count = 0
    relevant_formulas = [side for pair in pairs for side in pair]
    for values in choose_test_points(
        derived.model, derived.conditions, relevant_formulas=relevant_formulas
    ):
        sides = evaluate(relevant_formulas, values).reshape(-1, 2)
        for larger, smaller in sides:
            if larger < smaller - 1e-8 * (1 + abs(smaller)):
                numbers = format_number(float(larger)), format_number(float(smaller))
                raise RefutedError(
                    "{} fails {}: {} is less than {}", claim, describe_point(values), *numbers
                )
        count += bool(np.isfinite(sides).all())
    return build_numeric_check(count, claim)
