"""Catalog families on irregular parameter spaces and tiny samples, against brute force.

Each family keeps one free parameter. The seed is the family's name, so a case stays the same as the
catalog grows. `-m sweep --whole` runs every family.
"""

import random
import shlex
from collections import Counter
from contextlib import suppress
from itertools import product

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from brute_force import ReferenceDensity, UnsupportedError, compile_formula
from grading import parse_command_line

from symstat.algebra.deadline import set_deadline
from symstat.api.planning import build_plan, iter_results
from symstat.builder.build import build_model
from symstat.builder.declaration import Declaration
from symstat.distributions import catalog
from symstat.engine.answer import INTERNAL_ERROR
from symstat.engine.result import NotUnique
from symstat.engine.solver import Solver

MODERATE_VALUES = sorted(
    map(
        sp.Rational, ["-2", "-1/2", "1/5", "1/3", "1/2", "3/4", "1", "3/2", "2", "3", "4", "5", "7"]
    )
)
DISTANT_VALUES = list(map(sp.Integer, (60, 65, 72, 80)))
SPACES = ("finite", "disconnected", "integer", "closed", "far")
TOPICS = "likelihood,score,information,crlb,mle,umvue,moments,method-of-moments"
# Results that miss it are not compared, so it changes how much is tested but no verdict.
REQUEST_TIMEOUT = 20
QUICK_CASES = [
    ("poisson", "finite", 2),
    ("exponential", "disconnected", 1),
    ("uniform", "closed", 2),
    ("laplace", "far", 1),
    ("rayleigh", "integer", 2),
]


def choose_arguments(key, space, generator):
    """Return the family's call with one parameter `theta`, and valid values of that."""
    entry, model = catalog.get_entry(key), build_model(Declaration(key))
    symbols = [model.symbols[name] for name in entry.arguments]

    def is_valid(values):
        has_signs = all(
            (not s.is_integer or v.is_integer) and (not s.is_nonnegative or v > 0)
            for s, v in values.items()
        )
        return has_signs and all(c.subs(values) == sp.true for c in model.assumptions.conditions)

    for attempt in range(3000):
        # Some families have no parameter that may be an integer, or far from the origin.
        kind = space if attempt < 1500 else "closed"
        values = {symbol: generator.choice(MODERATE_VALUES) for symbol in symbols}
        if not is_valid(values):
            continue
        free = generator.choice(model.parameters)
        candidates = DISTANT_VALUES if kind == "far" else MODERATE_VALUES
        candidates = candidates if attempt < 2500 else [value / 10 for value in candidates]
        valid = [v for v in candidates if is_valid(values | {free: v})]
        valid = [v for v in valid if v.is_integer or kind != "integer"]
        # Values of one sign have no excluded 0 between them.
        valid = [v for v in valid if v > 0] if not is_valid(values | {free: sp.S.Zero}) else valid
        if len(valid) >= 4:
            arguments = ", ".join("theta" if s == free else str(values[s]) for s in symbols)
            return f"{key}({arguments})", kind, sorted(generator.sample(valid, 4))
    pytest.skip(f"{key} has no parameter with four valid values")


