"""The registry of result kinds agrees with the questions that the topics create."""

import subprocess
import sys

import pytest
import sympy as sp

from symstat.api.planning import build_plan
from symstat.api.requests import make_request
from symstat.errors import InputError
from symstat.models.model import Target
from symstat.results import kinds
from symstat.results.kind import ArgumentType

ARGUMENT_CLASSES = {
    ArgumentType.TARGET: Target,
    ArgumentType.PARAMETER: sp.Symbol,
    ArgumentType.VARIABLE: sp.Symbol,
    ArgumentType.INDEX: int,
    ArgumentType.LABEL: str,
}
TWO_SAMPLES = "x ~ exponential(a); y ~ exponential(b)"


def create_plan(command, **options):
    return build_plan(make_request(command, options))


def test_each_topic_creates_the_kinds_that_it_registers():
    plan = create_plan("derive", model="exponential", all=True, truth="gamma(k, s)")
    pair = create_plan("derive", model="x ~ poisson(a); y | x ~ binomial(x, p)", only="moments")
    em = create_plan("derive", model="censored(exponential(theta), x >= c)", only="em")
    topics = (*plan.topics, *pair.topics, *em.topics)
    created = {topic.name: set() for topic in topics}
    for topic in topics:
        created[topic.name] |= {question.kind for question in topic.questions}
    assert created == {name: set(topic.results) for name, topic in kinds.TOPICS.items()}


def test_result_names_of_derive_are_unique():
    names = [kind.name for topic in kinds.TOPICS.values() for kind in topic.results]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("derive", {"model": TWO_SAMPLES, "all": True}),
        ("compare", {"model": "exponential", "statistics": ["1/mean(x)", "c/sum(x)"]}),
        ("interval", {"model": "normal"}),
        ("bayes", {"model": "poisson", "prior": "jeffreys", "minimax": True}),
        ("fit", {"model": "exponential", "data": "1,2,4", "bias": True, "versus": "gamma"}),
    ],
)
def test_arguments_have_the_types_of_the_signature(command, options):
    topics = create_plan(command, **options).topics
    questions = [q for topic in topics for q in topic.questions if q.arguments]
    assert questions
    for question in questions:
        for argument, expected in zip(question.arguments, question.kind.signature, strict=True):
            assert isinstance(argument, ARGUMENT_CLASSES[expected]), question.name


def test_name_requires_the_argument_count_of_the_signature():
    assert kinds.INFORMATION.format_name("a", "b") == "information[a,b]"
    with pytest.raises(ValueError, match="information takes 2 arguments"):
        kinds.INFORMATION.format_name("a")


def test_check_selects_a_sample_by_its_variable():
    plan = create_plan("check", model=TWO_SAMPLES, result="mean[y]", answer="1/b")
    assert plan.topics[0].questions[0].goal.question.name == "mean[y]"
    with pytest.raises(InputError, match=r"mean\[x\] or mean\[y\]"):
        create_plan("check", model=TWO_SAMPLES, result="mean", answer="1/b")


def test_registry_does_not_import_sympy():
    code = "import sys, symstat.results.kinds; sys.exit('sympy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
