"""The table of a page's results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from symstat.notation.layout import tree
from symstat.notation.layout.intervals import merge_endpoints
from symstat.render.blocks import SummaryRow, SummaryTable
from symstat.render.editing.repeats import MAX_INLINE_SIZE
from symstat.render.page import Equation, PageLine, Prose, ResultEntry, join_phrases
from symstat.results.kind import ResultKind
from symstat.rounding import choose_rounding_relation

_ZERO = tree.Number("0")
_DIGITS = 6


def select_listed_entries(entries: Iterable[ResultEntry]) -> list[ResultEntry]:
    """Return the captioned `entries`, except a missing one that is optional or whose
    prerequisite is missing too.
    """
    kept: list[ResultEntry] = []
    missing: set[tuple[ResultKind | None, tuple[str, ...]]] = set()
    for entry in entries:
        is_absent = entry.status in ("none", "unsolved")
        is_expected = (
            not entry.is_optional and (entry.kind.prerequisite, entry.labels) not in missing
        )
        if entry.caption and (is_expected or not is_absent):
            kept.append(entry)
        if is_absent:
            missing.add((entry.kind, entry.labels))
    return kept


class SummaryBuilder:
    """`resolve_citations` turns citations into words. With `has_reasons`, the table also says why
    a result was not found, which the steps otherwise do.
    """

    def __init__(self, resolve_citations: Callable[[Prose], Prose], has_reasons: bool) -> None:
        self._resolve_citations, self._has_reasons = resolve_citations, has_reasons

    def build_table(self, entries: Iterable[ResultEntry]) -> SummaryTable | None:
        rows: list[SummaryRow] = []
        previous, equations = None, None
        definitions: set[Equation] = set()
        symbols: set[tree.Node | None] = set()
        for entry, upper in _pair_limits(select_listed_entries(entries)):
            if upper:
                lines = list(_render_interval(entry, upper))
                lines += [
                    self._resolve_citations(r) for r in {entry.reason: 0, upper.reason: 0} if r
                ]
            else:
                lines = list(self._render_entry(entry, previous, entry.equations == equations))
            needed = dict.fromkeys((*entry.definitions, *(upper.definitions if upper else ())))
            new_definitions = [d for d in needed if d not in definitions and d.first not in symbols]
            symbols.add(entry.symbol if entry.formula else None)
            if new_definitions:
                lines += [("where",), *new_definitions]
                definitions.update(new_definitions)
            rows.append(SummaryRow(self._resolve_citations(entry.caption or ()), tuple(lines)))
            previous, equations = entry, entry.equations or equations
        return SummaryTable(tuple(rows)) if rows else None

    def _render_entry(
        self, entry: ResultEntry, previous: ResultEntry | None, has_same_equations: bool
    ) -> Iterator[PageLine]:
        reason = self._resolve_citations(entry.reason)
        is_repeated = previous is not None and previous.reason == entry.reason
        conditions = (", if ", *_join_formulas(entry.conditions)) if entry.conditions else ()
        reason_text = (", as above",) if is_repeated else (": ", *reason)
        if entry.status == "unsolved":
            yield ("not found", *(reason_text if self._has_reasons else ()))
        elif entry.status == "none":
            yield ("none", *conditions, *reason_text)
        elif entry.word:
            yield (entry.word, *conditions)
        else:
            yield from self._render_value(entry, has_same_equations)
            if reason and not is_repeated:
                yield reason

    def _render_value(self, entry: ResultEntry, has_same_equations: bool) -> Iterator[PageLine]:
        formula = entry.named_formula or entry.formula
        number = [] if entry.number is None else [_format_number(entry.number)]
        number += [("approx", entry.numbers)] if entry.numbers else []
        yield from _render_chain(entry.symbol, formula, number, entry.conditions)
        root = "solution" if entry.equations[1:] else "root"
        if entry.equations and has_same_equations:
            # A formula with hats needs no pointer to the equations that define them.
            if not (formula and any(_is_estimate(node) for node in formula.walk())):
                yield (f"{'at' if formula else 'from'} the same {root}",)
        elif entry.equations:
            subject = (entry.symbol, " is ") if entry.symbol and not (formula or number) else ()
            yield (*subject, f"{'at ' if formula else ''}the {root} of")
            yield from (Equation(side, (("=", _ZERO),)) for side in entry.equations)
            if entry.otherwise:
                otherwise = self._resolve_citations(entry.otherwise)
                yield ("if there is one in the parameter space; otherwise ", *otherwise)
        if not (formula or number) and entry.conditions:
            yield ("for ", *_join_formulas(entry.conditions))
        if entry.span:
            yield ("or any value from ", entry.span[0], " to ", entry.span[1])


def _pair_limits(entries: list[ResultEntry]) -> Iterator[tuple[ResultEntry, ResultEntry | None]]:
    """Yield each entry, and with the lower limit of an interval its upper limit too."""
    found = {(e.kind, e.labels): e for e in entries if e.status in ("closed", "implicit")}
    uppers = {
        (entry.kind.lower_limit, labels): entry
        for (_, labels), entry in found.items()
        if entry.kind.lower_limit
        and (lower := found.get((entry.kind.lower_limit, labels)))
        and _can_merge(lower, entry)
    }
    for entry in entries:
        if (entry.kind.lower_limit, entry.labels) not in uppers:
            yield entry, uppers.get((entry.kind, entry.labels))


def _can_merge(lower: ResultEntry, upper: ResultEntry) -> bool:
    has_one_number = (lower.number is None) != (upper.number is None)
    return not (has_one_number or lower.word or upper.word or lower.span or upper.span)


def _render_interval(lower: ResultEntry, upper: ResultEntry) -> Iterator[PageLine]:
    conditions = tuple(dict.fromkeys((*lower.conditions, *upper.conditions)))
    low, high = (entry.named_formula or entry.formula for entry in (lower, upper))
    numbers = []
    if lower.number is not None and upper.number is not None:
        (low_sign, left), (high_sign, right) = map(_format_number, (lower.number, upper.number))
        sign = "=" if low_sign == high_sign == "=" else "approx"
        numbers = [(sign, merge_endpoints(left, right))]
    has_cases = any(isinstance(formula, tree.Cases) for formula in (low, high))
    if low and high and not (lower.equations or upper.equations or has_cases):
        yield from _render_chain(None, merge_endpoints(low, high), numbers, conditions)
        return
    yield from _render_chain(None, None, numbers, ())
    if lower.equations and (low, lower.equations) == (high, upper.equations):
        yield (*((low, " at ") if low else ()), "the smaller and the larger root of")
        yield Equation(lower.equations[0], (("=", _ZERO),), conditions)
        if lower.equations[1:]:
            yield ("with the estimates that solve",)
            yield from (Equation(equation, (("=", _ZERO),)) for equation in lower.equations[1:])
        return
    if low and high and lower.equations and lower.equations == upper.equations:
        yield (
            merge_endpoints(low, high),
            f" at the {'solution' if lower.equations[1:] else 'root'} of",
        )
        yield from (Equation(equation, (("=", _ZERO),), conditions) for equation in lower.equations)
        return
    for side, formula, entry in (("lower", low, lower), ("upper", high, upper)):
        if entry.equations:
            root = "solution" if entry.equations[1:] else "root"
            yield (f"{side} limit: ", *((formula, " at ") if formula else ()), f"the {root} of")
            yield from (Equation(equation, (("=", _ZERO),)) for equation in entry.equations)
        elif formula:
            yield (f"{side} limit: ", formula)
    if conditions:
        yield ("for ", *_join_formulas(conditions))


def _format_number(number: float) -> tuple[str, tree.Node]:
    """Return the rounded `number`, after "=" if rounding keeps it and else after "approx"."""
    return choose_rounding_relation(number, _DIGITS - 2), tree.make_decimal(number, _DIGITS)


def _render_chain(
    symbol: tree.Node | None,
    formula: tree.Node | None,
    numbers: list[tuple[str, tree.Node]],
    conditions: tuple[tree.Node, ...],
) -> Iterator[PageLine]:
    """Yield symbol = formula ≈ number, without the parts that are missing or repeated."""
    numbers = [link for link in numbers if link[1] != formula]
    if formula and numbers and _is_too_large_inline(formula):
        yield (numbers[0][1], " for these data, from")
        numbers = []
    links = [*([("=", formula)] if formula else []), *numbers]
    if links:
        first = symbol if symbol and symbol != formula else links.pop(0)[1]
        yield Equation(first, tuple(links), conditions)


def _is_estimate(node: tree.Node) -> bool:
    return isinstance(node, tree.FunctionCall) and node.name in ("hat", "tilde")


def _is_too_large_inline(formula: tree.Node) -> bool:
    has_cases = any(isinstance(part, tree.Cases) for part in formula.walk())
    return has_cases or tree.count_leaves(formula) > MAX_INLINE_SIZE


def _join_formulas(nodes: Iterable[tree.Node]) -> Prose:
    return join_phrases([(node,) for node in nodes])
