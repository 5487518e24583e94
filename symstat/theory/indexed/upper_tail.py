"""A test that rejects for large values of a statistic with a named null distribution."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import sympy as sp

from symstat.algebra.functions import Cdf, Law, Quantile
from symstat.engine.step import Check, Line, Step, make_relation, make_sentence
from symstat.theory.hypothesis_tests.records import HypothesisTest
from symstat.theory.hypothesis_tests.statements import NULL_LABEL

# The one reason for a distribution that is exact; any other gives a limit.
COCHRAN = "By Cochran's theorem"


def build_upper_tail_test(statistic: sp.Expr, distribution: Law, size: sp.Expr) -> HypothesisTest:
    """Return the test that rejects for large values of `statistic`."""
    cutoff = Quantile(distribution, 1 - size)
    return HypothesisTest(
        statistic,
        {},
        sp.Gt(statistic, cutoff, evaluate=False),
        (cutoff,),
        null_distribution=distribution,
        p_value=1 - Cdf(distribution, statistic),
        df=distribution.arguments[0],
        missing_reason=make_sentence("this is not derived for a model with indexed parameters"),
    )


def conclude_upper_tail_test(
    test: HypothesisTest,
    name: sp.Expr,
    lines: Sequence[Line],
    reason: str,
    checks: Sequence[Check],
    names: Mapping[sp.Basic, sp.Basic] | None = None,
) -> Step[HypothesisTest]:
    """Return the step whose `lines` define `name`, with its null distribution for `reason`.

    `names` has the displayed form of the statistic.
    """
    assert test.null_distribution is not None
    is_exact = reason == COCHRAN
    region, p_value = (
        sp.Gt(name, test.cutoffs[0], evaluate=False),
        1 - Cdf(test.null_distribution, name),
    )
    conclusion = (
        make_sentence("{}, under {},", reason, NULL_LABEL),
        make_relation(name, "~" if is_exact else "->d", test.null_distribution, key=True),
        make_sentence("So reject {} if {}.", NULL_LABEL, region),
    )
    short_forms = {test.region: region, test.p_value: p_value, **(names or {})}
    return Step(
        test, (*lines, *conclusion), random=True, checks=tuple(checks), short_forms=short_forms
    )
