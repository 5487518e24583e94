"""Verifying several models in parallel, and the verification report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from symstat.api.requests import make_request
from symstat.documents.course import Course, CourseSection
from symstat.records import record
from symstat.render.blocks import Block, Document, Heading, Paragraph, SummaryRow, SummaryTable
from symstat.render.page import Page, Prose, ResultEntry

_OUTCOMES = ("FALSE", "holds", "undecided", "does not apply")
_PLURALS = ("FALSE", "hold", "undecided", "do not apply")


@record
class InvariantOutcome:
    invariant: Prose
    outcome: str
    description: Prose


def build_verification_course(
    models: Sequence[str], topics: Sequence[str], timeout: float
) -> Course:
    def create_section(number: int, model: str) -> CourseSection:
        options = {"model": model, "only": topics, "all": not topics, "timeout": timeout}
        return CourseSection(
            number, model, request=replace(make_request("derive", options), command="verify")
        )

    return Course(
        "Verification", tuple(create_section(k, model) for k, model in enumerate(models, 1))
    )


def list_outcomes(page: Page) -> list[InvariantOutcome]:
    invariant_section = page.sections[-1]
    descriptions = {p.label: p.checks[0][1] for p in invariant_section.passages if p.checks}
    return [
        InvariantOutcome(
            entry.caption or (),
            _classify_entry(entry),
            entry.reason or descriptions.get(entry.source, ()),
        )
        for entry in invariant_section.entries
    ]


def _classify_entry(entry: ResultEntry) -> str:
    if entry.status == "closed":
        return "holds" if entry.data["value"] else "FALSE"
    return "does not apply" if entry.status == "none" else "undecided"


def has_violation(page: Page) -> bool:
    return any(finding.outcome == "FALSE" for finding in list_outcomes(page))


def build_verification_report(
    models: Sequence[str], pages: Sequence[Page], is_detailed: bool
) -> Document:
    """Report each model's counts and the invariants that did not pass; all, if `is_detailed`."""
    outcomes = list(zip(models, map(list_outcomes, pages), strict=True))
    blocks: list[Block] = []
    if is_detailed:
        for model, model_outcomes in outcomes:
            ranked = sorted(model_outcomes, key=lambda finding: _OUTCOMES.index(finding.outcome))
            rows = (SummaryRow(f.invariant, ((f"{f.outcome}: ", *f.description),)) for f in ranked)
            blocks += [
                Heading((f"{model}: {_format_counts(model_outcomes)}",)),
                SummaryTable(tuple(rows)),
            ]
    else:
        rows = (
            SummaryRow(
                (model,), ((_format_counts(model_outcomes),), *_describe_failures(model_outcomes))
            )
            for model, model_outcomes in outcomes
        )
        blocks.append(SummaryTable(tuple(rows)))
    if len(pages) > 1:
        total = _format_counts(
            [finding for _, model_outcomes in outcomes for finding in model_outcomes]
        )
        blocks.append(Paragraph((f"In all, over {len(pages)} models: {total}.",)))
    return Document("Verification", tuple(blocks))


def _describe_failures(outcomes: Sequence[InvariantOutcome]) -> Iterator[Prose]:
    for finding in outcomes:
        if finding.outcome in ("FALSE", "undecided"):
            yield (f"{finding.outcome}: ", *finding.invariant, " (", *finding.description, ")")


def _format_counts(outcomes: Sequence[InvariantOutcome]) -> str:
    counts = Counter(finding.outcome for finding in outcomes)
    words = zip(_OUTCOMES, _PLURALS, strict=True)
    return ", ".join(
        f"{counts[singular]} {singular if counts[singular] == 1 else plural}"
        for singular, plural in words
        if counts[singular]
    )
