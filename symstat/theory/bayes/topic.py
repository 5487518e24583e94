"""The results of a Bayesian analysis, in the order in which a course derives them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter, itemgetter, methodcaller
from typing import Any

import sympy as sp

from symstat.algebra.display_nodes import Expectation, Variance
from symstat.algebra.functions import Indicator, Law
from symstat.builder.named_families import build_named_density
from symstat.engine.result import Answer, Question, Topic, list_components
from symstat.engine.solver import Goal, RefutedError
from symstat.engine.step import Sentence, Step, make_relation, make_sentence
from symstat.models.loss import Loss
from symstat.models.model import StatisticalModel, Target
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.values import Point
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.theory.bayes.bayes_risk import BayesRisk
from symstat.theory.bayes.conclusions import conclude_credible_intervals, conclude_posterior
from symstat.theory.bayes.credible import CredibleLimit, HighestDensityInterval
from symstat.theory.bayes.decisions import BayesRule
from symstat.theory.bayes.labels import (
    condition_on_data,
    make_bayes_risk_label,
    make_marginal_label,
    make_mode_label,
    make_predictive_label,
    make_rule_label,
)
from symstat.theory.bayes.mode import PosteriorMode
from symstat.theory.bayes.posterior import BayesUpdate, Posterior
from symstat.theory.bayes.predictive import PredictiveDensity
from symstat.theory.bayes.prior import (
    BayesProblem,
    Prior,
    PriorDistribution,
    restrict_density,
)
from symstat.theory.bayes.risk import BayesRuleRisk, Minimaxity
from symstat.theory.bayes.summaries import (
    MarginalDensity,
    PosteriorMean,
    PosteriorVariance,
)
from symstat.theory.intervals.records import format_percent
from symstat.verification.numeric_equality import check_equal, check_rounded


def build_posterior_topic(
    problem: BayesProblem,
    substitute_data: Callable[[sp.Expr], sp.Expr] | None = None,
    compute_number: Callable[[sp.Expr, Point], float] | None = None,
) -> Topic:
    """Build the posterior topic.

    `substitute_data` substitutes a sample's values into a formula, and `compute_number` evaluates
    one.
    """
    posterior, assumptions = Posterior(problem), problem.model.assumptions

    def build_density(distribution: Prior | BayesUpdate) -> sp.Expr:
        spans = distribution.distribution.spans if distribution.distribution else ()
        return restrict_density(distribution.density, spans, assumptions)

    def build_answer(update: BayesUpdate) -> Answer:
        return _list_named_posteriors(update) or build_density(update)

    def build_numeric_answer(update: BayesUpdate) -> Answer:
        assert substitute_data is not None
        answer = build_answer(update)
        return (
            tuple(map(substitute_data, answer))
            if isinstance(answer, tuple)
            else substitute_data(answer)
        )

    def check_numbers(answer: Answer, step: Step[BayesUpdate]) -> None:
        assert compute_number is not None
        _check_posterior(problem.model, symbolic := build_answer(step.value), step)
        if answer != symbolic:
            rounded, exact = _list_formulas(answer), _list_formulas(symbolic)
            check_rounded(rounded, exact, step.value.distribution.model, compute_number)

    numeric_question = Question(
        kinds.POSTERIOR_FOR_DATA,
        make_sentence("Posterior for these data"),
        posterior,
        build_numeric_answer,
        check=check_numbers,
    )
    return Topic(
        "posterior",
        make_sentence("Prior and posterior"),
        (
            Question(
                kinds.PRIOR_DENSITY,
                make_sentence("Prior density"),
                PriorDistribution(problem),
                build_density,
                check=_check_density,
            ),
            Question(
                kinds.POSTERIOR,
                make_sentence("Posterior of {}", problem.model.parameters),
                posterior,
                build_answer,
                check=partial(_check_posterior, problem.model),
            ),
            *([numeric_question] if substitute_data else []),
            Question(kinds.POSTERIOR_DENSITY, None, posterior, build_density, check=_check_density),
            Question(
                kinds.MARGINAL,
                make_sentence("Marginal density of the sample"),
                MarginalDensity(problem),
                symbol=make_marginal_label(problem.model),
            ),
        ),
        exercise=make_sentence(
            "Find the posterior of {} under {}.", problem.model.parameters, _describe_prior(problem)
        ),
        hint=make_sentence(
            "By Bayes' theorem, multiply prior by likelihood, then drop the constant factors."
        ),
        conclude=partial(conclude_posterior, problem.model),
    )


def _list_formulas(answer: Answer) -> list[sp.Expr]:
    """Return the arguments of each named distribution in `answer`, or else the density."""
    parts = list_components(answer)
    return [e for part in parts for e in (part.arguments if isinstance(part, Law) else (part,))]


def _check_density(answer: sp.Expr, step: Step[Any]) -> None:
    """Require that `answer` is the checked density, with indicators only of its own support."""
    distribution = step.value
    spans = distribution.distribution.spans if distribution.distribution else ()
    limits = {sp.Ge(s.variable, s.low, evaluate=False) for s in spans if not s.low.is_infinite}
    limits |= {sp.Le(s.variable, s.high, evaluate=False) for s in spans if not s.high.is_infinite}
    satisfied_indicators = dict.fromkeys(map(Indicator, limits), sp.S.One)
    if answer.xreplace(satisfied_indicators) != distribution.density.xreplace(satisfied_indicators):
        raise RefutedError("the density is not the one that was checked")


def _check_posterior(model: StatisticalModel, answer: Answer, step: Step[BayesUpdate]) -> None:
    """Require that the named distributions multiply to the checked density."""
    distributions, prior_assumptions = (
        list_components(answer),
        step.value.distribution.model.assumptions,
    )
    model = replace(
        model, assumptions=model.assumptions.add_conditions(*prior_assumptions.conditions)
    )
    if not isinstance(distributions[0], Law):
        return _check_density(answer, step)
    pairs = zip(distributions, model.parameters, strict=True)
    product = sp.Mul(*(build_named_density(distribution, theta) for distribution, theta in pairs))
    support = (c for f in step.value.distribution.factors for c in f.family.support)
    conditions = (*step.conditions, *map(step.value.distribution.expand_abbreviations, support))
    check_equal(
        product, step.value.density, model, conditions, make_sentence("the name of the posterior")
    )
    return None


def _describe_prior(problem: BayesProblem) -> Sentence:
    if problem.kind != "given":
        descriptions = {"jeffreys": "Jeffreys' prior", "flat": "a flat prior"}
        return make_sentence(descriptions.get(problem.kind, "a conjugate prior"))
    priors = [
        make_sentence("{}", make_relation(family.variable, "~", distribution))
        if distribution is not None
        else make_sentence(
            "with density {} for {}", family.density, family.support or family.variable
        )
        for family, distribution in problem.distributions
    ]
    return make_sentence("the prior {}", priors)


def _list_named_posteriors(update: BayesUpdate) -> Answer | None:
    """Return each parameter's conditional distribution, or None if one of them has no name."""
    posterior = update.distribution
    ordered_factors = sorted(
        posterior.factors, key=lambda f: posterior.model.parameters.index(f.variable)
    )
    distributions = [
        factor.named_distribution
        for factor in ordered_factors
        if factor.named_distribution is not None
    ]
    if len(distributions) < len(posterior.factors):
        return None
    expanded = tuple(
        distribution.func(
            distribution.family, *map(posterior.expand_and_simplify, distribution.arguments)
        )
        for distribution in distributions
    )
    return expanded if len(expanded) > 1 else expanded[0]


