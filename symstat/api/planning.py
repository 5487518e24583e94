"""Building the plan of a request, and deriving its results."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from types import ModuleType
from typing import Any

import sympy as sp

from symstat.algebra.deadline import DeadlineExceededError
from symstat.api.requests import Request
from symstat.api.selection import list_selected_names, select_questions
from symstat.builder.build import read_formula_in
from symstat.builder.indexed_names import may_have_indices
from symstat.builder.sources import find_matrix_declaration
from symstat.builder.targets import read_target
from symstat.engine.answer import catch_failure, derive_results
from symstat.engine.result import Plan, Result
from symstat.engine.solver import DeclinedError, RefutedError, Solver
from symstat.engine.step import make_sentence
from symstat.errors import InputError
from symstat.io.read_options import ReadOptions
from symstat.models.model import StatisticalModel, Target
from symstat.verification.final_result import check_final_result

_MAX_FIXED_SAMPLE_SIZE = 100


def build_plan(request: Request) -> Plan:
    """Return the plan of `request`, or raise `InputError`. Import only its command's module."""
    command = importlib.import_module(f"symstat.api.commands.{request.command}")
    if isinstance(request.declaration.model, str) and may_have_indices(request.declaration):
        # Like a command's module, this one imports the helpers below.
        indexed = importlib.import_module("symstat.api.indexed.routing")
        request = indexed.move_starts_to_conditions(request)
        if (indexed_plan := indexed.build_indexed_plan(request)) is not None:
            return _select_requested(indexed_plan, request)
    if request.command in ("derive", "test", "interval") and _has_many_covariates(request):
        from symstat.api.named_covariates import restate_with_vectors

        request = restate_with_vectors(request)
    if request.command == "verify" and find_matrix_declaration(request.declaration):
        raise InputError(f"{request.command} does not support a model with vectors")
    plan: Plan = command.plan(request)
    if plan.model.censored:
        from symstat.theory.censoring.routing import route_plan

        plan = route_plan(plan)
    elif not plan.model.has_matrices and any(
        s.size.is_Integer and s.size > _MAX_FIXED_SAMPLE_SIZE for s in plan.model.index_sets
    ):
        plan = _plan_for_symbolic_size(command, request, plan)
    if plan.model.has_tuples:
        from symstat.theory.joint import routing

        plan = routing.route_plan(plan)
    return _select_requested(plan, request)


def _select_requested(plan: Plan, request: Request) -> Plan:
    names = list_selected_names(request)
    # The topics of `derive` have the names of their main results, and select all of them.
    return select_questions(plan, names, request.command != "derive") if names else plan


def _has_many_covariates(request: Request) -> bool:
    listed = request.declaration.covariates
    names = [listed] if isinstance(listed, str) else listed
    return sum(str(name).count(",") + 1 for name in names) > 2


def _plan_for_symbolic_size(command: ModuleType, request: Request, fixed: Plan) -> Plan:
    """Return `fixed`, planned for any n if the command's `allows_symbolic_size` permits that."""
    from symstat.theory.transforms.sample_size import generalize_plan

    general = replace(request, declaration=replace(request.declaration, n=None))
    allows_symbolic_size = getattr(command, "allows_symbolic_size", None)
    # An input error here means that the model has its own use for the name n.
    with suppress(InputError):
        if allows_symbolic_size and allows_symbolic_size(general, fixed.model):
            return generalize_plan(fixed, command.plan(general))
    return fixed


def iter_results(plan: Plan, solver: Solver) -> Iterator[Result]:
    """Yield each result derived before the deadline, postprocessed and verified."""
    results = postprocess_results(derive_results(plan, solver), plan)
    with suppress(DeadlineExceededError):
        yield from (verify_final_result(result, plan) for result in results)


def postprocess_results(results: Iterator[Result], plan: Plan) -> Iterator[Result]:
    """Add each result's number on the data, and write it in the symbols that the user chose."""
    if plan.data and plan.model.has_matrices:
        from symstat.fitting.matrix.numbers import add_matrix_number

        results = (add_matrix_number(result, plan) for result in results)
    elif plan.data:
        from symstat.fitting.result_numbers import add_number

        results = (add_number(result, plan) for result in results)
    return map(plan.transform.restore_result, results) if plan.transform else results


def verify_final_result(result: Result, plan: Plan) -> Result:
    """Return `result` if what it prints passes the final check, and otherwise an unsolved one."""

    def check_result() -> Result:
        if result.status != "unsolved":
            check_final_result(result, plan.model)
        # The number of a matrix model is checked where it is computed.
        is_checked = result.number is None or plan.model.has_matrices
        return result if is_checked else _verify_number(result, plan)

    return catch_failure(result.question, check_result)


