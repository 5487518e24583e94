"""Running a worked problem from tests/cases/ and grading its JSON output.

Formulas are parsed with symstat's own parser and compared by value, so each case also shows that
the output is valid input.
"""

import json
import shlex
import tomllib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import mpmath as mp
import numpy as np
import sympy as sp

from symstat.algebra.sample import Sorted
from symstat.api.class_grading import RowAnswer, grade_class, is_class_request
from symstat.api.execution import execute_request
from symstat.api.planning import build_plan
from symstat.api.requests import COMMANDS
from symstat.cli.requests import build_click_command, parse_request
from symstat.engine.answer import INTERNAL_ERROR
from symstat.engine.solver import Solver
from symstat.notation.parser.parser import read_condition, read_formula
from symstat.notation.parser.scope import Scope
from symstat.numeric.evaluation.evaluate import evaluate_precisely
from symstat.render.formats import write_page

CASES = Path(__file__).parent / "cases"


def load_cases():
    return [
        case | {"id": f"{path.stem}:{case['id']}"}
        for path in sorted(CASES.glob("*.toml"))
        for case in tomllib.loads(path.read_text("utf-8"))["case"]
    ]


def parse_command_line(command_line):
    name, *words = (word.replace("{here}", str(CASES)) for word in shlex.split(command_line))
    # No result may depend on how busy the machine is.
    context = build_click_command(COMMANDS[name]).make_context(name, [*words, "--timeout", "120"])
    return parse_request(COMMANDS[name], context.params)


def derive_page(command_line, solver=None):
    request, solver = parse_command_line(command_line), solver or Solver()

    def run_request(single_request):
        return list(execute_request(single_request, solver, False, {}))

    is_class = is_class_request(request)
    *_, last = grade_class(request, run_request) if is_class else run_request(request)
    return last.page


def derive_json_results(command_line, solver=None):
    return read_json_results(derive_page(command_line, solver))


def read_json_results(page):
    results = json.loads(write_page(page, "json"))["results"]
    return {name.replace(" ", ""): result for name, result in results.items()}