def build_summary_topic(problem: BayesProblem, targets: Sequence[Target]) -> Topic:
    questions = []
    for t in targets:
        mean, variance = PosteriorMean(problem, t.value), PosteriorVariance(problem, t.value)
        questions += [
            Question(
                kinds.POSTERIOR_MEAN,
                make_sentence("Posterior mean of {}", t.value),
                mean,
                arguments=(t,),
                symbol=Expectation(condition_on_data(problem.model, t.value)),
            ),
            Question(
                kinds.POSTERIOR_VARIANCE,
                make_sentence("Posterior variance of {}", t.value),
                variance,
                arguments=(t,),
                symbol=Variance(condition_on_data(problem.model, t.value)),
            ),
        ]
    parameters = problem.model.parameters
    caption = "Posterior mode of {}" if len(parameters) == 1 else "{} at the joint posterior mode"
    questions += [
        Question(
            kinds.POSTERIOR_MODE,
            make_sentence(caption, theta),
            PosteriorMode(problem),
            itemgetter(theta),
            arguments=(theta,),
            symbol=make_mode_label(problem.model, theta),
        )
        for theta in parameters
    ]
    return Topic(
        "posterior-summaries",
        make_sentence("Posterior mean, variance and mode"),
        tuple(questions),
        exercise=make_sentence(
            "Find the posterior mean and variance of {}.", [t.value for t in targets]
        ),
        hint=make_sentence(
            "If the posterior is a standard distribution, quote its moments; otherwise integrate."
        ),
    )