def _verify_number(result: Result, plan: Plan) -> Result:
    """Return `result`, without its number if no check can decide that. A wrong one refutes it."""
    from symstat.fitting.number_checks import check_number

    try:
        check_number(result, plan)
    except RefutedError:
        raise
    except DeclinedError as declined:
        reason = make_sentence("no number is given for these data: {}", declined.reason)
        return replace(result, number=None, reason=reason)
    return result


def read_targets(model: StatisticalModel, texts: Iterable[Any]) -> tuple[Target, ...]:
    """Parse `texts` as targets. If there are none, return one target for each parameter."""
    targets = tuple(read_target(model, text) for text in dict.fromkeys(texts))
    targets = targets or tuple(Target(parameter.name, parameter) for parameter in model.parameters)
    if len(targets) == 1:
        return targets
    return tuple(replace(target, number=k) for k, target in enumerate(targets, 1))


def load_request_data(model: StatisticalModel, request: Request) -> dict[Any, Any]:
    """Return the data of `request` by variable, or an empty dict if it has none."""
    if request["data"] is None:
        return {}
    if model.has_matrices:
        from symstat.io.matrix_data import load_matrix_data

        return load_matrix_data(model, request["data"], ReadOptions.from_values(request.values))
    from symstat.io.load import load_data

    return load_data(model, request["data"], ReadOptions.from_values(request.values))


def split_terms(value: Any) -> Sequence[Any]:
    """Split the string `value` at the commas outside brackets. Return a list unchanged."""
    if not isinstance(value, str):
        return value or ()
    terms, depth = [""], 0
    for character in value:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            terms.append("")
        else:
            terms[-1] += character
    return terms


def split_statistic(statistic: Any) -> Sequence[Any]:
    """Return the components of a `statistic` such as (min(x), max(x)); brackets are optional."""
    if not isinstance(statistic, str):
        return statistic if isinstance(statistic, list | tuple) else [statistic]
    text = statistic.strip()
    inside = split_terms(text[1:-1]) if text[:1] + text[-1:] in ("()", "[]") else ()
    return inside if len(inside) > 1 and len(split_terms(text)) == 1 else split_terms(text)


def read_level(model: StatisticalModel, source: Any, allows_symbol: bool = False) -> sp.Expr:
    """Parse `source` as a level: a number or, if `allows_symbol`, a formula such as 1 - alpha."""
    level = read_formula_in(model, "0.95" if source is None else source)
    if level.is_number and level.is_real and 0 < level < 1:
        return level
    if allows_symbol and _find_level_symbol(level) is not None:
        return level
    alternative = ", or linear in one new symbol, such as '1 - alpha'" if allows_symbol else ""
    is_symbolic = not allows_symbol and _find_level_symbol(level) is not None
    limitation = "; this method computes with the level, so it cannot be symbolic" * is_symbolic
    raise InputError(
        f"the level must be a number between 0 and 1, such as 0.95{alternative}{limitation}"
    )


def _find_level_symbol(level: sp.Expr) -> sp.Symbol | None:
    """Return the symbol of `level`, if it is a + b·symbol with rational a and b."""
    constant, term = level.as_coeff_Add()
    coefficient, symbol = term.as_coeff_Mul()
    return symbol if symbol.is_Symbol and constant.is_Rational and coefficient.is_Rational else None


def build_model_with_level(
    request: Request,
    build: Callable[[Request, Sequence[str]], StatisticalModel],
    min_level: sp.Expr = sp.S.Zero,
) -> StatisticalModel:
    """Return the model that `build` makes from a request and the names of further constants.

    The symbol of a symbolic level is such a constant, with the range in which the level is between
    `min_level` and 1.
    """
    model = build(request, [])
    level = read_formula_in(model, "0.95" if request["level"] is None else request["level"])
    if (symbol := _find_level_symbol(level)) is None:
        return model
    if symbol.name in model.symbols:
        raise InputError(f"{symbol} already has a meaning here: use a new symbol in the level")
    intercept, coefficient = level.subs(symbol, 0), level.diff(symbol)
    low, high = sorted((bound - intercept) / coefficient for bound in (min_level, 1))
    where = (*request.declaration.where, f"{low} < {symbol.name} < {high}")
    return build(
        replace(request, declaration=replace(request.declaration, where=where)), [symbol.name]
    )
