"""Results in the indicator of failure, in place of the censoring times of their derivation."""

from __future__ import annotations

from dataclasses import field, replace
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Words
from symstat.algebra.functions import Indicator
from symstat.algebra.sample import SampleMean, SampleSum
from symstat.engine.result import Implicit, Nonexistent, Result
from symstat.engine.step import Step, map_line, map_step
from symstat.models.univariate_sample import UnivariateSample
from symstat.records import record
from symstat.theory.transforms.transform import Conditions, ModelTransform, map_leaves


@record
class IndicatorTransform(ModelTransform):
    """From the recorded failure indicators to the censoring times that the likelihood uses.

    One `Model` holds both descriptions, so it is both `source` and `target`.
    """

    # A step is restored once, so that it is still shown once.
    restored_steps: dict[Step[Any], Step[Any]] = field(default_factory=dict, compare=False)

    def map_formula(self, expr: sp.Basic) -> sp.Basic:
        """Replace each symbol for a number of failures by the sum of the indicators."""
        counts = {
            s.censoring.failures: SampleSum(s.failed, s.observations)
            for s in self.source.samples
            if s.censoring and s.censoring.failures is not None and s.censoring.failures.is_Symbol
        }
        return expr.xreplace(counts)

    def restore_formula(self, expr: sp.Basic) -> sp.Basic:
        for sample in self.source.samples:
            expr = _rewrite_with_indicator(expr, sample)
        return expr

    def restore_part(self, part: Any) -> Any:
        if isinstance(part, Step):
            return map_step(part, self.restore_formula, self.restored_steps, self._restore_fields)
        if isinstance(part, Nonexistent):
            return Nonexistent(self._restore_line(part.reason))
        return super().restore_part(part)

    def restore_conditions(self, conditions: Conditions) -> Conditions:
        restored = (
            c.func(self._clear_size(c.lhs), 0) if c.is_Relational and c.rhs == 0 else c
            for c in super().restore_conditions(conditions)
        )
        return self.source.uncensored.assumptions.remove_implied_conditions(restored)

    def restore_answer(self, answer: Any) -> Any:
        answer = map_leaves(answer, self.restore_part)
        if isinstance(answer, Implicit):
            return replace(answer, equations=tuple(map(self._clear_size, answer.equations)))
        return answer

    def restore_result(self, result: Result) -> Result:
        """The steps and the reason are restored too, because users never see the times."""
        reason, step = map_leaves((result.reason, result.step), self.restore_part)
        return super().restore_result(replace(result, reason=reason, step=step))

    def _clear_size(self, expr: sp.Expr) -> sp.Expr:
        """Return the positive multiple of `expr` that has no factor 1/n."""
        reciprocals = [1 / s.size for s in self.source.samples if s.size.is_Symbol]
        return sp.Mul(*(factor for factor in sp.Mul.make_args(expr) if factor not in reciprocals))

    def _restore_line(self, line: Any) -> Any:
        return map_line(line, self.restore_formula, self.restore_part)

    def _restore_fields(self, step: Step[Any]) -> Step[Any]:
        """Restore the checks, conditions and short forms of `step`."""
        checks = (replace(c, description=self._restore_line(c.description)) for c in step.checks)
        # The value of the step is not restored, so each short form also keeps its first key.
        short_forms = {
            key: self._restore_line(form)
            for value, form in step.short_forms.items()
            for key in (value, self._restore_line(value))
        }
        conditions = self.restore_conditions(step.conditions)
        return replace(step, checks=tuple(checks), conditions=conditions, short_forms=short_forms)


def _rewrite_with_indicator(expr: sp.Basic, sample: UnivariateSample) -> sp.Basic:
    censoring, x = sample.censoring, sample.variable
    if censoring is None or not expr.has(censoring.time):
        return expr
    if expr == censoring.time:
        return Words("censoring times")
    time, d, failures = censoring.time, censoring.indicator, censoring.failures
    counts = {d: failures, 1 - d: None if failures is None else sample.size - failures}

    def is_comparison(node: sp.Basic) -> bool:
        return bool(node.is_Relational and set(node.args) == {x, time})

    def has_mean(term: sp.Expr) -> bool:
        return any(isinstance(f, SampleMean) and f.has(time) for f in sp.Mul.make_args(term))

    def rewrite_node(node: sp.Basic) -> sp.Basic:
        if node == sample.observations:
            return sample.recorded
        if node == time:
            # The censoring time of a failure is never used, and that of any other unit is its
            # value.
            return x
        if isinstance(node, Indicator) and is_comparison(node.condition):
            return d if node.condition.rel_op in ("<", ">", "!=") else 1 - d
        if is_comparison(node):
            return sp.Eq(d, int(node.rel_op in ("<", ">", "!=")))
        if not node.has(time):
            return node
        args = [rewrite_node(arg) for arg in node.args]
        if isinstance(node, SampleSum | SampleMean) and node.observations == sample.observations:
            # Sums run over the failures as often as over the units, so a mean would mislead.
            total = counts.get(args[0]) or SampleSum(*args)
            return total / sample.size if isinstance(node, SampleMean) else total
        divided = node.is_Add and any(1 / sample.size in sp.Mul.make_args(arg) for arg in args)
        if divided and any(map(has_mean, node.args)):
            return sp.Add(*(arg * sample.size for arg in args)) / sample.size
        return node.func(*args, evaluate=False) if node.is_Relational else node.func(*args)

    return rewrite_node(expr)
