"""Building a page from steps and results. No later stage needs SymPy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.algebra.deadline import ComputationAbortedError
from symstat.distributions.toml_files import require_choice
from symstat.engine.result import Nonexistent, Plan, Result
from symstat.engine.step import Sentence, Step, make_sentence
from symstat.io.data_report import DataReport
from symstat.notation.layout.term_ordering import SymbolRoles
from symstat.render.entry_builder import NO_CONCLUSION, TIMEOUT_REASON, EntryBuilder
from symstat.render.model_description import describe_data, describe_model
from symstat.render.named_values import NameScopes
from symstat.render.options import FIGURES
from symstat.render.page import Page, PageLine, Passage, Prose, ResultEntry, Section
from symstat.render.plots.figure import create_missing_figure
from symstat.render.sentence_renderer import SentenceRenderer, get_symbol_roles


class PageBuilder:
    """Builds the page of a plan incrementally. Each step appears once, where it is first needed."""

    def __init__(self, plan: Plan, figures: Sequence[str] = (), theorems: bool = False) -> None:
        for name in figures:
            require_choice("a figure", name, FIGURES)
        self._plan, self._has_theorems = plan, theorems
        self._figures = tuple(
            create_missing_figure(name, (TIMEOUT_REASON,)) for name in dict.fromkeys(figures)
        )
        self._results: dict[str, Result] = {}
        self._renderer = SentenceRenderer(get_symbol_roles(plan.model))
        self._data_report: DataReport | None = getattr(plan.data, "report", None)
        notes = self._data_report.describe() if self._data_report else ()
        lines = (*describe_model(plan.model), *describe_data(plan.model, plan.data))
        self._opening = (*map(self._renderer.render_line, lines), *((note,) for note in notes))
        self._passages: dict[Step[Any], tuple[int, Passage]] = {}
        self._entries: dict[str, ResultEntry] = {}
        self._scopes = NameScopes()
        self._entry_builder = EntryBuilder(plan.model, self._renderer, self._scopes)
        self._conclusions: dict[int, tuple[PageLine, ...]] = {}
        self._topics = {q.name: k for k, topic in enumerate(plan.topics) for q in topic.questions}
        self._kinds = {q.kind.name for topic in plan.topics for q in topic.questions}
        self._sections = tuple(
            Section(
                topic.name,
                self._renderer.render_prose(topic.title, random=True),
                entries=tuple(map(self._entry_builder.create_pending_entry, topic.questions)),
                exercise=self._renderer.render_prose(topic.exercise, random=True),
                hint=self._renderer.render_prose(topic.hint, random=True),
            )
            for topic in plan.topics
        )

    def add_result(self, result: Result) -> None:
        try:
            self._record_result(result)
        except ComputationAbortedError:
            reason = make_sentence("its derivation contains numbers that are too long to print")
            self._record_result(Result(result.question, "unsolved", reason=reason))

    def _record_result(self, result: Result) -> None:
        name, step = (
            result.question.name,
            result.step and self._renderer.deduplicate_step(result.step),
        )
        if step is not None:
            self._add_step(step, self._topics[name])
            index, passage = self._passages[step]
            self._passages[step] = (
                index,
                replace(
                    passage,
                    answers=True,
                    concludes_in_words=passage.concludes_in_words
                    or not isinstance(result.answer, sp.Basic | tuple),
                ),
            )
        self._entries[name] = self._entry_builder.build_entry(result)
        self._results[name] = result
        topic = self._plan.topics[self._topics[name]]
        if self._plan.data and all(question.name in self._results for question in topic.questions):
            from symstat.render.conclusion import DataFindings, build_conclusion

            lines = build_conclusion(topic, DataFindings(self._plan, self._results))
            self._conclusions[self._topics[name]] = tuple(map(self._renderer.render_line, lines))

    def compute_figures(self) -> None:
        """Compute the requested figures from the results so far."""
        if self._plan.model.has_matrices:
            reason = ("figures are not drawn for a model with vectors",)
            self._figures = tuple(create_missing_figure(f.name, reason) for f in self._figures)
            return
        from symstat.render.plots.figure_builder import build_figure

        self._figures = tuple(
            build_figure(figure.name, self._plan, self._results, self._renderer)
            for figure in self._figures
        )

    @property
    def page(self) -> Page:
        """The current page. A question that is not yet answered is reported as timed out."""
        sections = tuple(
            replace(
                section,
                passages=tuple(p for topic, p in self._passages.values() if topic == index),
                entries=tuple(self._entries.get(entry.name, entry) for entry in section.entries),
                conclusion=self._get_conclusion(index),
            )
            for index, section in enumerate(self._sections)
        )
        model = self._plan.model
        model_data = {
            "name": model.name,
            "parameters": [symbol.name for symbol in model.parameters],
            "known": [symbol.name for symbol in model.known],
        }
        return Page(
            model.name, self._opening, sections, model_data, self._figures, self._data_report
        )

    def _get_conclusion(self, topic_index: int) -> tuple[PageLine, ...]:
        """Return the conclusion of a topic, or a notice if it has numbers but is unfinished."""
        if topic_index in self._conclusions or not self._plan.data:
            return self._conclusions.get(topic_index, ())
        results = (self._results.get(q.name) for q in self._plan.topics[topic_index].questions)
        return ((NO_CONCLUSION,),) if any(r and r.number is not None for r in results) else ()

    def _add_step(self, step: Step[Any], topic: int) -> None:
        """Add `step` under `topic`. Results can arrive out of order, so it may move to an earlier
        topic.
        """
        step = self._renderer.deduplicate_step(step)
        if step in self._passages and self._passages[step][0] <= topic:
            return
        for earlier in (*step.uses, *_iter_cited_steps(step)):
            self._add_step(earlier, topic)
        _, passage = (
            self._passages.pop(step) if step in self._passages else (0, self._build_passage(step))
        )
        self._passages[step] = topic, passage

    def _build_passage(self, step: Step[Any]) -> Passage:
        needed = [line for kind in self._kinds for line in step.result_lines.get(kind, ())]
        optional = (line for lines in step.result_lines.values() for line in lines)
        omitted = [line for line in optional if line not in needed]
        lines = tuple(line for line in step.lines if line not in omitted)
        passage = self._render_step(step, replace(step, lines=lines) if omitted else step)
        if step.brief is None or step.brief.full_lines != step.lines:
            return passage
        uses = tuple(used for used in step.uses if used not in step.brief.omits)
        brief = self._render_step(step, replace(step, lines=step.brief.lines, uses=uses))
        return replace(passage, brief=replace(brief, answers=step.brief.can_answer))

    def _render_step(self, original: Step[Any], step: Step[Any]) -> Passage:
        """Render `step`, which is `original` or a shorter form of it."""
        responses = tuple(dict.fromkeys((*self._renderer.roles.responses, *step.observed)))
        self._renderer.roles = replace(self._renderer.roles, responses=responses)
        inherited = {condition for used in step.uses for condition in used.conditions}
        new_conditions = tuple(
            condition for condition in step.conditions if condition not in inherited
        )
        return Passage(
            self._renderer.label_step(original),
            step.rule,
            tuple(
                self._renderer.render_line(line, step.random)
                for line in self._scopes.iter_lines(step)
            ),
            self._renderer.render_conditions(new_conditions, step.random),
            tuple(
                (c.kind, self._renderer.render_prose(c.description, step.random))
                for c in step.checks
            ),
            step.routine,
            uses=tuple(map(self._renderer.label_step, step.uses)),
            concludes_in_words=step.concludes_in_words
            or isinstance(step.value, bool | str | Nonexistent),
            states_problem=step.value is None,
            theorems=self._render_theorems(step) if self._has_theorems else (),
        )

    def _render_theorems(self, step: Step[Any]) -> tuple[tuple[str, Prose], ...]:
        from symstat.render.theorems import iter_cited_theorems

        # The letters of a theorem are its own, and not the model's.
        renderer = SentenceRenderer(SymbolRoles())
        return tuple((name, renderer.render_prose(s)) for name, s in iter_cited_theorems(step))


def _iter_cited_steps(step: Step[Any]) -> Iterator[Step[Any]]:
    sentences = (line for line in step.lines if isinstance(line, Sentence))
    return (part for sentence in sentences for part in sentence.parts if isinstance(part, Step))