class CaseGrader:
    def __init__(self, case):
        request = parse_command_line(case["run"])
        if is_class_request(request):
            request = replace(request, values={**request.values, "answer": RowAnswer()})
        self.model = build_plan(request).model
        self.scope = Scope(self.model.symbols, tuple(s.observations for s in self.model.factors))
        at = case.get("at", {})
        self.points = at if isinstance(at, list) else [at]
        self.is_implicit_allowed = case.get("implicit_allowed", False)
        self.tolerance = case.get("tolerance", 1e-8)

    def parse_formula(self, formula):
        return read_formula(str(formula), self.scope)

    def evaluate_formula(self, formula, point):
        expr = formula if isinstance(formula, sp.Basic) else self.parse_formula(formula)
        exact = {
            k: np.vectorize(_convert_to_fraction, otypes=[object])(v).tolist()
            for k, v in point.items()
        }
        values, data = {}, {}
        for sample in self.model.factors:
            for variable in sample.observations.variables:
                column = exact.get(variable.name)
                if isinstance(column, list):
                    data[variable] = column
                    values |= {size: len(column) for size in sample.size.free_symbols}
        for symbol in expr.free_symbols - set(data):
            if symbol.name in exact:
                values[symbol] = exact[symbol.name]
        return evaluate_precisely(expr, values, data or None, digits=40)

    def are_conditions_met(self, conditions, point):
        read = [read_condition(condition, self.scope) for condition in conditions]
        fixed = [
            c
            for c in read
            if {s.name for s in c.free_symbols} <= {*point, *self._list_size_names(point)}
        ]
        indicators = (sp.Piecewise((1, c), (0, True), evaluate=False) for c in fixed)
        return all(self.evaluate_formula(indicator, point) == 1 for indicator in indicators)

    def _list_size_names(self, point):
        given = [s for s in self.model.factors if isinstance(point.get(s.variable.name), list)]
        return [str(sample.size) for sample in given]

    def is_close(self, actual, expected):
        return actual == expected or abs(actual - expected) <= max(
            self.tolerance * abs(expected), 1e-20
        )

    def assert_equal(self, actual, expected):
        for point in self.points:
            assert self.is_close(
                self.evaluate_formula(actual, point), self.evaluate_formula(expected, point)
            ), (actual, expected)

    def assert_result(self, name, result, expected):
        status, value = result["status"], result.get("value")
        if expected == "none":
            assert status == "none", result
        elif isinstance(expected, dict) and "not" in expected:
            assert status != expected["not"], result
            assert INTERNAL_ERROR not in result.get("reason", ""), result
        elif isinstance(expected, dict) and "not_word" in expected:
            assert status != "unsolved" and value != expected["not_word"], result
        else:
            may_be_implicit = self.is_implicit_allowed or (
                isinstance(expected, dict) and "solves" in expected
            )
            assert status == "closed" or (status == "implicit" and may_be_implicit), result
            assert result["verified"]
            assert self.are_conditions_met(result["conditions"], self.points[0]), result[
                "conditions"
            ]
            self._assert_value(name, result, value, expected)

    def _assert_value(self, name, result, value, expected):
        first = self.points[0]
        match expected:
            case bool() | {"word": _}:
                assert value == (expected if isinstance(expected, bool) else expected["word"])
            case {"formula": formula, "fails_at": change}:
                self.assert_equal(value, formula)
                assert not self.are_conditions_met(result["conditions"], first | change)
            case {"range": endpoints}:
                for actual, endpoint in zip(result["range"], endpoints, strict=True):
                    self.assert_equal(actual, endpoint)
            case {"proportional": formula}:
                ratios = [
                    self.evaluate_formula(f"({value})/({formula})", point) for point in self.points
                ]
                assert all(self.is_close(ratio, ratios[0]) for ratio in ratios)
            case {"solves": equations, "for": unknowns}:
                self._assert_root(name, result, equations, unknowns)
            case list():
                assert len(value) == len(expected), value
                self._assert_same_span(name, value, expected)
            case int() | float() if "number" in result:
                assert self.is_close(result["number"], expected), result
            case _:
                self.assert_equal(value, expected)

    def _assert_root(self, name, result, equations, unknowns):
        point, expected = self.points[0], [self.parse_formula(equation) for equation in equations]

        def build_point(values):
            return point | dict(zip(unknowns, values, strict=True))

        with mp.workdps(30):
            start = [point[unknown] for unknown in unknowns]
            solution = mp.findroot(
                lambda *z: [self.evaluate_formula(e, build_point(z)) for e in expected],
                start,
                maxsteps=99,
            )
        root = build_point(solution)
        if result.get("value"):
            target = name.partition("[")[2][:-1] or unknowns[0]
            assert self.is_close(
                self.evaluate_formula(result["value"], root), self.evaluate_formula(target, root)
            )
        if result["status"] == "implicit":
            away = build_point(value * (1.01 + k / 100) for k, value in enumerate(solution))
            sizes = [
                max(abs(self.evaluate_formula(e, p)) for e in result["equations"])
                for p in (root, away)
            ]
            assert sizes[0] < 1e-9 < sizes[1]

    def _assert_same_span(self, name, actual, expected):
        """Assert that two lists of formulas change in the same directions as their arguments
        vary.
        """
        lists, point = (
            [[self.parse_formula(f) for f in formulas] for formulas in (actual, expected)],
            self.points[0],
        )
        if any(isinstance(part, Sorted) for parts in lists for part in parts):
            assert set(lists[0]) == set(lists[1])
            return
        rng = np.random.default_rng(0)
        perturbed_names = [theta.name for theta in self.model.parameters]
        if name != "natural_parameter":
            perturbed_names = [sample.variable.name for sample in self.model.factors]
        if name == "natural_statistic":
            point = point | {k: np.ravel(point[k])[0].item() for k in perturbed_names}
        # A sufficient statistic is unique up to any one-to-one map, the others up to a linear one.
        step_size = 1e-7 if name == "sufficient" else 0.1
        changes = []
        for _ in range(8):
            shrunk = {
                k: point[k] * (1 - step_size * rng.random(np.shape(point[k])))
                for k in perturbed_names
            }
            moved = point | {k: np.asarray(v).tolist() for k, v in shrunk.items()}
            differences = (
                self.evaluate_formula(f, moved) - self.evaluate_formula(f, point)
                for fs in lists
                for f in fs
            )
            changes.append([float(change) / step_size for change in differences])
        halves = np.hsplit(np.array(changes), 2)
        ranks = [
            np.linalg.matrix_rank(m, rtol=1e-5 if name == "sufficient" else 1e-9)
            for m in (*halves, changes)
        ]
        assert len(set(ranks)) == 1, actual


def _convert_to_fraction(number):
    return Fraction(repr(number)) if isinstance(number, float) else number
