"""The plan of `bayes`."""

from __future__ import annotations

from functools import partial
from typing import Any

import sympy as sp

from symstat.algebra.sample import Summary
from symstat.api.losses import build_model_with_loss, read_losses
from symstat.api.planning import build_model_with_level, load_request_data, read_level, read_targets
from symstat.api.requests import Request
from symstat.builder.build import require_parameters
from symstat.builder.priors import parse_prior_rule, read_prior
from symstat.engine.result import Plan
from symstat.errors import InputError
from symstat.models.model import StatisticalModel
from symstat.theory.bayes import topic
from symstat.theory.bayes.kernel import list_data_statistics
from symstat.theory.bayes.prior import BayesProblem
from symstat.verification.trial_evaluation import format_number


def plan(request: Request) -> Plan:
    prior = str(request["prior"])
    kind: Any = parse_prior_rule(prior)
    expressions = [*([] if kind else [prior]), *request["target"]]
    model = build_model_with_level(
        request, lambda r, names: build_model_with_loss(r, [*expressions, *names])
    )
    require_parameters(model)
    level = read_level(model, request["level"], allows_symbol=True)
    model, prior_distributions = (model, ()) if kind else read_prior(model, prior)
    targets = read_targets(model, request["target"])
    losses = read_losses(model, targets, request)
    estimated = tuple(target.value for target, _ in losses)
    problem = BayesProblem(model, kind or "given", prior_distributions, estimated)
    data = load_request_data(model, request)
    if model.has_matrices:
        from symstat.theory.matrix.posterior import build_matrix_bayes_topics

        if request["minimax"] or any(request[name] is not None for name in ("loss", "level")):
            raise InputError("--loss, --minimax and --level do not support a model with vectors")
        return Plan(model, tuple(build_matrix_bayes_topics(problem, targets)), data)
    topics = [
        topic.build_posterior_topic(
            problem,
            *(
                partial(f, model=model, data=data)
                for f in (_substitute_data, _compute_number)
                if data
            ),
        ),
        topic.build_summary_topic(problem, targets),
        topic.build_decision_topic(problem, losses, request["minimax"]),
        topic.build_predictive_topic(problem),
    ]
    if len(model.parameters) > 1 and not model.indexed_parameters:
        from symstat.theory.bayes.full_conditionals import build_gibbs_topic

        topics.insert(1, build_gibbs_topic(problem))
    if data or request["level"] is not None:
        topics.append(topic.build_credible_topic(problem, targets, level))
    return Plan(model, tuple(candidate for candidate in topics if candidate.questions), data)


def _substitute_data(
    formula: sp.Expr, model: StatisticalModel, data: dict[sp.Symbol, Any]
) -> sp.Expr:
    """Return `formula` with the sample sizes and statistics replaced by their values on `data`."""
    from symstat.fitting.statistics import evaluate_on_data
    from symstat.io.load import compute_sample_sizes

    sizes = compute_sample_sizes(model, data)
    if any(not summary.free_symbols <= set(sizes) for summary in formula.atoms(Summary)):
        return formula
    numbers = {
        s: format_number(evaluate_on_data(s, sizes, data))
        for s in list_data_statistics(formula, model)
    }
    return formula.xreplace(numbers).xreplace(
        {n: sp.Rational(str(size)) for n, size in sizes.items()}
    )


def _compute_number(
    formula: sp.Expr,
    values: dict[sp.Symbol, Any],
    model: StatisticalModel,
    data: dict[sp.Symbol, Any],
) -> float:
    from symstat.fitting.statistics import evaluate_on_data
    from symstat.io.load import compute_sample_sizes

    return evaluate_on_data(formula, values | compute_sample_sizes(model, data), data)


def allows_symbolic_size(request: Request, model: StatisticalModel) -> bool:
    """Exclude several samples, and `minimax`: a prior may be least favorable at one size only."""
    return len(model.index_sets) == 1 and not request["minimax"]