class BruteForceCase:
    """One model, its density for the brute force, and a grid over its parameter space."""

    def __init__(self, key, space, sample_size):
        self.generator, self.sample_size = random.Random(key), sample_size
        call, space, (a, b, c, d) = choose_arguments(key, space, self.generator)
        where, self.intervals = {
            "finite": (f"theta = {a} or theta = {b} or theta = {d}", [(a, a), (b, b), (d, d)]),
            "disconnected": (f"{a} <= theta <= {b} or {c} <= theta <= {d}", [(a, b), (c, d)]),
            "integer": (f"theta integer, {a} <= theta <= {d}", [(a, d)]),
        }.get(space, (f"{a} <= theta <= {d}", [(a, d)]))
        self.arguments = shlex.join([call, "--where", where, "--n", str(sample_size)])
        self.model = build_plan(parse_command_line(f"derive {self.arguments} --only mle")).model
        (self.theta,), (self.sample,) = self.model.parameters, self.model.samples
        if self.theta.is_integer:
            self.intervals = [
                (k, k) for low, high in self.intervals for k in range(int(low), int(high) + 1)
            ]
        self.grid = sorted(
            {
                mp.mpf(sp.Rational(low + (high - low) * sp.Rational(k, 40)).evalf(30))
                for low, high in self.intervals
                for k in range(41)
            }
        )
        self.values = [self.grid[len(self.grid) // 3], self.grid[-1]]
        self.density = ReferenceDensity(self.sample.family, self.theta)
        self.observations = sp.symbols(f"x1:{sample_size + 1}", real=True)
        self.solver, self.failures, self.compared = Solver(), [], Counter()

    def run(self, command, options):
        line = f"{command} {self.arguments} {options}"
        with set_deadline(REQUEST_TIMEOUT):
            results = list(iter_results(build_plan(parse_command_line(line)), self.solver))
        for result in results:
            if result.reason and INTERNAL_ERROR in result.reason.parts:
                self.failures.append(f"{line}: {result.question.name}: {result.reason.parts}")
        return {
            result.question.name.replace("theta", "").strip("[,]"): result for result in results
        }

    def compile(self, expr, *symbols):
        """Return a function of theta, then `symbols`, then the observations."""
        arguments = (self.theta, *symbols, *self.observations)
        if not expr.free_symbols <= set(arguments):
            raise UnsupportedError(f"free symbols {expr.free_symbols}")
        return compile_formula(expr, arguments, self.observations)

    def evaluate(self, result, value, observations, **constants):
        """Return the value of a closed result, or None where it makes no claim."""
        if result is None or result.status != "closed":
            return None
        answer = result.answer.value if isinstance(result.answer, NotUnique) else result.answer
        symbols = sp.Tuple(answer, *result.conditions).free_symbols
        named = sorted((s for s in symbols if s.name in constants), key=str)
        arguments = (value, *(constants[s.name] for s in named), *observations)
        holds = sp.Piecewise((1, sp.And(*result.conditions)), (0, True))
        if self.compile(holds, *named)(*arguments) != 1:
            return None
        function = self.compile(answer, *named)
        if mp.isnan(number := function(*arguments)):
            # A formula that divides by a statistic of 0 stands for its limit there.
            count = len(arguments) - len(observations)
            number = function(*arguments[:count], *(x + mp.mpf(10) ** -20 for x in observations))
        return number

    def record_comparison(self, name, holds, detail):
        self.compared[name] += 1
        if not holds:
            self.failures.append(f"{self.arguments}: {name}: {detail}")

    def compare_values(self, name, actual, expected, error, context):
        """Compare, unless there is no claim or the reference's `error` is too large to tell."""
        if actual is not None and mp.isfinite(expected) and error < 0.05 * abs(expected) + 1e-4:
            is_close = abs(actual - expected) <= error + 1e-7 * abs(expected) + 1e-12
            detail = f"{mp.nstr(actual, 9)}, expected {mp.nstr(mp.mpf(expected), 9)}"
            self.record_comparison(name, is_close, f"{detail} at {mp.nstr(context, 8)}")

    def list_samples(self):
        """Return (theta, sample) pairs: a typical sample, and samples from each tail."""
        samples = []
        for value, levels in zip(
            self.values * 2, [(0.3, 0.8), (0.99, 0.97), (0.004, 0.02)], strict=False
        ):
            table = self.density.tabulate(value)
            if table.weights.sum() > 0.5:
                quantiles = (table.compute_quantile(level) for level in levels[: self.sample_size])
                sample = [mp.mpf(float(mp.nstr(x, 12))) for x in quantiles]
                if mp.isfinite(self.density.compute_loglikelihood(value, sample)):
                    samples.append((value, sample))
        return samples

    def contains(self, value):
        return any(low - 1e-9 <= value <= high + 1e-9 for low, high in self.intervals)


def compute_score(density, value, sample):
    step = mp.mpf(10) ** -10
    above, below = (density.compute_loglikelihood(value + h, sample) for h in (step, -step))
    return (above - below) / (2 * step)


def compare_likelihood(case, results):
    for value, sample in case.list_samples():
        expected = case.density.compute_loglikelihood(value, sample)
        references = {"loglikelihood": expected, "likelihood": mp.exp(expected)}
        if not case.theta.is_integer and case.density.has_fixed_support:
            references["score"] = compute_score(case.density, value, sample)
        for name, reference in references.items():
            actual = case.evaluate(results.get(name), value, sample)
            case.compare_values(name, actual, reference, 1e-9, [value, *sample])


def compare_information(case, results):
    if case.theta.is_integer or not case.density.has_fixed_support:
        return
    for value, sample in case.list_samples()[:1]:
        unit, error = case.density.tabulate(value).compute_mean(
            lambda x, value=value: compute_score(case.density, value, [x]) ** 2
        )
        total, error = case.sample_size * unit, case.sample_size * error
        actual = case.evaluate(results.get("information"), value, sample)
        case.compare_values("information", actual, total, error, value)
        bound = case.evaluate(results.get("crlb"), value, sample)
        case.compare_values("crlb", bound and 1 / bound, total, error, value)


def compare_mle(case, results):
    for value, sample in case.list_samples():
        loglikelihoods = [case.density.compute_loglikelihood(v, sample) for v in case.grid]
        highest = max(v for v in loglikelihoods if mp.isfinite(v))
        data = ",".join(repr(float(x)) for x in sample)
        estimates = {
            "mle on data": case.run("derive", f"--only mle --data={data}").get("mle"),
            "estimate": case.run("fit", shlex.quote(f"x={data}")).get("estimate"),
        }
        numbers = {name: result and result.number for name, result in estimates.items()}
        with suppress(UnsupportedError):
            numbers["mle"] = case.evaluate(results.get("mle"), value, sample)
        for name, number in numbers.items():
            if number is not None:
                # Rounding may put an estimate just outside the support.
                nearby = (mp.mpf(number) * (1 + h) for h in (0, 1e-13, -1e-13))
                attained = max(case.density.compute_loglikelihood(v, sample) for v in nearby)
                holds = case.contains(number) and attained >= highest - 1e-6
                case.record_comparison(name, holds, f"{mp.nstr(mp.mpf(number), 9)} on {data}")
        is_finite_space = all(low == high for low, high in case.intervals)
        if (fit := estimates["estimate"]) and is_finite_space:
            case.record_comparison("mle exists", fit.status != "none", f"none on {data}")


def compare_moments(case, results):
    for value, sample in case.list_samples()[:2]:
        table = case.density.tabulate(value)
        mean, mean_error = table.compute_mean(lambda x: x)
        variance, error = table.compute_mean(lambda x, mean=mean: (x - mean) ** 2)
        references = {
            "mean": (mean, mean_error),
            "variance": (variance, error + mean_error**2),
            "mgf": table.compute_mean(lambda x: mp.exp(-x / 10)),
        }
        for name, (expected, error) in references.items():
            result = results.get(name)
            with suppress(UnsupportedError):
                actual = case.evaluate(result, value, sample, t=-mp.mpf(1) / 10)
                case.compare_values(name, actual, expected, error, value)
            if result and result.status == "none" and not result.conditions and name != "mgf":
                case.record_comparison(
                    f"{name} exists", error > 1e-4 * abs(expected), f"none at {value}"
                )


def compare_mom(case, results):
    """The estimate matches one of the first moments, if the mean exists and depends on theta."""
    means = [case.density.tabulate(value).compute_mean(lambda x: x) for value in case.values]
    if not abs(means[0][0] - means[1][0]) > 100 * (means[0][1] + means[1][1]):
        return
    for value, sample in case.list_samples():
        estimate = case.evaluate(results.get("mom"), value, sample)
        if estimate is None:
            continue
        case.record_comparison("mom is real", not mp.isnan(estimate), f"on {mp.nstr(sample, 8)}")
        if mp.isfinite(estimate) and case.contains(estimate):
            table = case.density.tabulate(estimate)
            moments = [table.compute_mean(lambda x, k=k: x**k) for k in (1, 2, 3)]
            matches = (
                abs(moment - mp.fsum(x**k for x in sample) / len(sample)) <= error
                for k, (moment, error) in enumerate(moments, 1)
            )
            case.record_comparison(
                "mom", not table.is_accurate or any(matches), mp.nstr([estimate, *sample])
            )


def compare_umvue(case, results):
    result = results.get("umvue")
    if result and result.status == "closed" and not result.conditions:
        estimator = case.compile(result.answer)
        for value in case.values:
            if (table := case.density.tabulate(value)).is_accurate:
                mean, error = table.compute_mean(
                    lambda *sample, value=value: estimator(value, *sample), case.sample_size
                )
                # The product rule converges slowly at the breakpoints of order statistics.
                error += 0.01 * abs(value) * (case.sample_size > 1)
                case.compare_values("umvue", value, mean, error, value)


def compare_maximum_risk(case, results):
    if not (results.get("variance") and results["variance"].status == "closed"):
        return
    result = case.run("compare", "'mean(x)/2' --target theta").get("maximum_risk[1")
    actual = case.evaluate(result, case.values[0], [0] * case.sample_size)
    if actual is None:
        return
    risks = []
    for value in {*case.grid[:: 1 + len(case.grid) // 4], case.grid[-1]}:
        table = case.density.tabulate(value)
        (mean, error), (square, square_error) = (
            table.compute_mean(lambda x, k=k: x**k) for k in (1, 2)
        )
        risk = (mean / 2 - value) ** 2 + (square - mean**2) / (4 * case.sample_size)
        is_reliable = table.is_accurate and error + square_error < 1e-4 * risk
        risks.append(risk if is_reliable else np.nan)
    if not np.isnan(np.array(risks, dtype=float)).any():
        # The supremum may lie between the grid points, but not far above them.
        holds = 0.999 * max(risks) <= actual <= 1.5 * max(risks)
        case.record_comparison(
            "maximum_risk", holds, f"{mp.nstr(actual)}, grid {mp.nstr(max(risks))}"
        )


def compare_test_size(case, results):
    # Only a sufficient statistic of one component makes the test cheap to derive.
    if not (results.get("umvue") and results["umvue"].status == "closed"):
        return
    null = sp.Rational(case.intervals[0][0])
    test = case.run("test", f"--null 'theta = {null}'")
    region, table = test.get("rejection_region"), case.density.tabulate(mp.mpf(null.evalf(30)))
    is_exact = "power" in test and test["power"].status != "unsolved"
    if region and region.status == "closed" and is_exact and table.is_accurate:
        rejects = case.compile(sp.Piecewise((1, region.answer), (0, True)))
        size, error = table.compute_mean(lambda *sample: rejects(0, *sample), case.sample_size)
        slack = error + 0.03 * (not case.density.is_discrete)
        holds = size <= 0.05 + slack and (case.density.is_discrete or size >= 0.05 - slack)
        case.record_comparison("size", holds, f"{size} at theta = {null}")


COMPARISONS = (
    compare_likelihood,
    compare_information,
    compare_mle,
    compare_moments,
    compare_mom,
    compare_umvue,
    compare_maximum_risk,
    compare_test_size,
)


def compare_with_brute_force(key, space, sample_size):
    with mp.workdps(30):
        case = BruteForceCase(key, space, sample_size)
        results = case.run("derive", f"--only {TOPICS}")
        for compare in COMPARISONS:
            with suppress(UnsupportedError):
                compare(case, results)
    assert not case.failures, "\n".join(case.failures)
    return case.compared


@pytest.mark.parametrize(("key", "space", "sample_size"), QUICK_CASES)
def test_common_family_agrees_with_brute_force(key, space, sample_size):
    compared = compare_with_brute_force(key, space, sample_size)
    assert {"loglikelihood", "estimate", "mean", "variance"} <= set(compared)


@pytest.mark.sweep
@pytest.mark.one_in(10)
@pytest.mark.parametrize("key", [e.key for e in catalog.list_entries() if e.kind != "table"])
def test_catalog_family_agrees_with_brute_force(key, record_property):
    space, sample_size = random.Random(f"space of {key}").choice(list(product(SPACES, (1, 2))))
    compared = compare_with_brute_force(key, space, sample_size)
    record_property("compared", dict(compared))
    if not compared:
        pytest.skip("the brute force could not tabulate this density")
