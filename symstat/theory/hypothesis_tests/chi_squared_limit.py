"""The test that compares a statistic with its χ² limit, or its signed root with the normal."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import field

import sympy as sp

from symstat.algebra.display_nodes import Factors
from symstat.algebra.functions import STANDARD_NORMAL, Cdf, Law, Phi, Quantile
from symstat.algebra.simplify import simplify, simplify_sample_sums
from symstat.algebra.sums import split_sums
from symstat.builder.hypotheses import ParameterSubstitution, TestingProblem, find_alternative_side
from symstat.engine.step import Line, Step, make_definition, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.results import kinds
from symstat.theory.hypothesis_tests.null_fit import ParameterFit, require_null_solution
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.setting import format_region, make_tail_event
from symstat.theory.hypothesis_tests.statements import NULL_LABEL, ShortForms


@record
class LargeSampleStatistic:
    """A statistic with a χ² limit, and the `lines` that define it as `name`.

    `signed` has the sign of the single constraint's difference, for a one-sided alternative.
    `accents` displays each unknown of the `fits` as an estimate.
    """

    value: sp.Expr
    name: sp.Expr
    fits: tuple[ParameterFit, ...]
    lines: tuple[Line, ...]
    signed: sp.Expr
    accents: ShortForms
    short_forms: ShortForms = field(default_factory=dict)


def make_accents(
    parameters: Iterable[sp.Symbol], accent: Callable[[sp.Symbol], sp.Expr]
) -> ShortForms:
    return {theta: accent(theta) for theta in parameters}


def _compute_signed_root(
    statistic: LargeSampleStatistic, side: int, model: StatisticalModel
) -> tuple[sp.Expr, sp.Expr]:
    """Return the root of `statistic` that is positive on the alternative's `side`, and its display.

    The root of g²h is g√h, if g has that sign.
    """
    square, signed = statistic.value, side * statistic.signed
    for factor in sp.Mul.make_args(square):
        if factor.is_Pow and factor.exp == 2:
            ratio = simplify(split_sums(signed / factor.base), model.domain)
            if len(signs := model.domain.compute_signs(ratio) - {0}) == 1:
                root = min(signs) * factor.base / sp.sqrt(factor / square)
                return root, root.xreplace(statistic.accents)
    sign = sp.sign(simplify_sample_sums(signed, model.domain))
    named_root = sp.sqrt(sp.UnevaluatedExpr(statistic.name), evaluate=False)
    return sign * sp.sqrt(square), Factors(sign.xreplace(statistic.accents), named_root)


def build_chi_squared_test(
    problem: TestingProblem, statistic: LargeSampleStatistic, theorem: str
) -> Step[HypothesisTest]:
    """Return the test of approximate size. `theorem` opens the sentence that states the limit."""
    null, side = require_null_solution(problem), find_alternative_side(problem)
    return assemble_chi_squared_test(problem, statistic, theorem, null, len(null), side)


def assemble_chi_squared_test(
    problem: TestingProblem,
    statistic: LargeSampleStatistic,
    theorem: str,
    null: ParameterSubstitution,
    df: int | sp.Expr,
    side: int | None,
) -> Step[HypothesisTest]:
    """Return the test of `df` constraints, against the alternative on `side` of them."""
    size, value, name = problem.size, statistic.value, statistic.name
    distribution = Law("chi_squared", sp.S(df))
    constraints = "one constraint" if df == 1 else make_sentence("{} constraints", df)
    lines: list[Line] = [
        *statistic.lines,
        make_sentence(
            f"{theorem}, {{}} {'on the boundary of' if side else 'under'} {{}}{{}}.",
            make_relation(name, "->d", distribution),
            NULL_LABEL,
            [make_sentence(", which imposes {}", constraints)]
            * (len(problem.model.parameters) > 1),
        ),
    ]
    short_forms = {**statistic.short_forms, value: name}
    if side:
        compared, displayed = _compute_signed_root(statistic, side, problem.model)
        name = problem.model.create_unique_symbol("Z", "Y")
        cutoff = Quantile(STANDARD_NORMAL, 1 - size)
        p_value, named_p_value = (1 - Phi(point) for point in (compared, name))
        text = "The alternative is one-sided, so use the signed root, which tends to {}:"
        lines += [make_sentence(text, STANDARD_NORMAL), make_definition(name, displayed)]
    else:
        compared, cutoff = value, Quantile(distribution, 1 - size)
        p_value, named_p_value = (1 - Cdf(distribution, point) for point in (value, name))
    region, named_region = (make_tail_event(point, 1, cutoff) for point in (compared, name))
    p_value_line = make_sentence("and its p-value is approximately {}.", named_p_value)
    lines += [
        make_sentence("The test of approximate size {} rejects {} when", size, NULL_LABEL),
        format_region(named_region),
        p_value_line,
    ]
    equations = tuple(e for fit in statistic.fits for e in fit.equations)
    short_forms |= {region: named_region, p_value: named_p_value}
    short_forms |= {equation: equation.xreplace(statistic.accents) for equation in equations}
    procedure = HypothesisTest(
        value,
        null,
        region,
        (cutoff,),
        null_distribution=distribution,
        p_value=p_value,
        df=df,
        unknowns=tuple(u for fit in statistic.fits for u in fit.unknowns),
        equations=equations,
        fits=tuple(fit.values for fit in statistic.fits),
        missing_reason=make_sentence("a large-sample test has no exact power function"),
    )
    return Step(
        procedure,
        tuple(lines),
        random=True,
        short_forms=short_forms,
        result_lines={kinds.P_VALUE.name: [p_value_line]},
    )
