"""The plans of `derive`, `test` and `bayes` for `categorical(p[j])`."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

import sympy as sp

from symstat.algebra.display_nodes import Hat
from symstat.api.commands.test import read_test_size
from symstat.api.indexed.testing_plans import build_upper_tail_topic, reject_test_options
from symstat.api.requests import Request
from symstat.builder.cells import read_cell_formula
from symstat.builder.hypotheses import TestingProblem
from symstat.builder.sympy_input import convert_to_text
from symstat.engine.result import Plan, Question, Topic
from symstat.engine.solver import UnsupportedGoal
from symstat.engine.step import make_sentence
from symstat.errors import InputError
from symstat.models.cells import Cells
from symstat.models.model import Target
from symstat.results import kinds
from symstat.results.names import find_topic
from symstat.theory.indexed.cells import CellBound, CellLikelihood, CellMle, CellPosterior, CellTest

_ADVICE = "list the cells, as in categorical(p1, p2, 1 - p1 - p2)"
_DEFAULT_TOPICS = ("likelihood", "crlb", "mle")


def plan_cells(cells: Cells, request: Request) -> Plan:
    planners = {
        "derive": _iter_derive_topics,
        "test": _iter_test_topics,
        "bayes": _iter_bayes_topics,
    }
    if request.command not in planners:
        raise InputError(f"{request.command} needs a fixed number of cells: {_ADVICE}")
    for name in ("data", "loss", "level", "minimax", "truth", "moments"):
        if (
            request.values.get(name) is not None
            and request[name] is not False
            and not _is_empty(request[name])
        ):
            raise InputError(f"--{name} needs a fixed number of cells: {_ADVICE}")
    topics = tuple(planners[request.command](cells, request))
    goal = topics[0].questions[0].goal
    constants = sp.Tuple(getattr(goal, "null", 1), getattr(goal, "concentration", 1)).free_symbols
    known = (cells.count, *sp.ordered(constants - {cells.count, cells.index}))
    return Plan(replace(cells.model, known=known), topics)


def _is_empty(value: object) -> bool:
    return isinstance(value, tuple) and not value


def _read_targets(cells: Cells, request: Request) -> list[Target]:
    texts = [convert_to_text(text) for text in request["target"]] or [cells.probability.name]
    targets = [Target(text, read_cell_formula(cells, text)) for text in dict.fromkeys(texts)]
    for target in targets:
        if target.value.free_symbols != {cells.probability} or target.value.has(sp.Sum):
            raise InputError(
                f"the target must be a function of {cells.probability} alone", target.text
            )
    return targets


def _iter_derive_topics(cells: Cells, request: Request) -> Iterator[Topic]:
    targets, likelihood, p = _read_targets(cells, request), CellLikelihood(cells), cells.probability
    questions = {
        "likelihood": [
            Question(kinds.LIKELIHOOD, make_sentence("Likelihood"), likelihood, itemgetter(0)),
            Question(
                kinds.LOGLIKELIHOOD, make_sentence("Log-likelihood"), likelihood, itemgetter(1)
            ),
        ],
        "sufficiency": [
            Question(
                kinds.SUFFICIENT,
                make_sentence("Sufficient, over all the cells"),
                likelihood,
                itemgetter(slice(2, 3)),
                True,
            )
        ],
        "crlb": [
            Question(
                kinds.CRLB,
                make_sentence("Cramér–Rao bound for {}", t.value),
                CellBound(cells, t.value),
                arguments=(t,),
            )
            for t in targets
        ],
        "mle": [
            Question(
                kinds.MLE,
                make_sentence("MLE of {}", t.value),
                CellMle(cells, t.value),
                random=True,
                arguments=(t,),
                symbol=t.value.xreplace({p: Hat(p)}),
            )
            for t in targets
        ],
    }
    titles = {"crlb": "Cramér–Rao bound", "mle": "Maximum likelihood"}
    named = [find_topic(name).name for name in request["only"]]
    for name in dict.fromkeys(named or (questions if request["all"] else _DEFAULT_TOPICS)):
        title, goal = (
            make_sentence(titles.get(name, name.capitalize())),
            UnsupportedGoal(f"for this, {_ADVICE}"),
        )
        unsupported = [
            Question(kind, make_sentence(kind.name.replace("_", " ").capitalize()), goal)
            for kind in kinds.TOPICS[name].results
        ]
        yield Topic(name, title, tuple(questions.get(name, unsupported)))


def _iter_test_topics(cells: Cells, request: Request) -> Iterator[Topic]:
    reject_test_options(request)
    text, p = convert_to_text(request["null"]), cells.probability
    sides = (
        [read_cell_formula(cells, side) for side in re.split("==?", text)]
        if not re.search("[<>!]", text)
        else []
    )
    values = [side for side in sides if not side.has(p)]
    if len(sides) != 2 or len(values) != 1 or p not in sides:
        raise InputError(
            f"give each cell a probability, as in '{p} = p0[j]' or '{p} = 1/k'",
            text,
        )
    (null,), j, k = values, cells.index, cells.count
    is_named = null.is_Symbol and null.name.endswith("[j]")
    is_formula = null.free_symbols <= {j, k} and null.is_positive
    if not (is_named or (is_formula and sp.simplify(sp.summation(null, (j, 1, k))) == 1)):
        raise InputError(
            "the probabilities of the null hypothesis must be positive and total 1", text
        )
    if not (size := read_test_size(cells.model, request)).is_number and size.name in (
        *cells.model.symbols,
        "j",
    ):
        raise InputError(f"{size} already has a meaning here, so it cannot be the size")
    problem = TestingProblem(
        cells.model, sp.Eq(p, null, evaluate=False), sp.Ne(p, null, evaluate=False), size
    )
    method = request["method"] or "score"
    yield build_upper_tail_topic(problem, method, CellTest(cells, problem, null, method))


def _iter_bayes_topics(cells: Cells, request: Request) -> Iterator[Topic]:
    text, p = convert_to_text(request["prior"]).strip(), cells.probability
    named = {"conjugate": "a[j]" if p.name != "a[j]" else "b[j]", "flat": "1", "jeffreys": "1/2"}
    match = re.fullmatch(r"(.+?)~\s*(?i:dirichlet|dir)\s*\((.+)\)", text)
    if text.lower() not in named and not (match and read_cell_formula(cells, match[1]) == p):
        raise InputError(f"the prior of the cells is written '{p} ~ dirichlet(a[j])'", text)
    concentration = read_cell_formula(cells, match[2] if match else named[text.lower()])
    if concentration.has(p) or not concentration.is_positive:
        raise InputError(
            "the argument of dirichlet must be a positive constant for each cell", text
        )
    (target, *others), goal = _read_targets(cells, request), CellPosterior(cells, concentration)
    if others or target.value != p:
        raise InputError(f"a target other than {p} needs a fixed number of cells: {_ADVICE}")
    questions = (
        Question(kinds.POSTERIOR, make_sentence("Posterior"), goal, itemgetter(0)),
        Question(
            kinds.POSTERIOR_MEAN,
            make_sentence("Posterior mean of {}", p),
            goal,
            itemgetter(1),
            arguments=(target,),
        ),
        Question(
            kinds.POSTERIOR_VARIANCE,
            make_sentence("Posterior variance of {}", p),
            goal,
            itemgetter(2),
            arguments=(target,),
        ),
        Question(kinds.BAYES_ESTIMATOR, None, goal, itemgetter(1), arguments=(target,)),
        Question(kinds.MARGINAL, make_sentence("Marginal mass of the sample"), goal, itemgetter(3)),
    )
    yield Topic("posterior", make_sentence("Prior and posterior"), questions)
