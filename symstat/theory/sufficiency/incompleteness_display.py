"""The calculations in the proofs that order statistics are not complete."""

from __future__ import annotations

from collections.abc import Sequence

import sympy as sp

from symstat.algebra.derivative import compute_derivative
from symstat.algebra.display_nodes import Expectation, Factors, Prime, Terms, make_label
from symstat.algebra.refine import compute_log
from symstat.algebra.simplify import simplify
from symstat.engine.step import Line, Sentence, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.theory.sufficiency.holonomic import HolonomicEquation


def describe_equation(
    equation: HolonomicEquation, sample: UnivariateSample, model: StatisticalModel
) -> Sentence:
    x, (piece, *others), assumptions = sample.variable, equation.pieces, model.domain.make_strict()
    coefficient_text = (
        make_sentence(
            "that depend on the parameters only as polynomials in {}", equation.generators
        )
        if equation.generators
        else make_sentence("that do not depend on the parameters")
    )
    if piece.discrete:
        ratio = sp.powsimp(sp.gammasimp(piece.density.subs(x, x + 1) / piece.density))
        if not others and ratio.is_rational_function(x):
            masses = make_label("density", Terms(x, 1)) / make_label("density", x)
            text = "The probabilities satisfy {}, a linear recurrence with coefficients {}."
            return make_sentence(text, make_equation(masses, ratio), coefficient_text)
        return make_sentence(
            "The probabilities satisfy a linear recurrence in {}, with coefficients {}.",
            x,
            coefficient_text,
        )
    derivative = simplify(
        compute_derivative(compute_log(piece.density, assumptions), x), assumptions
    )
    prefix = make_sentence("On each piece of the support, the") if others else make_sentence("The")
    if len(equation.pieces) < len(sample.family.pieces):
        prefix = make_sentence("Between {} and {}, the", piece.low, piece.high)
    if not others and derivative.is_rational_function(x):
        f = make_label("density", x)
        relation = make_relation(Prime(f, 1) / f, "=", derivative)
        explanation = "{} density solves {}, a linear differential equation with coefficients {}."
        return make_sentence(explanation, prefix, relation, coefficient_text)
    explanation = "{} density solves a linear differential equation in {}, with coefficients {}."
    return make_sentence(explanation, prefix, x, coefficient_text)


def explain_dimension_count(
    equation: HolonomicEquation, sample: UnivariateSample, model: StatisticalModel
) -> tuple[Line, ...]:
    """Return the count that gives a linear relation, and the estimator of zero made from it."""
    count, order, size = len(equation.generators), model.create_unique_symbol("K", "M"), sample.size
    number, dimension = order**size, order**count
    is_discrete = equation.pieces[0].discrete
    if is_discrete:
        text = "probabilities of the samples from {} consecutive values"
    elif equation.local:
        text = "derivatives of the joint density of order below {} in each variable"
    else:
        text = (
            "derivatives of the joint density as a distribution, times powers of the "
            "observations, with every order and power below {}"
        )
        number, dimension = order ** (2 * size), order ** (size + count)
    index = model.create_unique_symbol("j", "l")
    coefficient, term = (
        make_label(model.create_unique_symbol(*names).name, sub=[index]) for names in ("ca", "Dq")
    )
    condition = make_sentence("For {} and large", make_relation(size, ">", count))
    estimator = model.create_unique_symbol("G", "B")
    relation = sp.Sum(Factors(coefficient, term), (index, 1, number))
    lines: list[Line] = [
        make_sentence(
            "For an integer {}, let {}, with {}, be the {}. By that equation they span a space "
            "of functions of {} whose dimension grows no faster than {}. {} {} there are thus "
            "coefficients {}, not all zero and free of {}, with",
            *(order, term, make_relation(index, "<=", number), make_sentence(text, order)),
            *(model.parameters, dimension, "For large" if size.is_number else condition, order),
            *(coefficient, model.parameters),
        ),
        make_equation(relation, 0),
    ]
    if is_discrete:
        text = "Let {} be {} on the sample whose probability is {}, and 0 on all others. Then"
        lines.append(make_sentence(text, estimator, coefficient, term))
        return (*lines, make_equation(Expectation(estimator), relation, 0, key=True))
    bump = model.create_unique_symbol("w", "v")
    text = (
        "The left side is a differential operator applied to the joint density. Let {} be a "
        "smooth function that vanishes outside a small box, and let {} be the adjoint operator "
        "applied to {}. Integration by parts turns {} into the integral of {} times that left "
        "side, so"
    )
    lines.append(make_sentence(text, bump, estimator, bump, Expectation(estimator), bump))
    return (*lines, make_equation(Expectation(estimator), 0, key=True))


def explain_hazard_determinant(
    functions: Sequence[sp.Expr], variable: sp.Symbol, model: StatisticalModel
) -> tuple[sp.Expr, tuple[Line, ...]]:
    """Return the name of the determinant of the dependent `functions` of `variable`, and the
    lines that display it.
    """
    name = model.create_unique_symbol("D", "Delta")
    points = [make_label(variable.name, sub=[k + 1]) for k in range(len(functions))]
    if len(functions) > 2:
        text = "Let {} be the determinant of their values at {} points. Then"
        return name, (make_sentence(text, name, len(functions)), make_equation(name, 0))
    rows = [[function.xreplace({variable: point}) for function in functions] for point in points]
    determinant = Terms(Factors(rows[0][0], rows[1][1]), -Factors(rows[0][1], rows[1][0]))
    return name, (
        make_sentence("So their determinant at any two points {} is", points),
        make_equation(name, determinant, 0),
    )


def explain_relative_mean(name: str, model: StatisticalModel) -> tuple[Line, ...]:
    """Return the definition of the function `name`, which a linear map leaves unchanged."""
    letter = model.create_unique_symbol("u", "v").name
    values = [make_label(letter, sub=[k]) for k in (1, 2, 3)]
    low, high = (extreme(*values, evaluate=False) for extreme in (sp.Min, sp.Max))
    ratio = Terms(Terms(*values) / 3, -low) / Terms(high, -low)
    return (
        make_sentence("An increasing linear function of all three arguments does not change"),
        make_equation(make_label(name, *values), ratio),
    )
