"""Random transformations of catalog families satisfy the invariance properties.

A one-to-one change of the observation changes no information, bound or estimate. A change of
parameter changes the information by its Jacobian, and nothing about the old parameter as a target.
"""

import random
from dataclasses import dataclass

import numpy as np
import pytest
import sympy as sp

from symstat.algebra.deadline import set_deadline
from symstat.api.planning import build_plan, iter_results
from symstat.api.requests import make_request
from symstat.distributions.catalog import list_entries
from symstat.engine.answer import INTERNAL_ERROR
from symstat.engine.result import Implicit, NotUnique
from symstat.engine.solver import Solver
from symstat.notation.printers.source_printer import format_source
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.sampling import draw_datasets
from symstat.render.sentence_renderer import format_sentence_text

NAMES = ["lambda", "gamma", "beta", "zeta", "N", "S", "t", "u", "k", "i", "omega", "rho", "c1"]

# Each is an increasing map and its inverse.
ON_INTEGERS = [(lambda x: x, lambda y: y), (lambda x: x + 2, lambda y: y - 2)]
ON_THE_LINE = [*ON_INTEGERS, (lambda x: 3 * x, lambda y: y / 3), (sp.exp, sp.log)]
ON_A_HALF_LINE = [
    *ON_THE_LINE,
    (lambda x: x**2, sp.sqrt),
    (sp.sqrt, lambda y: y**2),
    (lambda x: sp.log(x) if x != 0 else -sp.oo, sp.exp),
]

# By a parameter's range: the old parameter, the new one, and the new one's range.
REPARAMETERIZATIONS = {
    (0, sp.oo): [
        (lambda v: 1 / v, lambda t: 1 / t, "{} > 0"),
        (lambda v: v**2, sp.sqrt, "{} > 0"),
        (lambda v: v - 1, lambda t: t + 1, "{} > 1"),
        (sp.exp, sp.log, None),
    ],
    (0, 1): [
        (lambda v: 1 - v, lambda t: 1 - t, "0 < {} < 1"),
        (lambda v: v / (1 + v), lambda t: t / (1 - t), "{} > 0"),
        (lambda v: sp.exp(-v), lambda t: -sp.log(t), "{} > 0"),
    ],
    (-sp.oo, sp.oo): [
        (lambda v: 1 - 2 * v, lambda t: (1 - t) / 2, None),
        (sp.log, sp.exp, "{} > 0"),
    ],
}


@dataclass
class Variant:
    """`old` gives each old symbol in the new ones, and `new` each new name in the old symbols."""

    options: dict
    old: dict
    new: dict
    forward: sp.Expr


def derive_results(options, timeout):
    plan = build_plan(make_request("derive", options))
    with set_deadline(timeout):
        return plan.model, {r.question.name: r for r in iter_results(plan, Solver())}


def create_variant(model, generator):
    family = model.samples[0].family
    symbols = (*model.parameters, *model.known)
    names = dict(zip(symbols, generator.sample(NAMES, len(symbols)), strict=True))
    old = {s: sp.Symbol(name, **s.assumptions0) for s, name in names.items()}
    new = {name: s for s, name in names.items()}
    conditions = [c for c in model.assumptions.conditions if c.free_symbols <= set(symbols)]
    where = [f"{names[s]} integer" for s in symbols if s.is_integer]

    theta = generator.choice(model.parameters)
    bounds = model.assumptions.compute_bounds(theta)
    changes = REPARAMETERIZATIONS.get((bounds.low, bounds.high))
    is_unconstrained = all(
        c.free_symbols == {theta} and not isinstance(c, sp.Ne) for c in conditions if c.has(theta)
    )
    if changes and is_unconstrained and not (theta.is_integer or bounds.low_closed):
        of_new, of_old, condition = generator.choice(changes)
        old[theta] = of_new(sp.Symbol(names[theta], real=True))
        new[names[theta]] = of_old(theta)
        conditions = [c for c in conditions if not c.has(theta)]
        where += [condition.format(names[theta])] if condition else []
    where += [
        f"{format_source(c.lhs.xreplace(old))} {c.rel_op} {format_source(c.rhs.xreplace(old))}"
        for c in conditions
    ]

    on_half_line = model.assumptions.is_nonnegative(family.low) if family.low.is_finite else False
    maps = ON_INTEGERS if family.discrete else ON_A_HALF_LINE if on_half_line else ON_THE_LINE
    forward, backward = generator.choice(maps)
    y = sp.Symbol("x", real=True)
    density = family.density.xreplace({**old, family.variable: backward(y)}) * backward(y).diff(y)
    low, high = (
        format_source(forward(endpoint).xreplace(old)) for endpoint in (family.low, family.high)
    )
    sign = "<=" if family.discrete else "<"
    options = {
        "mass" if family.discrete else "density": format_source(density),
        "support": f"{low} {sign} x {sign} {high}",
        "where": where,
        "known": [names[s] for s in model.known],
        "target": [format_source(old[p]) for p in model.parameters],
    }
    return Variant(options, old, new, forward(family.variable))


