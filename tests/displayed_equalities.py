"""Comparing the sides of each displayed calculation numerically."""

from itertools import pairwise

import sympy as sp
from sympy.core.relational import Relational

from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.display_nodes import Factors, Hat, Inert, Random, Terms, Tilde
from symstat.engine.solver import DeclinedError, RefutedError
from symstat.engine.step import Chain, Sentence
from symstat.models.grouping import Grouping
from symstat.notation.annotation_nodes import Observed
from symstat.numeric.values import UnevaluableError
from symstat.render.named_values import NameScopes
from symstat.verification.numeric_equality import check_equal

EVALUATED_NODES = {
    Terms: sp.Add, Factors: sp.Mul, Random: sp.Add, Observed: sp.Add, sp.UnevaluatedExpr: sp.Add,
}  # fmt: skip


def convert_to_formula(side, definitions):
    """Return `side` without its names, or None if it has a node with no value, such as E[X]."""
    if not isinstance(side, sp.Expr):
        return None
    for _ in definitions:
        side = side.xreplace(definitions)
    side = side.replace(
        lambda node: (
            type(node) in EVALUATED_NODES and all(isinstance(a, sp.Expr) for a in node.args)
        ),
        lambda node: EVALUATED_NODES[type(node)](*node.args),
    )
    has_value = isinstance(side, sp.Expr) and not side.has(Inert, sp.Float)
    return side if has_value and not side.is_Matrix else None


def list_names(formula):
    """Return the symbols of `formula` other than sample sizes, which a sum may absorb."""
    return {symbol for symbol in formula.free_symbols if not symbol.name.startswith("n")}


def iter_sum_limits(formula):
    return (limit for total in formula.atoms(sp.Sum) for limit in total.limits[0][1:])


def iter_aligned_parts(value, short_form):
    """Yield the corresponding sides of two relations, or components of two tuples or events."""
    if isinstance(value, Relational) and isinstance(short_form, Relational):
        if value.rel_op != short_form.rel_op:
            short_form = short_form.reversed
        assert value.rel_op == short_form.rel_op, f"{short_form} abbreviates {value}"
        yield from zip(value.args, short_form.args, strict=True)
    elif isinstance(value, sp.Tuple) and isinstance(short_form, sp.Tuple):
        yield from zip(value, short_form, strict=True)
    else:
        yield value, short_form


def iter_short_form_pairs(step, definitions):
    """Yield each value of `step` that has a short form, and that form with its names expanded.

    A name that the step defines has that definition. An estimate without one stands for the value
    that it abbreviates, or else for the parameter that is the unknown of its equation.
    """
    estimates = {
        form: value for value, form in step.short_forms.items() if isinstance(form, Hat | Tilde)
    }
    definitions = {**estimates, **definitions}
    for entry in step.short_forms.items():
        for value, form in iter_aligned_parts(*entry):
            for _ in definitions:
                form = form.xreplace(definitions)
            form = form.replace(lambda node: isinstance(node, Hat | Tilde), lambda e: e.args[0])
            yield convert_to_formula(value, {}), convert_to_formula(form, {}), ()


def iter_pairs(step, definitions):
    """Yield each pair of formulas that `step` shows as equal, with the conditions on it.

    The first side of a chain is omitted, because it may be one side of an equation to solve.
    """
    parts = (
        part
        for line in step.lines
        for part in (line.parts if isinstance(line, Sentence) else [line])
    )
    for chain in (part for part in parts if isinstance(part, Chain)):
        run = []
        for sign, side in chain.links:
            run = run if sign == "=" else []
            if (formula := convert_to_formula(side, definitions)) is not None:
                run.append(formula)
                yield from ((*pair, chain.where) for pair in pairwise(run[-2:]))


def select_model(model, formula):
    """Return the model of one group if `formula` sums over that group alone, and else `model`."""
    if model.indexed_parameters and Grouping(model).levels:
        grouping = Grouping(model)
        return grouping.single_model if formula.has(grouping.size_symbol) else model
    return model


def compare_displayed_sides(steps, model):
    """Return the number of pairs that agree, and a description of each pair that differs."""
    scopes, count, failures = NameScopes(), 0, []
    model_symbols = set(model.symbols.values())
    for step in steps:
        definitions = scopes.get_definitions(step)
        pairs = (*iter_short_form_pairs(step, definitions), *iter_pairs(step, definitions))
        for left, right, where in pairs:
            if left is None or right is None or left == right:
                continue
            # Otherwise the pair is an equation to solve, or substitutes a value for a symbol.
            if right == 0 or list_names(left) != list_names(right):
                continue
            # A cumulative sum equals its closed form only on the support.
            if any(limit.free_symbols - model_symbols for limit in iter_sum_limits(left)):
                continue
            try:
                check_equal(
                    left,
                    right,
                    select_model(model, sp.Tuple(left, right)),
                    (*step.conditions, *where),
                )
                count += 1
            except RefutedError:
                failures.append(f"{step.rule}: {left} = {right}")
            except (DeclinedError, UnevaluableError, ComputationAbortedError):
                pass
    return count, failures
