"""The calculation of an exact test, as it is displayed: critical values, power and p-value."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Words, make_label
from symstat.algebra.functions import STANDARD_NORMAL, Cdf, Phi
from symstat.builder.hypotheses import find_simple_point
from symstat.engine.step import (
    Chain,
    Line,
    Step,
    make_definition,
    make_equation,
    make_relation,
    make_sentence,
)
from symstat.notation.annotation_nodes import Observed
from symstat.records import record
from symstat.results import kinds
from symstat.theory.hypothesis_tests.cutoffs import compute_power_function
from symstat.theory.hypothesis_tests.null_display import find_noncentrality
from symstat.theory.hypothesis_tests.randomization import explain_randomized_test
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.setting import (
    CutoffContext,
    describe_numeric_cutoffs,
    format_region,
    make_equation_with_decimal,
    make_power_label,
    make_tail_event,
)
from symstat.theory.hypothesis_tests.statements import (
    ALTERNATIVE_LABEL,
    NULL_LABEL,
    P_VALUE_LABEL,
    ShortForms,
    make_model_probability,
    make_null_probability,
    substitute_statistic,
)
from symstat.theory.hypothesis_tests.tails import find_distribution_center, simplify_probability
from symstat.theory.sampling_distributions.distribution import StatisticDistribution


def find_pivot(distribution: StatisticDistribution) -> tuple[sp.Expr, sp.Expr] | None:
    """Return g(t) and the distribution of g(T), if the cdf of T is a tabulated one at g(t)."""
    cdf = distribution.cdf_formula
    if cdf is None:
        return None
    for candidate in (cdf,) if distribution.discrete else (cdf, 1 - cdf):
        if isinstance(candidate, Phi):
            return candidate.args[0], STANDARD_NORMAL
        if isinstance(candidate, Cdf):
            return candidate.args[1], candidate.args[0]
    return None


@record
class ExactTestExplanation:
    """`test` is written in `context.statistic`, and is displayed with `name` in its place.

    `name` is a symbol, or the statistic itself if that is short. `source` derives its distribution.
    """

    context: CutoffContext
    test: HypothesisTest
    name: sp.Expr
    source: Step[Any]

    def rename(self, formula: sp.Basic) -> sp.Basic:
        return substitute_statistic(formula, {self.context.statistic: self.name})

    def explain(self) -> Step[None]:
        """Return the lines of the step, and the short forms of the formulas of `test`."""
        test, lines = self.test, list(self._iter_null_distribution_lines())
        assert test.p_value is not None
        short_forms: ShortForms = {test.p_value: Observed(self.rename(test.p_value))}
        if self.name.is_Symbol:
            named = filter(lambda formula: formula is not None, (test.statistic, test.region))
            short_forms |= {formula: self.rename(formula) for formula in named}
        power_lines: list[Line] = []
        if test.region is not None and test.rejection_probabilities:
            randomized_lines, randomized = explain_randomized_test(self.context, test, self.name)
            lines, short_forms = lines + randomized_lines, short_forms | randomized
            power_lines = [] if test.power is None else randomized_lines[-2:]
        elif test.region is not None:
            power_lines = list(self._iter_power_lines())
            lines += [*self._iter_region_lines(), *power_lines]
        p_value_lines = list(self._iter_p_value_lines())
        return Step(
            None,
            (*lines, *p_value_lines),
            short_forms=short_forms,
            result_lines={
                kinds.POWER.name: power_lines,
                kinds.SAMPLE_SIZE.name: power_lines,
                kinds.P_VALUE.name: p_value_lines,
            },
        )

    @property
    def _is_tabulated(self) -> bool:
        """Whether the statistic itself has a tabulated null distribution, as T ~ tₙ₋₁ has."""
        pivot = find_pivot(self.context.null)
        return pivot is not None and pivot[0] == self.context.null.variable

    @property
    def _is_null_distribution_displayed(self) -> bool:
        match self.source.lines[-1:]:
            case (Chain(first, (*_, last)),):
                return bool(first == self.name and last == ("~", self.context.null.name))
        return False

    def _iter_null_distribution_lines(self) -> Iterator[Line]:
        context, null = self.context, self.context.null
        boundary = [make_equation(theta, value) for theta, value in self.test.null.items()]
        pivot = find_pivot(null)
        if pivot and not self._is_tabulated and not null.discrete:
            function = simplify_probability(pivot[0], context.assumptions)
            yield make_sentence("At {}, {} gives", boundary, self.source)
            yield make_relation(function.subs(null.variable, self.name), "~", pivot[1], key=True)
        elif context.distribution is None:
            yield make_sentence("The null distribution, at {}, is {}.", boundary, self.source)
        elif null.name is not None and not self._is_null_distribution_displayed:
            statement = make_relation(self.name, "~", null.name)
            yield make_sentence("At {}, {} gives {}.", boundary, self.source, statement)

    def _iter_region_lines(self) -> Iterator[Line]:
        context, test, size = self.context, self.test, self.context.problem.size
        side, region = context.reduction.side, self.rename(test.region)
        center = None if side else find_distribution_center(context.null, context.assumptions)
        if not side and center is None:
            yield from self._iter_unbiased_lines(region)
            return
        if center is not None:
            about = make_sentence(" about {}", center) if center != 0 else ""
            yield make_sentence("By symmetry{}, use equal tails.", about)
        if not test.unknowns and (self._is_tabulated or not side):
            yield make_sentence("The test of size {} rejects {} when", size, NULL_LABEL)
            yield format_region(region)
            return
        (c,) = context.create_symbols("c", 1)
        cdf = context.null.compute_cdf(c)
        yield make_sentence("The critical value {} solves", c)
        yield make_equation(
            size if side else size / 2,
            make_null_probability(make_tail_event(self.name, side or 1, c), test.null),
            simplify_probability(cdf if side < 0 else 1 - cdf, context.assumptions),
        )
        if isinstance(region, sp.Or) and not test.unknowns:
            solution = make_equation_with_decimal(c, test.cutoffs[0])
            yield make_sentence("so {}, and the test rejects {} when", solution, NULL_LABEL)
            yield format_region(region)
        else:
            yield make_sentence("so the test rejects {} when", NULL_LABEL)
            yield format_region(region, None if test.unknowns else c)

    def _iter_unbiased_lines(self, region: sp.Basic) -> Iterator[Line]:
        size, (size_equation, balance) = self.context.problem.size, self.test.equations
        low = self.test.cutoffs[0]
        upper_side, lower_side = balance.as_independent(low, as_Add=True)
        yield make_sentence(
            "With critical values {}, the test rejects {} when", self.test.cutoffs, NULL_LABEL
        )
        yield format_region(region)
        yield make_sentence(
            "An unbiased test has its least power, {}, on the boundary of {}, so the derivative of "
            "the power is zero there. These two conditions determine the critical values:",
            size,
            NULL_LABEL,
        )
        yield make_equation(size_equation + 1 - size, 1 - size)
        yield make_equation(lower_side, -upper_side)
        yield from describe_numeric_cutoffs(self.test, size)

    def _iter_power_lines(self) -> Iterator[Line]:
        context, test, model = self.context, self.test, self.context.problem.model
        if test.power is None or context.distribution is None:
            return
        point = find_simple_point(context.problem.alternative, model)
        side, region, in_symbol = context.reduction.side, self.rename(test.region), []
        if side and not (self._is_tabulated or test.unknowns or isinstance(region, sp.Or)):
            (c,) = context.create_symbols("c", 1)
            region = make_tail_event(self.name, side, c)
            if find_pivot(context.distribution) and not point:
                in_symbol = [compute_power_function(context, replace(test, cutoffs=(c,)), (side,))]
        displayed = test.power
        if (noncentrality := find_noncentrality(context.distribution, context.null)) is None:
            yield make_sentence("By {}, its power function is", self.source)
        else:
            delta = model.create_unique_symbol("delta", "xi", "kappa")
            yield make_sentence("At other parameter values, the numerator has the noncentrality")
            yield make_definition(delta, noncentrality)
            assert context.distribution.name is not None
            general = context.distribution.name.xreplace({noncentrality: delta})
            displayed = test.power.xreplace({context.distribution.name: general})
            statement = make_relation(self.name, "~", general)
            yield make_sentence("so {}, and the power function is", statement)
        yield make_equation(
            make_power_label(model),
            make_model_probability(region, model),
            *in_symbol,
            displayed,
            key=True,
        )
        if point:
            yield make_sentence("So the power against {} is", ALTERNATIVE_LABEL)
            power = simplify_probability(test.power.xreplace(point), context.assumptions)
            yield make_equation_with_decimal(make_power_label(model).xreplace(point), power)

    def _iter_p_value_lines(self) -> Iterator[Line]:
        test, side = self.test, self.context.reduction.side
        observed = (
            make_label(self.name.name, sub=[Words("obs")])
            if self.name.is_Symbol
            else Observed(self.name)
        )
        p_value = substitute_statistic(
            test.p_value, {self.context.statistic: observed} if self.name.is_Symbol else {}
        )
        definition = []
        if side and not (self._is_tabulated or self.context.reduction.rejects_outside_support):
            event = (sp.Ge if side > 0 else sp.Le)(self.name, observed, evaluate=False)
            definition = [make_null_probability(event, test.null)]
        yield make_sentence(
            "If {} is observed{}",
            observed,
            "," if side else ", double the smaller tail:",
        )
        yield Chain(P_VALUE_LABEL, tuple(("=", s) for s in (*definition, Observed(p_value))))
