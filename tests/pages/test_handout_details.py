"""Calculations that a page displays, and repetitions that it omits."""

import pytest
from grading import parse_command_line

from symstat.algebra.deadline import DeadlineExceededError
from symstat.api.planning import build_plan
from symstat.engine.result import Result, Topic
from symstat.engine.solver import Solver
from symstat.engine.step import Step, make_sentence
from symstat.render.conclusion import DataFindings, build_conclusion
from symstat.render.entry_builder import NO_CONCLUSION
from symstat.render.page_builder import PageBuilder
from symstat.render.sentence_renderer import format_sentence_text

SHIFTED_MINIMUM = "estimator 'uniform(theta, theta+1)' 'min(x)' --target theta --only "
EXPECTED_TEXTS = [
    ("derive student_t --only complete", "cⱼDⱼ = 0"),
    ("derive gompertz --only complete", "D = r(x₁) r(x₂ + c) − r(x₁ + c) r(x₂) = 0"),
    ("derive poisson --only umvue --target '1/(1+lambda)'", "R ≤ |−n| = n"),
    ("derive zero_truncated_binomial --only umvue", "lim_(p→−∞) p/(1 − p) = −1"),
    ("derive zeta --only mean", "By the definition of the zeta function"),
    ("test normal --null 'sigma2 >= 4' --only statistic", "= T + n log(n/T) − n"),
    ("check exponential 'mle[lambda]' 'mean(x)'", "λ̂ = 1/X̄"),
    ("estimator bernoulli '(sum(x)+1)/(n+2)' --target p --only mse", "Let W = (ΣXᵢ + 1)/(n + 2)."),
    (SHIFTED_MINIMUM + "bias,mse", "MSE(X₍₁₎) = E[(X₍₁₎ − θ)²]"),
    (SHIFTED_MINIMUM + "variance,mse", "MSE(X₍₁₎) = Var(X₍₁₎) +"),
    ("derive beta --only sufficiency", "f(x; α, β)/f(y; α, β)"),
]


@pytest.mark.parametrize(("command_line", "expected"), EXPECTED_TEXTS)
def test_page_displays_the_calculation(render_text, command_line, expected):
    assert expected in render_text(command_line)


@pytest.mark.parametrize(
    ("command_line", "omitted"),
    [
        ("derive beta --only sufficient", "For two samples"),
        ("derive 'x ~ exponential(a); y ~ uniform(0, b)' --only information", "log f(y)"),
    ],
)
def test_page_omits_what_its_results_do_not_need(render_text, command_line, omitted):
    assert omitted not in render_text(command_line)


def test_fit_states_its_estimate_once(render_text):
    steps = render_text("fit poisson 1,2,4,3 --only estimate,stderr").partition("Summary")[0]
    assert steps.count("λ̂ = 2.5") == 1


def test_change_of_variable_displays_its_jacobian():
    plan = build_plan(parse_command_line("derive 'lognormal(mu, 1)' --only mle"))
    step = Solver()(plan.topics[0].questions[0].otherwise)
    lines = [*step.uses[0].lines, step.lines[-1]]
    text = format_sentence_text(make_sentence("{}", lines), plan.model)
    assert "∂x/∂y = e^y" in text
    assert "= y\u0304 = (1/n) Σ log xᵢ" in text


def test_conclusion_that_times_out_is_reported():
    def raise_timeout(findings):
        raise DeadlineExceededError

    plan = build_plan(parse_command_line("derive poisson --only mle --data 1,2"))
    topic = Topic("mle", make_sentence("MLE"), (), conclude=raise_timeout)
    assert build_conclusion(topic, DataFindings(plan, {})) == (make_sentence(NO_CONCLUSION),)


def test_unfinished_section_with_a_number_reports_its_missing_conclusion():
    plan = build_plan(parse_command_line("derive normal --only mle --data 1,2,4"))
    builder, mean = PageBuilder(plan), plan.model.parameters[0]
    question = plan.topics[0].questions[0]
    builder.add_result(Result(question, "closed", mean, step=Step(mean), number=2.0))
    assert builder.page.sections[0].conclusion == ((NO_CONCLUSION,),)
