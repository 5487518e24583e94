"""A test case for an answer: values of the symbols, and a sample."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field, replace
from functools import reduce

import numpy as np
import sympy as sp

from symstat.algebra import sample
from symstat.engine.step import Sentence, make_equation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.numeric.evaluation.evaluate import evaluate, satisfies_conditions
from symstat.numeric.sampling import draw_datasets
from symstat.numeric.values import Array, Point
from symstat.records import record
from symstat.verification.trial_evaluation import describe_point, format_number

DRAWN_SIZES = (2, 3, 4, 7)
_MAX_QUOTED_OBSERVATIONS = 10


@record
class AnswerCase:
    """One case or, with a leading axis on `values` and `data`, a batch of cases of equal size.

    A sample too large to store is represented by a short one: `copy_counts` gives, by response,
    how many times each observation is repeated.
    """

    values: Point
    data: Point
    copy_counts: dict[sp.Symbol, int] = field(default_factory=dict)

    def expand_copies(self, formula: sp.Basic) -> sp.Basic:
        """Return the formula that, on the stored sample, has the value on the repeated one."""
        if not self.copy_counts:
            return formula
        return formula.replace(lambda part: isinstance(part, sample.Summary), self._expand_summary)

    def _expand_summary(self, summary: sample.Summary) -> sp.Expr:
        term, observations = summary.term, summary.observations
        count = self.copy_counts.get(observations.variables[0], 1)
        match summary:
            case sample.SampleSum():
                return count * summary
            case sample.SampleProduct():
                return summary**count
            case sample.SampleVariance():
                squares = (term - sample.SampleMean(term, observations)) ** 2
                return count * sample.SampleSum(squares, observations) / (observations.size - 1)
            case sample.OrderStatistic() | sample.Observation():
                return summary.func(term, observations, sp.ceiling(summary.args[2] / count))
        return summary

    def evaluate(self, formula: sp.Expr) -> float:
        return float(evaluate(self.expand_copies(formula), self.values, self.data))

    def evaluate_conditions(self, conditions: Iterable[sp.Basic]) -> Array:
        """Return, for each row, whether the conditions hold at every observation."""
        holds = [satisfies_conditions((), self.values)]
        for condition in map(self.expand_copies, conditions):
            if condition.free_symbols <= {*self.values, *self.data}:
                if condition.free_symbols.isdisjoint(self.data):
                    holds.append(evaluate(condition, self.values, self.data))
                else:
                    holds.append(self.evaluate_at_observations(condition).all(axis=-1))
        return reduce(np.logical_and, holds)

    def evaluate_at_observations(self, condition: sp.Basic) -> Array:
        """Return the truth of `condition` at each observation, along the last axis."""
        values = {symbol: np.asarray(value)[..., None] for symbol, value in self.values.items()}
        data = {variable: column[..., None, :] for variable, column in self.data.items()}
        return np.atleast_1d(evaluate(condition, values | self.data, data))

    def select_rows(self, index: Array) -> AnswerCase:
        """Return the rows of a batch at `index`; an integer gives a single case."""
        values = {symbol: column[index] for symbol, column in self.values.items()}
        if np.ndim(index) == 0:
            values = {s: (int if s.is_integer else float)(value) for s, value in values.items()}
        return AnswerCase(
            values, {v: column[index] for v, column in self.data.items()}, self.copy_counts
        )

    def round_data(self, digits: int) -> AnswerCase:
        """Return the case with its non-integer data rounded to `digits` significant digits."""
        rounded = {
            variable: np.array([x if x == round(x) else float(f"{x:.{digits}g}") for x in column])
            for variable, column in self.data.items()
        }
        return replace(self, data=rounded)

    def describe(self, *formulas: sp.Basic) -> Sentence:
        """Return a phrase with the values and data that `formulas` use.

        A long sample is described by the summaries that the formulas take of it.
        """
        combined = sp.Tuple(*formulas)
        values = {s: v for s, v in self.values.items() if s in combined.free_symbols}
        summaries = [
            s for s in sp.ordered(combined.atoms(sample.Summary)) if not self._has_bound_variable(s)
        ]
        columns = {v: column for v, column in self.data.items() if sp.Tuple(*summaries).has(v)}
        if self.copy_counts or any(len(c) > _MAX_QUOTED_OBSERVATIONS for c in columns.values()):
            template = "for a sample with {}"
            data = [
                make_equation(summary, format_number(self.evaluate(summary)))
                for summary in summaries
            ]
        else:
            template = "for {}"
            data = [
                make_equation(v, sp.Tuple(*map(format_number, c.tolist())))
                for v, c in columns.items()
            ]
        if not data:
            return describe_point(values)
        return (
            make_sentence(template + " {}", data, describe_point(values))
            if values
            else make_sentence(template, data)
        )

    def _has_bound_variable(self, summary: sample.Summary) -> bool:
        """Return whether `summary` depends on a bound variable, such as a summation index."""
        return not summary.free_symbols <= set(self.values)


def draw_cases(
    model: StatisticalModel, conditions: Iterable[sp.Basic], formulas: Sequence[sp.Expr]
) -> Iterator[AnswerCase]:
    """Yield samples from the model at moderate parameters, rounded so that they can be quoted."""
    conditions = tuple(conditions)
    constraints = (*conditions, *model.domain.conditions)
    for seed, size in enumerate(DRAWN_SIZES):
        for values, data in draw_datasets(model, conditions, 4, size, formulas, seed):
            case = AnswerCase(values, data)
            rounded = case.round_data(3)
            yield rounded if rounded.evaluate_conditions(constraints) else case
