"""A derivation depends only on its request, and retains nothing but bounded caches."""

import functools
import gc
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mpmath
import pytest
import sympy as sp
from grading import load_cases

import symstat
from symstat.fitting.model_fit import ModelFit

WRITER = """
import sys
from grading import derive_page, write_page
for line in sys.stdin.read().splitlines():
    print(ascii((line, write_page(derive_page(line), "json"))))
"""
COMMAND_LINES = [
    "derive pareto",
    "derive beta --only information,sufficiency,mle,moments",
    "estimator 'uniform(0, theta)' 'max(x)' --target theta",
    "check normal 'mle[sigma2]' 'var(x)'",
    "test 'x ~ exponential(a); y ~ exponential(b)' --null 'a = b'",
    "interval poisson --data 2,0,3",
    "bayes bernoulli --prior 'p ~ beta(r, s)'",
    "fit weibull 1.2,0.4,2.5,0.9",
]
CASE_COMMAND_LINES = [case["run"] for case in load_cases() if "expect" in case][::25]


@pytest.mark.parametrize(
    "lines",
    [COMMAND_LINES, pytest.param(CASE_COMMAND_LINES, marks=pytest.mark.sweep)],
    ids=["spread", "worked"],
)
def test_output_is_independent_of_hash_seed_and_order(lines):
    def run_commands(seed, order):
        return subprocess.check_output(
            [sys.executable, "-c", WRITER],
            input="\n".join(order).encode(),
            cwd=Path(__file__).parents[1],
            env=os.environ | {"PYTHONHASHSEED": seed, "PYTHONUTF8": "1"},
        ).splitlines()

    forwards = run_commands("1", lines)
    assert len(forwards) == len(lines)
    assert forwards == run_commands("2", lines[::-1])[::-1]


def test_concurrent_results_equal_sequential_results():
    def derive_json(model):
        return model.derive("information", "mle", "umvue").json()

    texts = ["exponential(theta)", "uniform(0, theta)", "normal(theta, 1)", "bernoulli(theta)"]
    models = [symstat.model(text, timeout=120) for text in texts]
    precision = mpmath.mp.prec
    with ThreadPoolExecutor(4) as pool:
        actual = list(pool.map(derive_json, [*models, *models]))
    assert actual == [derive_json(symstat.model(text, timeout=120)) for text in texts] * 2
    assert mpmath.mp.prec == precision


def test_models_that_share_a_name_keep_their_own_ranges():
    wheres = ((), "theta >= 0", "theta <= 0", ())
    models = [symstat.model("normal(theta, 1)", where=where) for where in wheres]
    at_two_samples = [m.evaluate(m.mle("theta"), [[-1, -3], [1, 3]]).tolist() for m in models]
    assert at_two_samples == [[-2, 2], [0, 2], [-2, 0], [-2, 2]]


def test_only_bounded_caches_reference_a_deleted_model():
    def is_referenced(name):
        gc.collect()
        return any(type(o) is sp.Symbol and o.name == name for o in gc.get_objects())

    model = symstat.model("gamma(2, passing)")
    assert "passing" in model.derive().json()
    assert is_referenced("passing")
    del model
    # Objects that were made before the tests began are hidden from the collector's lists.
    gc.unfreeze()
    for cache in gc.get_objects():
        if type(cache) is type(functools.cache(len)) and cache.cache_info().maxsize:
            cache.cache_clear()
    gc.collect()
    is_leaked = is_referenced("passing")
    gc.freeze()
    assert not is_leaked


def test_repeated_fits_release_old_data():
    def count_live_fits():
        gc.collect()
        return sum(type(o) is ModelFit for o in gc.get_objects())

    model, before = symstat.model("exponential"), count_live_fits()
    for k in range(45):
        model.fit([1, 2, 3 + k])
    assert 0 < count_live_fits() - before <= 20
