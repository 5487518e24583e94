"""Declarations build the models that they describe, or are rejected with the cause."""

import random
import re
from contextlib import suppress

import pytest
import sympy as sp

from symstat.builder.build import (
    build_model,
    read_condition_in,
    read_formula_in,
    read_statistic,
    require_parameters,
)
from symstat.builder.declaration import Declaration
from symstat.errors import InputError
from symstat.notation.printers.source_printer import format_source


def declare_model(model=None, mentions=(), **options):
    return build_model(Declaration(model, **options), mentions)


def format_names(symbols):
    return " ".join(symbol.name for symbol in symbols)


def format_assumptions(model):
    return ", ".join(map(format_source, model.assumptions.conditions))


def list_pieces(model):
    return [(p.low, p.high, p.density) for p in model.samples[0].family.pieces]


@pytest.mark.parametrize(
    ("text", "parameters", "known", "stated"),
    [
        ("Inverse Gaussian", "mu lambda", "", "mu > 0, lambda > 0"),
        ("N(μ, σ²)", "mu sigma", "", "sigma > 0"),
        ("normal(theta, theta^2)", "theta", "", "theta != 0"),
        ("gamma(scale=b, shape=k)", "k b", "", "b > 0, k > 0"),
        ("U[0, θ]", "theta", "", "theta > 0"),
        ("uniform(theta, 2theta)", "theta", "", "theta > 0"),
        ("binomial(N, 2p)", "p", "N", "N >= 1, p > 0, p < 1/2"),
        ("exponential(log(theta))", "theta", "", "theta > 1"),
        ("poisson(theta(1 - theta))", "theta", "", "theta > 0, theta < 1"),
        ("bernoulli(1/(1 + exp(-eta)))", "eta", "", ""),
        ("categorical(p1, p2, p3)", "p1 p2", "", "p1 > 0, p2 > 0, p1 + p2 < 1"),
        (r"X_1, \dots, X_n \overset{iid}{\sim} \chi^2_k", "k", "", "k > 0"),
        ("poisson(lambda), lambda > 1", "lambda", "", "lambda > 1"),
    ],
)
def test_arguments_determine_parameter_order_and_assumptions(text, parameters, known, stated):
    model = declare_model(text)
    assert (format_names(model.parameters), format_names(model.known)) == (parameters, known)
    assert format_assumptions(model) == stated


def test_symbols_carry_their_assumptions():
    symbols = declare_model("binomial(m, p)", where=("k integer", "c <= 0")).symbols
    assert symbols["m"].is_integer and symbols["m"].is_positive and symbols["n"].is_positive
    assert symbols["x"].is_integer and symbols["x"].is_nonnegative and not symbols["x"].is_positive
    assert symbols["p"].is_positive and symbols["k"].is_integer and symbols["c"].is_nonpositive


@pytest.mark.parametrize(
    "options",
    [
        {"density": "exp(-x/θ)/θ", "support": "x > 0", "where": ("θ > 0",)},
        {"density": "exp(-x/theta)/theta", "support": "]0, +∞[", "where": ("theta positive",)},
        {"density": "exp(-x/theta)/theta I(x > 0)", "where": (r"\theta \in \mathbb{R}^+",)},
        {"density": r"$f(x \mid θ) = \frac{1}{\theta}e^{-x/θ}, \quad x > 0,\ \theta > 0.$"},
        {"density": r"\begin{cases} e^{-x/θ}/θ & x > 0, θ > 0 \\ 0 & \text{else} \end{cases}"},
        {"density": "exp(-X/theta)/theta", "support": "{X : X > 0}", "where": ("theta > 0",)},
        {"cdf": "1 - exp(-x/theta)", "support": "0, inf", "where": ("theta > 0",)},
        {"model": "density(exp(-x/theta)/theta, x > 0, theta > 0)"},
    ],
)
def test_equivalent_declarations_build_equal_models(options):
    assert declare_model(**options) == declare_model("exponential(mean=theta)")


@pytest.mark.parametrize(
    "support", ["x >= 0", "x > -1", "0, 1, 2, …", r"x \in \mathbb{N}_0", "[0, inf)"]
)
def test_equivalent_discrete_supports_build_equal_models(support):
    assert declare_model(mass="p(1-p)^x", support=support, where=("0<p<1",)) == declare_model(
        "geometric(p)"
    )


def test_sympy_symbols_keep_their_assumptions():
    x, rate = sp.Symbol("x"), sp.Symbol("lambda", positive=True)
    model = declare_model(density=rate * sp.exp(-rate * x), support=sp.Interval.open(0, sp.oo))
    assert model == declare_model("exponential")
    assert read_formula_in(model, 0.5 * sp.Symbol("lambda")) == model.parameters[0] / 2


