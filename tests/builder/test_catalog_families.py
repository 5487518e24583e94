"""Every family in the catalog is a distribution, and matches the metadata in its file."""

from collections import Counter
from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy import stats

from symstat.builder.build import build_model, read_formula_in
from symstat.builder.declaration import Declaration
from symstat.distributions import catalog
from symstat.notation.parser.parser import read_formula
from symstat.notation.parser.scope import Scope
from symstat.numeric.density import compute_log_density
from symstat.numeric.evaluation.evaluate import evaluate
from symstat.numeric.expectation import compute_total_mass, estimate_expectation
from symstat.numeric.sampling import draw_from_family
from symstat.numeric.test_points.points import choose_test_points

ENTRIES = catalog.list_entries()


def make_entry_parameters(entries):
    return pytest.mark.parametrize("entry", entries, ids=lambda entry: entry.key)


@cache
def build_cached_model(text):
    return build_model(Declaration(model=text))


def test_catalog_has_many_entries_with_unique_names():
    assert len(ENTRIES) >= 150
    for entry in ENTRIES:
        for name in (entry.key, entry.name, *entry.aliases):
            assert catalog.get_entry(name) is entry
    assert Counter((e.formula, e.support) for e in ENTRIES).most_common(1)[0][1] == 1


@make_entry_parameters(ENTRIES)
def test_total_mass_is_one(entry):
    model = build_cached_model(entry.key)
    test_points = choose_test_points(model, count=2)
    assert test_points
    for values in test_points:
        assert compute_total_mass(model.samples[0].family, values).is_consistent_with(1), values
    if entry.kind != "table":
        assert {s.name for s in (*model.parameters, *model.known)} == set(entry.arguments)
        assert {s.name for s in model.known} == set(entry.known)


@make_entry_parameters([entry for entry in ENTRIES if entry.scipy])
def test_density_matches_scipy(entry):
    model = build_cached_model(entry.key)
    family = model.samples[0].family
    for values in choose_test_points(model, count=2):
        # SciPy accepts only an integer number of successes here.
        values |= {
            s: round(v) + 1
            for s, v in values.items()
            if entry.scipy.name == "betanbinom" and s.name == "r"
        }
        keywords = {
            k: evaluate(read_formula_in(model, f), values) for k, f in entry.scipy.keywords.items()
        }
        reference = getattr(stats, entry.scipy.name)
        x = draw_from_family(family, values, 8)
        expected = (reference.logpmf if entry.discrete else reference.logpdf)(x, **keywords)
        assert compute_log_density(family, values, x) == pytest.approx(
            expected, rel=1e-7, abs=1e-7
        ), values


@make_entry_parameters([entry for entry in ENTRIES if "abs(" in entry.formula])
def test_pieces_contain_no_breakpoints(entry):
    family = build_cached_model(entry.key).samples[0].family
    absolute_values = (node for piece in family.pieces for node in piece.density.atoms(sp.Abs))
    assert not any(node.has(family.variable) for node in absolute_values)


ALTERNATIVES = [(entry, form) for entry in ENTRIES for form in entry.alternatives]


@pytest.mark.parametrize(
    ("entry", "form"),
    ALTERNATIVES,
    ids=[f"{e.key}-{'-'.join(f.arguments)}" for e, f in ALTERNATIVES],
)
def test_alternative_parameterization_matches_the_standard_one(entry, form):
    names = {argument: f"w{k}" for k, argument in enumerate(form.arguments)}
    other = build_cached_model(
        f"{entry.key}({', '.join(f'{a}={name}' for a, name in names.items())})"
    )
    standard, family = build_cached_model(entry.key), other.samples[0].family
    (values,) = choose_test_points(other, count=1)
    given = {sp.Symbol(a): values[other.symbols[name]] for a, name in names.items()}
    scope = Scope(symbols={symbol.name: symbol for symbol in given})
    standard_values = {
        standard.symbols[a]: float(evaluate(read_formula(form.sets.get(a, a), scope), given))
        for a in entry.arguments
    }
    x = draw_from_family(family, values, 8)
    assert np.all(evaluate(standard.assumptions.conditions, standard_values))
    assert compute_log_density(family, values, x) == pytest.approx(
        compute_log_density(standard.samples[0].family, standard_values, x)
    )
    if "mean" in names:
        assert estimate_expectation(family, family.variable, values).is_consistent_with(
            given[sp.Symbol("mean")]
        )