def get_formula(result):
    answer = result.answer.value if isinstance(result.answer, NotUnique) else result.answer
    return answer if isinstance(answer, sp.Expr) else None


def iter_result_pairs(model, variant):
    """Yield the name of each invariant result, before and after the transformation."""
    yield from ((name, name) for name in ("exponential_family", "sufficient", "complete"))
    for theta, target in zip(model.parameters, variant.options["target"], strict=True):
        for kind in ("crlb", "attained", "mle", "umvue", "umvue_variance"):
            yield f"{kind}[{theta.name}]", f"{kind}[{target}]"
        for other in model.parameters:
            a, b = (next(iter(variant.old[p].free_symbols)).name for p in (theta, other))
            yield f"information[{theta.name},{other.name}]", f"information[{a},{b}]"


def are_contradictory(model, changed, variant, name, before, after):
    """Return whether the results `before` and `after` contradict each other."""
    if (before.status == "none") != (after.status == "none"):
        # A formula that holds under conditions says nothing of the rest of the range.
        return not (before.conditions or after.conditions)
    if before.status == "none" or Implicit in (type(before.answer), type(after.answer)):
        return False
    if get_formula(before) is None:
        a, b = before.answer, after.answer
        return len(a) != len(b) if isinstance(a, tuple) else a != b
    expected = get_formula(before)
    if name.startswith("information"):
        for parameter in name[len("information[") : -1].split(","):
            theta = model.symbols[parameter]
            expected /= next(e for e in variant.new.values() if e.has(theta)).diff(theta)
    x, y = model.samples[0], changed.samples[0]
    for values, data in draw_datasets(model, before.conditions, 2, n=5):
        moved = {changed.symbols[k]: evaluate(e, values) for k, e in variant.new.items()}
        moved[y.size] = values[x.size]
        transformed_data = {y.variable: evaluate(variant.forward, data)}
        is_representable = (
            np.all(np.abs(transformed_data[y.variable]) < 1e30)
            and np.all(np.abs(transformed_data[y.variable]) > 1e-30) | x.family.discrete
            and np.all(np.abs(data[x.variable]) > 1e-7) | x.family.discrete
        )
        if is_representable and np.all(evaluate(after.conditions, moved, transformed_data)):
            a, b = (
                evaluate(expected, values, data),
                evaluate(get_formula(after), moved, transformed_data),
            )
            if np.isfinite(a) and not abs(a - b) <= 1e-5 * (abs(a) + 1e-3):
                return True
    return False


def run_trial(key, seed, timeout=120):
    """Return the variant's options, the incorrect or crashed results, and those newly unsolved."""
    model, results = derive_results({"model": key}, timeout)
    variant = create_variant(model, random.Random(f"{key} {seed}"))
    changed, variant_results = derive_results(variant.options, timeout)
    errors = [
        name
        for name, r in variant_results.items()
        if r.reason and INTERNAL_ERROR in format_sentence_text(r.reason)
    ]
    unsolved = []
    for name, other in iter_result_pairs(model, variant):
        before, after = results.get(name), variant_results.get(other)
        if before is None or before.status == "unsolved":
            continue
        if after is None or after.status == "unsolved":
            unsolved.append((other, format_sentence_text(after.reason) if after else "out of time"))
        elif are_contradictory(model, changed, variant, name, before, after):
            errors.append(other)
    return variant.options, errors, unsolved


@pytest.mark.parametrize("key", ["geometric", "rayleigh", "lognormal"])
def test_transformed_family_has_same_results(key):
    options, errors, unsolved = run_trial(key, 0)
    assert (errors, unsolved) == ([], []), options


def test_comparison_detects_a_different_result():
    model, results = derive_results({"model": "exponential"}, 60)
    variant = create_variant(model, random.Random(0))
    changed, variant_results = derive_results(variant.options, 60)
    (target,) = variant.options["target"]
    mle, umvue = results["mle[lambda]"], variant_results[f"umvue[{target}]"]
    assert are_contradictory(model, changed, variant, "mle[lambda]", mle, umvue)


@pytest.mark.sweep
@pytest.mark.one_in(10)
@pytest.mark.parametrize("key", [entry.key for entry in list_entries()])
def test_no_transformed_family_has_incorrect_result(key):
    options, errors, _ = run_trial(key, 1, timeout=20)
    assert errors == [], options