def build_decision_topic(
    problem: BayesProblem, losses: Sequence[tuple[Target, Loss]], minimax: bool
) -> Topic:
    def iter_questions(t: Target, loss: Loss) -> Iterator[Question]:
        rule, risk = BayesRule(problem, loss), BayesRisk(problem, loss)
        caption = make_sentence("Bayes estimator of {}", t.value)
        yield Question(
            kinds.BAYES_ESTIMATOR,
            caption,
            rule,
            attrgetter("answer"),
            arguments=(t,),
            symbol=make_rule_label(problem, t.value),
        )
        yield Question(
            kinds.BAYES_RISK,
            make_sentence("Its Bayes risk"),
            risk,
            attrgetter("value"),
            arguments=(t,),
            symbol=make_bayes_risk_label(problem, t.value),
        )
        if minimax:
            yield Question(
                kinds.BAYES_ESTIMATOR_RISK,
                make_sentence("Its risk"),
                BayesRuleRisk(problem, loss),
                arguments=(t,),
            )
            yield Question(
                kinds.MINIMAX, make_sentence("Minimax"), Minimaxity(problem, loss), arguments=(t,)
            )

    return Topic(
        "bayes-estimator",
        make_sentence("Bayes estimator"),
        tuple(question for target, loss in losses for question in iter_questions(target, loss)),
        exercise=make_sentence(
            "Find the Bayes estimator and its Bayes risk under the loss {}.",
            [loss.value for _, loss in losses],
        ),
        hint=make_sentence(
            "By the tower property, it is enough to minimize the posterior expected loss."
        ),
    )


def build_predictive_topic(problem: BayesProblem) -> Topic:
    samples = [f for f in problem.model.uncensored.factors if isinstance(f, UnivariateSample)]
    questions = (
        Question(
            kinds.PREDICTIVE_DENSITY,
            make_sentence("Predictive density of {}", sample.variable)
            if len(samples) > 1
            else make_sentence("Predictive density"),
            PredictiveDensity(problem, sample, _create_observation_symbol(problem, sample)),
            arguments=(sample.variable,) if len(samples) > 1 else (),
            symbol=make_predictive_label(
                problem.model, sample.variable, _create_observation_symbol(problem, sample)
            ),
        )
        for sample in samples
        if not sample.covariates
    )
    return Topic(
        "predictive",
        make_sentence("Predictive distribution"),
        tuple(questions),
        exercise=make_sentence("Find the posterior predictive density of one more observation."),
        hint=make_sentence(
            "By the law of total probability, average its density over the posterior."
        ),
    )


def _create_observation_symbol(problem: BayesProblem, sample: UnivariateSample) -> sp.Symbol:
    return problem.model.create_unique_symbol("t", "y", "z", **sample.variable.assumptions0)


def build_credible_topic(problem: BayesProblem, targets: Sequence[Target], level: sp.Expr) -> Topic:
    questions = []
    for t in targets:
        questions += _list_limit_questions(
            t,
            level,
            "credible",
            (kinds.CREDIBLE_LOWER, kinds.CREDIBLE_UPPER),
            [(CredibleLimit(problem, t.value, level, is_lower), 0) for is_lower in (True, False)],
        )
        if t.value in problem.model.parameters and not t.value.is_integer:
            interval = HighestDensityInterval(problem, t.value, level)
            questions += _list_limit_questions(
                t,
                level,
                "highest-density",
                (kinds.HPD_LOWER, kinds.HPD_UPPER),
                [(interval, 0), (interval, 1)],
            )
    return Topic(
        "credible-interval",
        make_sentence("Credible intervals"),
        tuple(questions),
        exercise=make_sentence(
            "Find a {} credible interval for {}.", format_percent(level), [t.value for t in targets]
        ),
        hint=make_sentence("Take quantiles of the posterior."),
        conclude=partial(conclude_credible_intervals, targets, level),
    )


def _list_limit_questions(
    target: Target,
    level: sp.Expr,
    name: str,
    limit_kinds: Sequence[ResultKind],
    sources: Sequence[tuple[Goal[Any], int]],
) -> list[Question]:
    """Return the questions for two limits. Each source is a goal and the index of its endpoint.

    The summary shows the whole interval under the caption of the lower limit.
    """
    captions = (
        make_sentence(f"{{}} {name} interval for {{}}", format_percent(level), target.value),
        make_sentence(f"Upper {name} limit for {{}}", target.value),
    )
    return [
        Question(kind, caption, goal, methodcaller("get_endpoint", index), arguments=(target,))
        for kind, caption, (goal, index) in zip(limit_kinds, captions, sources, strict=True)
    ]