def test_the_variable_may_have_another_name():
    model = declare_model(mass="P(X = k) = e^-λ λ^k/k!, k = 0, 1, ...; λ > 0")
    assert (model.samples[0].variable.name, format_names(model.parameters)) == ("k", "lambda")
    assert format_names(declare_model(mass="1/k", support="{1, ..., k}").parameters) == "k"


def test_density_is_split_at_its_breakpoints():
    model = declare_model(density="max(0, 1 - |x|/a)/a", where=("a > 0",))
    a, x = model.symbols["a"], model.symbols["x"]
    assert list_pieces(model) == [(-a, 0, (1 + x / a) / a), (0, a, (1 - x / a) / a)]


def test_breakpoint_is_clamped_to_the_support():
    model = declare_model("truncated(laplace(mu, 1), x > 0)")
    breakpoint_value = sp.Max(0, model.symbols["mu"])
    assert [piece[:2] for piece in list_pieces(model)] == [
        (0, breakpoint_value),
        (breakpoint_value, sp.oo),
    ]


def test_piecewise_mass_is_split_into_points():
    model = declare_model(
        mass="(t/2)^|x| (1 - t)^(1 - |x|)", support="-1 <= x <= 1", where=("0 < t < 1",)
    )
    t = model.symbols["t"]
    assert list_pieces(model) == [(-1, -1, t / 2), (0, 0, 1 - t), (1, 1, t / 2)]
    inflated = declare_model(
        mass="w I(x = 0) + (1 - w)/2^(x + 1)", support="x >= 0", where=("0 < w < 1",)
    )
    assert [piece[:2] for piece in list_pieces(inflated)] == [(0, 0), (1, sp.oo)]


def test_samples_have_separate_sizes_and_covariates():
    model = declare_model("x ~ poisson(a); y ~ poisson(a*t)", covariates=("t",))
    assert [(s.size.name, format_names(s.covariates)) for s in model.samples] == [
        ("n_x", ""),
        ("n_y", "t"),
    ]
    assert (format_names(model.parameters), format_assumptions(model)) == ("a", "a > 0, t > 0")
    assert read_formula_in(model, "sum(t*y)").observations == model.samples[1].observations
    with pytest.raises(InputError, match="n_x and n_y"):
        read_formula_in(model, "sum(x)/n")


def test_a_covariate_may_be_called_x():
    named = declare_model(r"y_i ~ N(\beta x_i, 1)", covariates=("x",))
    typed = declare_model(density="exp(-(y - beta x)^2/2)/sqrt(2 pi)", covariates=("x",))
    assert named == typed and format_names(typed.samples[0].observations.variables) == "y x"


def test_support_may_be_disconnected():
    assert [
        p[:2] for p in list_pieces(declare_model(density="1/2", support="(0, 1) ∪ (2, 3)"))
    ] == [
        (0, 1),
        (2, 3),
    ]


def test_n_may_name_the_trials_only_if_the_size_is_fixed():
    model = declare_model("binomial(n, p)", n=1)
    assert read_formula_in(model, "n") == model.known[0] and model.samples[0].size == 1
    assert read_formula_in(declare_model("poisson", n=5), "n") == 5
    with pytest.raises(InputError, match="n is the sample size"):
        declare_model("binomial(n, p)")


@pytest.mark.parametrize(
    ("text", "mention", "known", "stated"),
    [
        ("poisson", "exp(-c*lambda)", "c", "lambda > 0"),
        ("bernoulli", "p = p0", "p0", "p > 0, p < 1, p0 > 0, p0 < 1"),
        ("bernoulli", "p ~ beta(r, s)", "r s", "p > 0, p < 1, r > 0, s > 0"),
        ("exponential", "P(X > c)", "c", "c > 0, lambda > 0"),
    ],
)
def test_new_names_in_mentions_are_known_constants(text, mention, known, stated):
    model = declare_model(text, [mention])
    assert (format_names(model.known), format_assumptions(model)) == (known, stated)


def test_an_equation_defines_a_name():
    model = declare_model("gamma(a, b)", where=("b = 2a",))
    assert read_formula_in(model, "b") == 2 * model.parameters[0] and len(model.parameters) == 1
    assert read_condition_in(model, "b > 1").lhs == 2 * model.parameters[0]


