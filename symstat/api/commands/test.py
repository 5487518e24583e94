"""The plan of `test`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import sympy as sp

from symstat.api.planning import load_request_data
from symstat.api.requests import Request
from symstat.builder.build import (
    build_model,
    read_condition_in,
    read_formula_in,
    require_parameters,
)
from symstat.builder.hypotheses import (
    ParameterSubstitution,
    TestingProblem,
    read_testing_problem,
    solve_constraints,
)
from symstat.builder.sympy_input import convert_to_text
from symstat.engine.result import Plan, Topic
from symstat.errors import InputError
from symstat.models.model import StatisticalModel
from symstat.numeric.weights import count_observations
from symstat.theory.hypothesis_tests.topic import build_test_topic

_DEFAULT_SIZE = sp.Rational(1, 20)
# Above this sample size, a large-sample test is derived for any n, which is cheaper to check.
_MAX_FIXED_SIZE = 5000


def plan(request: Request) -> Plan:
    model = _build_test_model(request)
    data = load_request_data(model, request)
    is_exact = request["method"] is None or request["reject"] is not None
    if data and is_exact:
        from symstat.io.load import require_integer_weights

        require_integer_weights(data, "lr, wald or score")
    size = count_observations(data, model.iid.variable) if data and model.iid else None
    is_countable = isinstance(size, int) and (is_exact or size <= _MAX_FIXED_SIZE)
    if is_countable and model.factors[0].family.discrete and request["power"] is None:
        # Critical values of a discrete statistic are found by counting, which needs the size.
        model = _build_test_model(
            replace(request, declaration=replace(request.declaration, n=size))
        )
        data = load_request_data(model, request)
    problem = read_testing_problem(
        model, request["null"], request["alternative"], read_test_size(model, request)
    )
    if model.has_matrices and any(request[name] is not None for name in ("reject", "power", "at")):
        raise InputError("--reject, --power and --at do not support a model with vectors")
    if request["reject"] is not None:
        return Plan(model, (_plan_region_topic(problem, request),), data)
    topics = [build_test_topic(problem, request["method"])]
    if request["power"] is not None or request["at"] is not None:
        topics.append(_plan_sample_size_topic(problem, request))
    return Plan(model, tuple(topics), data)


def _build_test_model(request: Request) -> StatisticalModel:
    """Build the model, with new names in the hypotheses as constants. A symbolic size or power is
    constrained to (0, 1).
    """
    expressions = [request[name] for name in ("null", "alternative", "reject", "at")]
    model = build_model(request.declaration, expressions)
    require_parameters(model)
    probabilities = [
        read_formula_in(model, request[name])
        for name in ("size", "power")
        if request[name] is not None
    ]
    names = [probability.name for probability in probabilities if probability.is_Symbol]
    for name in names:
        if model.has_parameter(model.symbols.get(name, sp.S.One)):
            raise InputError(
                f"{name} is a parameter of the model, so it cannot be the size or the power"
            )
    if not names:
        return model
    where = (*request.declaration.where, *(f"0 < {name} < 1" for name in names))
    return build_model(replace(request.declaration, where=where), [*expressions, *names])


def _read_probability(
    model: StatisticalModel, source: Any, option_name: str, example: str
) -> sp.Expr:
    probability = read_formula_in(model, source)
    if not (
        probability.is_Symbol
        or (probability.is_number and probability.is_real and 0 < probability < 1)
    ):
        raise InputError(
            f"the {option_name} must be a symbol or a number between 0 and 1, such as {example}",
            convert_to_text(source),
        )
    return probability


def read_test_size(model: StatisticalModel, request: Request) -> sp.Expr:
    return (
        _DEFAULT_SIZE
        if request["size"] is None
        else _read_probability(model, request["size"], "size", "0.05")
    )


def _plan_region_topic(problem: TestingProblem, request: Request) -> Topic:
    from symstat.theory.hypothesis_tests.region import build_region_topic, read_region

    if any(request[name] is not None for name in ("method", "power", "at")):
        raise InputError(
            "--reject gives the test, so it goes with none of --method, --power and --at"
        )
    region = read_region(
        problem.model,
        read_condition_in(problem.model, request["reject"]),
        convert_to_text(request["reject"]),
    )
    return build_region_topic(problem, region)


def _plan_sample_size_topic(problem: TestingProblem, request: Request) -> Topic:
    from symstat.theory.hypothesis_tests.sample_size import build_sample_size_topic

    model = problem.model
    if request["power"] is None:
        raise InputError("--at requires --power, as in --power 0.9")
    if request["method"] is not None:
        raise InputError("a sample size needs an exact power function: leave out --method")
    if any(sample.size.is_number for sample in model.factors):
        raise InputError("--power finds the sample size, so leave out --n")
    requested_power = _read_probability(model, request["power"], "power", "0.9")
    if requested_power.is_number and problem.size.is_number and requested_power <= problem.size:
        raise InputError("--power must be larger than the size of the test")
    where = (
        problem.alternative if request["at"] is None else read_condition_in(model, request["at"])
    )
    return build_sample_size_topic(
        problem, requested_power, tuple(_solve_parameter_values(where, problem).items())
    )


def _solve_parameter_values(where: sp.Basic, problem: TestingProblem) -> ParameterSubstitution:
    model, parts = problem.model, list(sp.ordered(sp.And.make_args(where)))
    differences = [part.lhs - part.rhs for part in parts if isinstance(part, sp.Eq)]
    solutions = solve_constraints(differences, (*model.parameters, *model.known), model.assumptions)
    if len(differences) < len(parts) or not solutions or len(solutions) > 1:
        example = f"--at '{model.parameters[0].name} = 1'"
        raise InputError(f"--at must give one parameter value within the range, as in {example}")
    if model.assumptions.decide(problem.alternative.subs(solutions[0], simultaneous=True)) is False:
        raise InputError("--at must give a value that lies in the alternative")
    return solutions[0]


def allows_symbolic_size(request: Request, model: StatisticalModel) -> bool:
    """Exclude discrete models, whose critical values need n, and a user's rejection region."""
    return all(s.family.continuous for s in model.factors) and request["reject"] is None
