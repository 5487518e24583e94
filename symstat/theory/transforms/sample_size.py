"""A large fixed sample, derived for any n. Its size goes into the results at the end.

Worked at n = 1000, the formulas would hold numbers such as 1000!, and each check would have to
simulate samples of that size.
"""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.sample import Summary
from symstat.engine.result import Plan, Result
from symstat.engine.step import Sentence, make_sentence
from symstat.records import record
from symstat.theory.transforms.transform import Conditions, ModelTransform

_EVALUATED_EXACTLY = ("sympy.functions.special", "sympy.functions.combinatorial")


@record
class SymbolicSizeTransform(ModelTransform):
    """`target` has a symbol for each fixed size of `source`, with the number as its definition."""

    def restore_formula(self, expr: sp.Basic) -> sp.Basic:
        sizes = self.target.defined_sizes
        if any(_evaluates_to_large_integer(part, sizes) for part in sp.preorder_traversal(expr)):
            return expr
        return expr.xreplace(sizes)

    def restore_conditions(self, conditions: Conditions) -> Conditions:
        restored = super().restore_conditions(conditions)
        return (
            restored
            if sp.false in restored
            else self.target.domain.remove_implied_conditions(restored)
        )

    def describe_failure(self, result: Result) -> Sentence:
        return make_sentence(
            "what was found for a sample of any size needs {}", list(result.conditions)
        )


def generalize_plan(fixed: Plan, general: Plan) -> Plan:
    """Return the questions of `fixed` as `general` asks them, if its sizes are all symbols."""
    pairs = zip(general.model.index_sets, fixed.model.index_sets, strict=True)
    sizes = {symbolic.size: numeric.size for symbolic, numeric in pairs}
    if not all(size.is_Symbol for size in sizes):
        return fixed
    names = {question.name for topic in fixed.topics for question in topic.questions}
    topics = (
        replace(topic, questions=tuple(q for q in topic.questions if q.name in names))
        for topic in general.topics
    )
    definitions = tuple((symbol.name, size) for symbol, size in sizes.items())
    model = replace(general.model, definitions=general.model.definitions + definitions)
    transform = SymbolicSizeTransform(fixed.model, model)
    return Plan(model, tuple(topic for topic in topics if topic.questions), general.data, transform)


def _evaluates_to_large_integer(part: sp.Basic, sizes: dict[sp.Symbol, sp.Expr]) -> bool:
    """Return whether `part` would have about as many digits as the size, as 2ⁿ and Γ(n) do."""

    def is_fixed(expr: sp.Basic) -> bool:
        return expr.free_symbols <= set(sizes) and not expr.has(Summary)

    if part.is_Pow:
        large = is_fixed(part.exp) and part.exp.has(*sizes)
        return large and any(map(is_fixed, sp.Mul.make_args(part.base)))
    exact = type(part).__module__.startswith(_EVALUATED_EXACTLY)
    return exact and any(is_fixed(argument) and argument.has(*sizes) for argument in part.args)
