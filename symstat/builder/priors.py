"""Reading a prior such as `mu ~ normal(m, sigma2/k); sigma2 ~ inverse_gamma(r, s)`."""

from __future__ import annotations

import difflib
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Law
from symstat.algebra.sample import Summary
from symstat.builder.auxiliary_expressions import build_scope
from symstat.builder.models import read_distribution
from symstat.builder.unresolved_family import SymbolResolution
from symstat.errors import InputError
from symstat.models.family import Family
from symstat.models.model import StatisticalModel
from symstat.notation.parser.parser import FormulaReader
from symstat.notation.parser.syntax import list_items, match_relation
from symstat.notation.printers.source_printer import format_source

PRIOR_RULES = ("conjugate", "jeffreys", "flat")

# Each family is in its parameter, with its named distribution if it is in the catalog.
PriorFamilies = tuple[tuple[Family, Law | None], ...]


def parse_prior_rule(text: str) -> str | None:
    """Return the rule for making a prior that `text` names, or `None` if it gives distributions."""
    if "~" in text or "\\sim" in text or "∼" in text:
        return None
    word = text.strip().lower().rstrip("'’")
    if word in PRIOR_RULES:
        return word
    suggestions = difflib.get_close_matches(word[:40], PRIOR_RULES, 1)
    advice = (
        f"did you mean {suggestions[0]}?"
        if suggestions
        else f"write 'p ~ beta(r, s)' or one of {', '.join(PRIOR_RULES)}"
    )
    raise InputError(f"a prior is expected: {advice}", text)


def read_prior(model: StatisticalModel, text: str) -> tuple[StatisticalModel, PriorFamilies]:
    """Return the updated model, and each parameter's prior, which depends only on later
    parameters.
    """
    reader = FormulaReader(text, build_scope(model))
    priors: dict[sp.Symbol, tuple[Family, Law | None]] = {}
    for node in list_items(reader.parse_text()):
        sides = match_relation(node, "~")
        if sides is None:
            raise reader.make_error(
                "each part of a prior is a parameter, ~ and a distribution", node
            )
        theta = reader.read_expression(sides[0])
        if theta not in model.parameters:
            names = ", ".join(parameter.name for parameter in model.parameters)
            raise reader.make_error(
                f"a prior is put on an unknown parameter, here {names}", sides[0]
            )
        if theta in priors:
            raise reader.make_error(f"{theta} has two priors", sides[0])
        if model.has_matrices:
            from symstat.builder.matrix.families import ScalarMasks, read_family

            unresolved = read_family(reader, theta, sides[1], ScalarMasks({*model.symbols}))
        else:
            unresolved = read_distribution(reader, sides[1], theta)
        given = sp.Tuple(*unresolved.symbols, *unresolved.arguments)
        if any(sample.observations.is_varying(given) for sample in model.factors) or given.has(
            Summary
        ):
            raise reader.make_error("a prior cannot depend on the data", sides[1])
        # The prior defines its support regardless of the model's assumptions on this parameter.
        others = model.assumptions.drop_conditions_on(theta)
        family = unresolved.build_family(SymbolResolution(others))
        priors[theta] = family.subs({family.variable: theta}), unresolved.named_distribution
    if missing := [theta.name for theta in model.parameters if theta not in priors]:
        names = ", ".join(missing)
        raise InputError(
            f"{names} has no prior: give one, or fix it with --known {missing[0]}", text
        )
    for family, _ in priors.values():
        if (wider := _extend_count_to_zero(model, family)) is not None:
            return read_prior(wider, text)
    ordered = _sort_by_dependency(priors, text)
    # The builder of a model with vectors has already read what the priors require.
    return model if model.has_matrices else _constrain_hyperparameters(
        model, ordered, text
    ), ordered


def _extend_count_to_zero(model: StatisticalModel, prior: Family) -> StatisticalModel | None:
    """Return `model` with its count of trials or items allowed to be 0, or None.

    That requires that `prior` allows 0, and that the observation is then 0 with probability 1.
    """
    count, sample = prior.variable, model.iid
    if sample is None or not count.is_integer or prior.low != 0:
        return None
    family = sample.family
    empty = family.subs({count: sp.S.Zero, family.variable: sp.S.Zero})
    if not family.discrete or (empty.low, empty.high, empty.density) != (0, 0, 1):
        return None
    if model.assumptions.compute_bounds(count).low != 1:
        return None
    wider = {count: sp.Symbol(count.name, integer=True, nonnegative=True)}
    kept = (
        c for c in model.assumptions.conditions if c.xreplace({count: sp.S.Zero}) is not sp.false
    )
    return replace(
        model,
        factors=(
            replace(
                sample,
                family=family.subs(wider),
                named_distribution=sample.named_distribution
                and sample.named_distribution.xreplace(wider),
            ),
        ),
        parameters=tuple(wider.get(theta, theta) for theta in model.parameters),
        assumptions=Assumptions(tuple(c.xreplace(wider) for c in kept)),
    )


def _sort_by_dependency(
    priors: dict[sp.Symbol, tuple[Family, Law | None]], text: str
) -> PriorFamilies:
    ordered, remaining = [], dict(priors)
    while remaining:
        free = [
            theta
            for theta in remaining
            if all(theta not in f.free_symbols for f, _ in remaining.values())
        ]
        if not free:
            raise InputError("the distributions of the prior have a circular dependency", text)
        ordered.append(remaining.pop(free[0]))
    return tuple(ordered)


def _constrain_hyperparameters(
    model: StatisticalModel, priors: PriorFamilies, text: str
) -> StatisticalModel:
    """Add to `model` the conditions on the hyperparameters that keep `priors` within range."""
    assumptions = model.assumptions
    families = [family for family, _ in priors]
    for family in families:
        theta, bounds = family.variable, model.assumptions.compute_bounds(family.variable)
        if not (family.continuous or family.discrete) or (theta.is_integer and not family.discrete):
            kind = "an integer" if theta.is_integer else "either discrete or continuous"
            raise InputError(f"{theta} is {kind}, and its prior must be so too", text)
        for side, prior_endpoint, endpoint in (
            (sp.Ge, family.low, bounds.low),
            (sp.Le, family.high, bounds.high),
        ):
            if endpoint.is_infinite or model.has_parameter(sp.Tuple(prior_endpoint, endpoint)):
                continue
            containment = side(prior_endpoint, endpoint)
            if assumptions.decide(containment) is False:
                word, sign = ("below", ">=") if side is sp.Ge else ("above", "<=")
                cause = (
                    f"the prior gives {theta} values {word} "
                    f"{format_source(endpoint)}, outside its range: "
                    f"restrict it, as in truncated(..., {theta} {sign} {format_source(endpoint)})"
                )
                raise InputError(cause, text)
            assumptions = assumptions.add_conditions(
                *assumptions.remove_implied_conditions([containment])
            )
    _require_joint_range(model, families, assumptions, text)
    return replace(model, assumptions=assumptions)


def _require_joint_range(
    model: StatisticalModel, families: list[Family], assumptions: Assumptions, text: str
) -> None:
    """Require each constraint on several parameters to follow from the supports of their priors."""
    joint_conditions = [
        c for c in assumptions.conditions if len(c.free_symbols & set(model.parameters)) > 1
    ]
    others = Assumptions(tuple(c for c in assumptions.conditions if c not in joint_conditions))
    supports = others.add_conditions(*(c for family in families for c in family.support))
    for condition in joint_conditions:
        if not supports.decide(condition):
            raise InputError(f"the prior does not keep to {format_source(condition)}", text)