def test_bare_observation_is_a_statistic_only_for_sample_size_one():
    model = declare_model("poisson", n=1)
    assert read_statistic(model, "2x") == read_formula_in(model, "2x[1]")
    with pytest.raises(InputError, match="not a statistic"):
        read_statistic(declare_model("poisson"), "2x")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "poison(lambda)"}, "did you mean poisson"),
        ({"model": "binomial(10, 1.5)"}, "needs 0 < p < 1"),
        ({"model": "binomial(2.5, p)"}, "m to be an integer"),
        ({"model": "categorical(0.2, 0.3, 0.4)"}, "== 1"),
        ({"model": "gamma(10^9, b)"}, "too large"),
        ({"model": "normal(x, 1)"}, "x is the observation"),
        ({"model": "poisson", "where": ("lambda < 0",)}, "contradict"),
        ({"model": "normal", "where": ("a < b, b < c, c < a",)}, "contradict"),
        ({"model": "normal", "where": ("mu integer, 0 < mu < 1",)}, "mu is an integer"),
        ({"model": "poisson", "where": ("lamda > 1",)}, "did you mean lambda"),
        ({"model": "normal", "mentions": ["mu/sigma"]}, r"sqrt\(sigma2\)"),
        ({"model": "normal", "where": ("x > 0",)}, "truncated"),
        ({"model": "gamma", "known": ("alfa",)}, "no such name"),
        ({"model": "gamma", "known": ("alpha",), "unknown": ("alpha",)}, "both"),
        ({"model": "gamma", "density": "1"}, "exactly one"),
        ({"model": "x ~ gamma; x ~ beta"}, "two samples"),
        ({"density": "1", "support": "(1, 0)"}, "support is empty"),
        ({"density": "exp(-x)", "support": "y > 0"}, "says nothing of the variable x"),
        ({"mass": "2^-x", "support": "N"}, "ambiguous"),
        ({"density": "\theta x"}, "backslash"),
    ],
)
def test_invalid_declaration_raises_input_error(options, cause):
    with pytest.raises(InputError, match=cause):
        declare_model(**options)


def test_require_parameters_rejects_a_model_without_parameters():
    require_parameters(declare_model("poisson"))
    with pytest.raises(InputError, match="lambda is known"):
        require_parameters(declare_model("poisson", known=("λ",)))


def test_family_file_is_loaded_and_validated(tmp_path):
    path = tmp_path / "lomax.toml"
    path.write_text(
        "name = 'Lomax'\ndensity = '\\frac{a s^a}{(x + s)^{a + 1}}'\nsupport = 'x > 0'\n"
        "arguments = ['s', 'a']\nwhere = 'a, s > 0'\nknown = ['s']\n"
    )
    assert (declare_model(path).name, format_names(declare_model(path).parameters)) == (
        "Lomax",
        "a",
    )
    assert format_names(declare_model(str(path), unknown=("s",)).parameters) == "s a"
    path.write_text("density = 'x'\nsupport = '(0, 1)'\n")
    with pytest.raises(InputError, match="integrates to 1/2"):
        declare_model(path)


def test_model_file_is_loaded_and_validated(tmp_path):
    path = tmp_path / "arms.toml"
    path.write_text("model = ['x ~ poisson(a)', 'y ~ poisson(b*t)']\ncovariates = ['t']\nn = 4\n")
    assert declare_model(path) == declare_model(
        "x ~ poisson(a); y ~ poisson(b*t)", covariates=("t",), n=4
    )
    path.write_text("model = 'poisson'\ncovariate = 't'\n")
    with pytest.raises(InputError, match=r"arms\.toml.*did you mean 'covariates'"):
        declare_model(path)


SEED_DECLARATIONS = [
    {"model": "gamma(shape=a, scale=1/b)", "where": "a > 1"},
    {"model": "x ~ uniform(0, a); y ~ binomial(m, p)", "where": "0 < p < 1/2"},
    {"model": "censored(exponential(a), x >= c)", "where": "c > 1"},
    {"density": "exp(-|x - a|/b)/(2b)", "support": "(-inf, inf)", "where": "b > 0"},
    {"mass": "p^I(x == 1) (1 - p)^I(x == 2)", "support": "x = 1, 2", "where": "0 < p < 1"},
    {"cdf": "x^a", "support": "0 < x < 1", "where": "a > 0"},
]
REPLACEMENT_TOKENS = (
    "x",
    "a",
    "n",
    "0",
    "1",
    "-1",
    "inf",
    "pi",
    "1/x",
    "|x|",
    "a^2",
    "<",
    "=",
    "!=",
    ",",
    "",
)


@pytest.mark.parametrize("seed", range(2))
def test_mutated_declaration_builds_or_raises_input_error(seed):
    rng, built_count = random.Random(seed), 0
    for _ in range(40):
        options = dict(rng.choice(SEED_DECLARATIONS))
        field = rng.choice(list(options))
        text = options[field]
        word = rng.choice(list(re.finditer(r"\w+|[<>=]+", text)))
        options[field] = text[: word.start()] + rng.choice(REPLACEMENT_TOKENS) + text[word.end() :]
        with suppress(InputError):
            built_count += bool(declare_model(**options).samples[0].family.pieces)
    assert built_count > 1
