"""The display of a randomized test: its critical values c, its constants γ and its function φ."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Factors, Terms
from symstat.engine.step import (
    Chain,
    Line,
    make_decimal,
    make_definition,
    make_equation,
    make_numeric_value,
    make_relation,
    make_sentence,
)
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.theory.hypothesis_tests.cutoffs import compute_power_function
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.setting import (
    CutoffContext,
    make_power_label,
    make_tail_event,
    make_test_function_label,
)
from symstat.theory.hypothesis_tests.statements import (
    NULL_LABEL,
    ShortForms,
    make_model_probability,
    make_null_probability,
    substitute_statistic,
)
from symstat.theory.hypothesis_tests.tails import MassTable, find_distribution_center

_MAX_DISPLAYED_DENOMINATOR = 1000


def format_test_function(
    model: StatisticalModel, region: sp.Basic, ties: Sequence[tuple[sp.Expr, sp.Basic]]
) -> Chain:
    """Return φ: 1 in `region`, and each probability of `ties` on its event."""
    branches = sp.Piecewise((1, region), *ties, (0, True), evaluate=False)
    return make_equation(make_test_function_label(model), branches, key=True)


def format_probability(name: sp.Expr, value: sp.Expr, *sides: sp.Expr) -> Chain:
    """Return `name` = `sides` = the constant `value`: a decimal, after any short fraction."""
    is_short = value.is_Rational and value.q <= _MAX_DISPLAYED_DENOMINATOR
    (link,) = make_numeric_value(name, float(evaluate(value, {}))).links
    chain = make_equation(name, *sides, *([value] if is_short and link[0] != "=" else []))
    return replace(chain, links=(*chain.links, link))


def explain_randomized_test(
    context: CutoffContext, test: HypothesisTest, name: sp.Expr
) -> tuple[list[Line], ShortForms]:
    """Return the lines that state `test` in the statistic's `name`, and its short forms."""
    model, side = context.problem.model, context.reduction.side
    center = None if side else find_distribution_center(context.null, context.assumptions)
    values, cutoffs = test.rejection_probabilities, test.cutoffs
    is_numeric = not sp.Tuple(*cutoffs, *values).free_symbols
    if side or center is not None:
        gammas = context.create_symbols("gamma", 1) * len(values)
        lines = _explain_equal_tails(context, test, name, center, is_numeric)
    else:
        gammas = context.create_symbols("gamma", 2)
        lines = _explain_unbiased_constants(context, test, name, gammas)
    region = substitute_statistic(test.region, {context.statistic: name})
    if not is_numeric:
        (c,) = context.create_symbols("c", 1, integer=True)
        cutoffs = (c,) if center is None else (2 * center - c, c)
        region = substitute_statistic(region, dict(zip(test.cutoffs, cutoffs, strict=True)))
    ties = [
        (gamma, sp.Eq(name, cutoff, evaluate=False))
        for gamma, cutoff, value in zip(gammas, cutoffs, values, strict=True)
        if value != 0
    ]
    lines += [
        make_sentence("The test rejects {} with probability", NULL_LABEL),
        format_test_function(model, region, ties),
    ]
    shown = [_round_constant(value) for value in values] if is_numeric else gammas
    short_forms: ShortForms = {test.region: region, values[-1]: shown[-1]}
    short_forms |= {sp.Tuple(*values): sp.Tuple(*shown)}
    if not is_numeric:
        short_forms |= {test.cutoffs[-1]: cutoffs[-1], sp.Tuple(*test.cutoffs): sp.Tuple(*cutoffs)}
    if test.power is None:
        return lines, short_forms
    forms = [
        Terms(
            make_model_probability(region, model),
            *(Factors(gamma, make_model_probability(tie, model)) for gamma, tie in ties),
        )
    ]
    if is_numeric:
        sides = (side,) if side else (-1, 1)
        in_symbols, in_numbers = (
            compute_power_function(
                context,
                replace(
                    test,
                    rejection_probabilities=tuple(
                        sp.S.Zero if value == 0 else constant
                        for constant, value in zip(constants, values, strict=True)
                    ),
                ),
                sides,
            )
            for constants in (gammas, shown)
        )
        forms.append(in_symbols)
    lines += [
        make_sentence("Its power function is"),
        make_equation(make_power_label(model), *forms, key=True),
    ]
    return lines, short_forms | {test.power: in_numbers if is_numeric else forms[0]}


def _round_constant(value: sp.Expr) -> sp.Expr:
    is_short = value.is_Rational and value.q <= _MAX_DISPLAYED_DENOMINATOR
    return value if is_short else make_decimal(float(evaluate(value, {})), 6)


def _explain_equal_tails(
    context: CutoffContext,
    test: HypothesisTest,
    name: sp.Expr,
    center: sp.Expr | None,
    is_numeric: bool,
) -> list[Line]:
    """Explain the constants of one tail, or of the upper one if the test has two equal tails."""
    side, cutoff = context.reduction.side or 1, test.cutoffs[-1]
    tail_size = context.problem.size / len(test.cutoffs)
    (c,), (gamma,) = (
        context.create_symbols("c", 1, integer=True),
        context.create_symbols("gamma", 1),
    )
    tail, mass = (
        make_null_probability(event, test.null)
        for event in (make_tail_event(name, side, c), sp.Eq(name, c, evaluate=False))
    )
    lines: list[Line] = []
    if center is not None:
        text = "This distribution is symmetric about {}, so equal tails make the test unbiased."
        lines.append(make_sentence(text, center))
    lines.append(
        make_sentence(
            "The critical value {} is the {} integer with {}.",
            c,
            "smallest" if side > 0 else "largest",
            make_relation(tail, "<=", tail_size),
        )
    )
    if is_numeric and (table := MassTable.from_distribution(context.null)):
        tails = [
            make_numeric_value(
                make_null_probability(make_tail_event(name, side, point), test.null),
                float(table.masses[side * table.values > side * int(point)].sum()),
            )
            for point in (cutoff - side, cutoff)
        ]
        lines.append(make_sentence("Since {}, it is {}.", tails, make_equation(c, cutoff)))
    else:
        lines += [make_sentence("That is,"), make_definition(c, cutoff)]
    if test.rejection_probabilities[-1] == 0:
        return lines
    ratio = Terms(tail_size, -tail) / mass
    return [
        *lines,
        make_sentence("For an exact size, the test must also reject at {} with probability", c),
        format_probability(gamma, test.rejection_probabilities[-1], ratio)
        if is_numeric
        else make_definition(gamma, ratio),
    ]


def _explain_unbiased_constants(
    context: CutoffContext, test: HypothesisTest, name: sp.Expr, gammas: Sequence[sp.Symbol]
) -> list[Line]:
    size, phi = context.problem.size, make_test_function_label(context.problem.model)
    cutoffs = context.create_symbols("c", 2)
    constants = [
        *map(make_equation, cutoffs, test.cutoffs),
        *map(format_probability, gammas, test.rejection_probabilities),
    ]
    return [
        make_sentence(
            "The test function {} is 1 outside the critical values {}, and equals {} at them. It "
            "has size {} and is unbiased if, under {},",
            *(phi, cutoffs, list(gammas), size, NULL_LABEL),
        ),
        make_equation(Expectation(phi), size),
        make_equation(Expectation(Factors(phi, name)), Factors(size, Expectation(name))),
        make_sentence("A search over the critical values gives {}.", constants),
    ]
