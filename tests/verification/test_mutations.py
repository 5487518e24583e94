"""End to end: no result stays verified once its printed value has been mutated."""

from dataclasses import replace
from functools import cache

import pytest
import sympy as sp
from grading import derive_json_results, parse_command_line
from sympy.logic.boolalg import Boolean

from symstat.algebra.deadline import DeadlineExceededError
from symstat.algebra.functions import Law
from symstat.algebra.sample import Sorted
from symstat.api import planning
from symstat.engine.result import Implicit, Nonexistent, NotUnique
from symstat.engine.solver import Solver
from symstat.engine.step import make_sentence
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.theory.hypothesis_tests import nuisance
from symstat.theory.intervals import approximate

COMMANDS = [
    "derive poisson --all --target 'exp(-lambda)' --target lambda --data 2,0,3,1",
    "derive exponential --only umvue,misspecification --truth 'gamma(a, b)'",
    "derive gamma --only mle --data 2.3,0.9,4.1,1.5",
    "derive 'uniform(theta, theta + 1)' --only mle,sufficiency,crlb",
    "derive exponential --n 1000 --only mle,umvue",
    "derive 'censored(exponential(theta), d == 0)' --only mle,sufficiency",
    "derive 'censored(weibull(k, s), d == 0)' --only mle --data 'x=8,9,12,13,14; d=1,0,1,0,1'",
    "derive 'censored(exponential(mean=theta), failures = r)' --only umvue",
    "derive 'x ~ poisson(a); y | x ~ binomial(x, p)' --only moments",
    "derive 'z ~ bernoulli(p); x | z ~ poisson(z*a)' --latent z --only em",
    "estimator exponential 'mean(x)' --target '1/lambda' --independent-of 'x[1]/sum(x)'",
    "estimator 'uniform(0, theta)' 'max(x)' --target theta",
    "compare 'normal(0, sigma2)' 'c*sum(x^2)' 'mean(x^2)' --target sigma2",
    "compare bernoulli 'mean(x)' '1/2'",
    "check exponential mle '1/mean(x)'",
    "test bernoulli --null 'p <= 1/2' --data 1,1,0,1,1,1,1,0",
    "test poisson --null 'lambda = 2' --method lr --data 2,0,3,1",
    "test 'normal(mu, 1)' --null 'mu <= 0' --reject 'mean(x) > 1'",
    "test 'normal(mu, 1)' --null 'mu <= 0' --power 0.9 --at 'mu = 1'",
    "interval normal --target mu --data 1.2,0.4,2.2,1.9",
    "interval poisson --method likelihood --data 2,0,3,1",
    "interval multivariate_normal --target mu",
    "bayes bernoulli --prior 'p ~ beta(a, b)' --minimax",
    "bayes poisson --prior 'lambda ~ gamma(2, 1)' --data 2,0,3,1",
    "bayes normal --prior 'mu ~ normal(0, 1); sigma2 ~ inverse_gamma(3, 2)' "
    "--only full-conditionals",
    "fit exponential 2.3,0.9,4.1,1.5 --bias --bootstrap 50 --versus 'lognormal(mu, 1)'",
]


def mutate_answer(answer):
    """Return a different answer of the same form."""
    match answer:
        case bool():
            return not answer
        case str():
            return answer + "U"
        case Nonexistent():
            return sp.S.One
        case tuple() | sp.Tuple():
            return (mutate_answer(answer[0]), *answer[1:])
        case Implicit(equations=(first, *others)):
            return replace(answer, equations=(first + sp.Rational(1, 10), *others))
        case NotUnique():
            return replace(answer, high=answer.high + 1)
        case Law():
            return Law(answer.family, *mutate_answer(answer.arguments))
        case Sorted():
            return answer.replace_term(answer.term**2)
        case sp.Expr():
            return answer * sp.Rational(101, 100) + sp.Rational(1, 100)
        case Boolean():
            return sp.Not(answer)


def mutate_printed_answer(result, plan):
    return replace(result, answer=mutate_answer(result.answer))


def mutate_number(result, plan):
    if result.number is not None:
        return replace(result, number=result.number * 1.02 + 0.01)
    return None


def drop_condition(result, plan):
    return replace(result, conditions=result.conditions[1:]) if result.conditions else None


def negate_condition(result, plan):
    if result.conditions:
        return replace(result, conditions=(sp.Not(result.conditions[0]), *result.conditions[1:]))
    return None


def mutate_to_nonexistent(result, plan):
    if result.status != "none":
        return replace(result, status="none", answer=Nonexistent(make_sentence("there is none")))
    return None


@cache
def derive_results(command_line):
    plan, solver = planning.build_plan(parse_command_line(command_line)), Solver()
    results = [r for r in planning.iter_results(plan, solver) if r.status != "unsolved"]
    return plan, solver, results


@pytest.mark.parametrize("command_line", COMMANDS)
def test_mutation_after_postprocessing_is_refuted(command_line, monkeypatch):
    plan, solver, results = derive_results(command_line)
    mutators = (
        mutate_printed_answer,
        mutate_number,
        drop_condition,
        negate_condition,
        mutate_to_nonexistent,
    )
    mutants = [(m.__name__, mutant) for m in mutators for r in results if (mutant := m(r, plan))]
    monkeypatch.setattr(planning, "postprocess_results", lambda *_: (m for _, m in mutants))
    checked = zip(mutants, planning.iter_results(plan, solver), strict=True)
    survivors = [
        (mutation, result.question.name)
        for (mutation, _), result in checked
        if result.status != "unsolved" or result.verified
    ]
    assert results
    assert survivors == []


@pytest.mark.parametrize("command_line", COMMANDS)
def test_mutation_of_the_extracted_answer_is_refuted(command_line):
    plan, solver, results = derive_results(command_line)
    solved = [result.question for result in results if result.status != "none"]
    questions = tuple(
        replace(q, read=lambda value, read=q.read: mutate_answer(read(value)), otherwise=None)
        for q in solved
    )
    mutated = replace(plan, topics=(replace(plan.topics[0], questions=questions),))
    survivors = [r.question.name for r in planning.iter_results(mutated, solver) if r.verified]
    assert questions
    assert survivors == []


def test_commands_cover_every_result_kind():
    results = [result for command_line in COMMANDS for result in derive_results(command_line)[2]]
    covered = {r.question.kind.name for r in results if r.verified}
    registered = {kind.name for kind in vars(kinds).values() if isinstance(kind, ResultKind)}
    # `answer` only repeats a student's text.
    assert registered - covered == {"answer"}


def test_two_sided_t_test_forced_to_ump_is_refuted(monkeypatch):
    monkeypatch.setattr(nuisance, "_find_optimality", lambda *_: ("UMP", ()))
    assert derive_json_results("test normal --null 'mu = 0'")["optimal"].get("value") != "UMP"


@pytest.mark.parametrize("method", ["wald", "score"])
def test_interval_with_wrong_quantile_is_refuted_at_a_fixed_size(method, monkeypatch):
    monkeypatch.setattr(
        approximate, "_build_normal_quantile", lambda requested: sp.Rational(1, 100)
    )
    results = derive_json_results(f"interval poisson --method {method} --n 30")
    assert results["lower"]["status"] == results["upper"]["status"] == "unsolved"


def test_timeout_in_the_final_check_leaves_the_result_unsolved(monkeypatch):
    def raise_timeout(result, model):
        raise DeadlineExceededError

    monkeypatch.setattr(planning, "check_final_result", raise_timeout)
    assert derive_json_results("derive poisson --only mle")["mle[lambda]"]["status"] == "unsolved"
