"""Fitting a displayed calculation to a width: on one line, or aligned at its relations."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeGuard

from symstat.notation.layout import layout_nodes, line_breaking, tree
from symstat.notation.layout.display import FormulaPrinter
from symstat.notation.layout.line_breaking import Fragments
from symstat.render.page import Equation

# The width reserved for a line's leading relation and trailing punctuation.
_SIGN_WIDTH = 1.8
_OTHERWISE, _PROVIDED = tree.Text("otherwise"), tree.Text("in each case")


class AlignedLine(NamedTuple):
    """A line of a display. One that `continues` the line above is indented."""

    left: Fragments
    right: Fragments
    continues: bool = False


def fit_equation(equation: Equation, display: FormulaPrinter, indent: float) -> list[AlignedLine]:
    """Return the lines of `equation` within the limit of `display`. Continuations get `indent`."""
    limit, unlimited = display.max_width, replace(display, max_width=math.inf)
    single_line = line_breaking.join_fragments(
        [
            unlimited.render_node(equation.first),
            *_render_sides(equation, unlimited),
            _render_suffix(equation, unlimited),
        ],
        [],
    )
    if line_breaking.measure_width(single_line) <= limit * (1 if len(equation.links) < 3 else 0.8):
        return [AlignedLine([], single_line)]
    if parts := _split_wide_equation(equation, display, indent):
        stops = [*"," * (len(parts) - 1), equation.stop]
        rows = (
            fit_equation(replace(p, stop=s), display, indent)
            for p, s in zip(parts, stops, strict=True)
        )
        return [
            AlignedLine([], [*left, *right], more)
            for part_lines in rows
            for left, right, more in part_lines
        ]
    first = display.reduce_width(indent + _SIGN_WIDTH).render_node(equation.first)
    ending = _render_suffix(equation, display)
    sides = _render_sides(equation, display.reduce_width(indent + _SIGN_WIDTH))
    fits_beside = all(
        line_breaking.measure_width(first) + line_breaking.measure_width(side) <= limit
        for side in sides
    )
    fits_beside &= (
        line_breaking.measure_width(first) + indent + line_breaking.measure_width(ending) <= limit
    )
    beside = bool(sides) and (line_breaking.measure_width(first) <= limit / 4 or fits_beside)
    if not beside and len(sides) == 1 and line_breaking.measure_width(sides[0]) < limit / 6:
        # A short right side such as "= 0" stays on the same line.
        close = line_breaking.increase_break_depth(line_breaking.increase_break_depth(sides[0]))
        return list(_break_lines([], first + close + ending, limit, indent))
    if not beside:
        lines = list(_break_lines([], first + ([] if sides else ending), limit, indent))
    else:
        lines, limit = [], limit - line_breaking.measure_width(first)
        if not fits_beside:
            sides = _render_sides(
                equation, replace(display, max_width=limit - indent - _SIGN_WIDTH)
            )
    for index, side in enumerate(sides):
        left = first if beside and not index else []
        lines += _break_lines(
            left, side + (ending if index == len(sides) - 1 else []), limit, indent
        )
    return lines


def align_equations(
    equations: Sequence[Equation], display: FormulaPrinter, indent: float
) -> list[list[list[AlignedLine]]]:
    """Return groups of consecutive `equations` that fit when aligned at their first relations.

    A group is a list with the lines of each of its equations.
    """
    groups: list[list[list[AlignedLine]]] = []
    for equation in equations:
        lines = fit_equation(equation, display, indent)
        if len(lines) == 1 and not lines[0].left and equation.links and len(equations) > 1:
            unlimited = replace(display, max_width=math.inf)
            right = [*_render_sides(equation, unlimited), _render_suffix(equation, unlimited)]
            left = unlimited.render_node(equation.first)
            lines = [AlignedLine(left, line_breaking.join_fragments(right, []))]
        rows = [row for member in (*(groups[-1] if groups else ()), lines) for row in member]
        width = max(line_breaking.measure_width(row.left) for row in rows) + max(
            line_breaking.measure_width(row.right) + indent * row.continues for row in rows
        )
        if groups and groups[-1][0][0].left and lines[0].left and width <= display.max_width:
            groups[-1].append(lines)
        else:
            groups.append([lines])
    return groups


def _split_wide_equation(
    equation: Equation, display: FormulaPrinter, indent: float
) -> list[Equation]:
    """Split `equation` into equivalent ones, if a matrix or cases make it too wide."""
    equation, entries = _extract_wide_matrices(equation, display.reduce_width(2 * indent))
    return [equation, *entries] if entries else _split_wide_cases(equation, display, indent)


def _split_wide_cases(equation: Equation, display: FormulaPrinter, indent: float) -> list[Equation]:
    sign, last = equation.links[-1] if equation.links else ("", equation.first)
    *factors, cases = tree.list_factors(last)
    if not isinstance(cases, tree.Cases):
        return []
    unlimited = replace(display, max_width=math.inf)
    left = (
        line_breaking.measure_width(unlimited.render_node(equation.first)) if equation.links else 0
    )
    available_width = (
        display.max_width - indent - _SIGN_WIDTH - (left if left <= display.max_width / 4 else 0)
    )
    if line_breaking.measure_width(unlimited.render_node(last)) <= available_width:
        return []
    parts = [Equation(equation.first, equation.links[:-1])] if equation.links[1:] else []
    for value, condition in cases.branches:
        product = _multiply_nodes(factors, value)
        case = Equation(equation.first, ((sign, product),)) if sign else Equation(product)
        parts.append(replace(case, where=(condition or _OTHERWISE,)))
    return parts + [Equation(_PROVIDED, where=equation.where)] * bool(equation.where)


def _multiply_nodes(factors: list[tree.Node], value: tree.Node) -> tree.Node:
    negative, size = tree.split_sign(value)
    if isinstance(size, tree.Fraction):
        product: tree.Node = tree.Fraction(
            tree.make_product(*factors, size.numerator), size.denominator
        )
    else:
        product = size if size == tree.Number("0") else tree.make_product(*factors, size)
    return tree.negate_node(product) if negative else product


def _render_sides(equation: Equation, display: FormulaPrinter) -> list[Fragments]:
    level = (
        layout_nodes.RELATION
        if any(s in ("=>", "<=>") for s, _ in equation.links)
        else layout_nodes.SUM
    )
    return [
        display.render_sign(sign) + display.render_operand(side, level)
        for sign, side in equation.links
    ]


def _render_suffix(equation: Equation, display: FormulaPrinter) -> Fragments:
    inline = replace(display, inline=True)
    conditions = (display.apply_text_style(inline.render_node(c)) for c in equation.where)
    where = [line_breaking.remove_breaks(run, display.max_width / 2) for run in conditions]
    word = [] if equation.where == (_OTHERWISE,) else display.render_text("for ")
    prefix_text = display.render_sign("apart") + word if where else []
    last = equation.links[-1][1] if equation.links else equation.first
    # Punctuation after cases would be printed at mid-height.
    stop = "" if isinstance(last, tree.Cases) and not where else equation.stop
    return (
        prefix_text
        + line_breaking.join_fragments(where, display.render_sign(","))
        + display.render_punctuation(stop)
    )


def _break_lines(
    left: Fragments, right: Fragments, limit: float, indent: float
) -> Iterator[AlignedLine]:
    for index, line in enumerate(line_breaking.break_into_lines(right, limit, indent)):
        yield AlignedLine([] if index else left, line, continues=bool(index))


def _extract_wide_matrices(
    equation: Equation, display: FormulaPrinter
) -> tuple[Equation, list[Equation]]:
    """Replace each matrix that is too wide by named entries, and return their definitions too."""
    sides = (equation.first, *(side for _, side in equation.links))
    nodes = [node for side in sides for node in side.walk()]
    if not any(isinstance(node, tree.Matrix) for node in nodes):
        return equation, []
    available_width = display.max_width - (
        line_breaking.measure_width(display.render_node(equation.first)) if equation.links else 0
    )
    available_width = max(available_width, 0.7 * display.max_width)
    wide = [
        n
        for n in nodes
        if _has_long_entries(n)
        and line_breaking.measure_width(display.render_node(n)) > available_width
    ]
    used_names = {node.name for node in nodes if isinstance(node, tree.Name)}
    letters = (letter for letter in "acdghqrw" if letter not in used_names)
    entries: list[Equation] = []
    for matrix, letter in zip(dict.fromkeys(wide), letters, strict=False):
        named, definitions = _name_matrix_entries(matrix, letter)
        entries += definitions
        links = tuple(
            (sign, tree.replace_node(side, matrix, named)) for sign, side in equation.links
        )
        equation = replace(
            equation, first=tree.replace_node(equation.first, matrix, named), links=links
        )
    return equation, entries


def _has_long_entries(node: tree.Node) -> TypeGuard[tree.Matrix]:
    entries = (entry for row in node.rows for entry in row) if isinstance(node, tree.Matrix) else ()
    return not all(isinstance(entry, tree.Name) or _is_digit(entry) for entry in entries)


def _is_digit(entry: tree.Node) -> bool:
    return isinstance(entry, tree.Number) and len(entry.digits) == 1


def _name_matrix_entries(matrix: tree.Matrix, letter: str) -> tuple[tree.Matrix, list[Equation]]:
    """Return `matrix` with named entries, and their definitions. Equal entries share a name."""
    names: dict[tree.Node, tree.Node] = {}

    def name_entry(entry: tree.Node, j: int, k: int) -> tree.Node:
        if _is_digit(entry):
            return entry
        return names.setdefault(entry, tree.Name(f"{letter}_{j}{k}"))

    rows = tuple(
        tuple(name_entry(entry, j, k) for k, entry in enumerate(row, 1))
        for j, row in enumerate(matrix.rows, 1)
    )
    return tree.Matrix(rows), [Equation(n, (("=", entry),)) for entry, n in names.items()]
