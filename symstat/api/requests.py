"""The table of commands and options, shared by the CLI, notes and the Python API.

A command is implemented by `plan(request)` in the module of its name in `commands`. This module
does not import SymPy.
"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from pathlib import Path
from typing import Any, Literal

from symstat.builder.declaration import Declaration
from symstat.distributions.toml_files import MAX_LIST_LENGTH
from symstat.errors import InputError, require_known
from symstat.io.read_options import DELIMITERS
from symstat.records import record
from symstat.results import kinds
from symstat.results.names import find_topic

DEFAULT_TIMEOUT = 20.0
_MAX_SAMPLE_SIZE = 10**9
_RESULT_NAME = re.compile(r"[^\s,\[]+(?:\[(?:[^\[\]]|\[[^\[\]]*\])*\]?)?")


@record
class Option:
    """An option of a command. Kind `many` is repeatable; `names` is also comma-separated.

    `results` is like `names`, but keeps a comma in brackets, and its `choices` are only
    completions. The values of these kinds become tuples.
    """

    name: str
    metavar: str
    help: str
    kind: Literal["text", "many", "names", "results", "flag", "count"] = "text"
    choices: tuple[str, ...] = ()
    required: bool = False


@record
class Command:
    """A command. Its required `arguments` follow MODEL on the command line, in order."""

    name: str
    summary: str
    example: str
    options: tuple[Option, ...]
    arguments: tuple[Option, ...] = ()


MODEL_OPTIONS = (
    Option("density", "FORMULA", "A density in x, in place of MODEL."),
    Option("mass", "FORMULA", "A mass function on the integers, in place of MODEL."),
    Option("cdf", "FORMULA", "A distribution function, in place of MODEL."),
    Option("support", "RANGE", "Where x lies: '0 < x < 1', '[0, inf)', 'x = 0, 1, ...'."),
    Option("where", "CONDITION", "A constraint: 'theta > 0', 'k integer'. Repeatable.", "many"),
    Option("known", "NAMES", "Parameters to treat as known.", "names"),
    Option("unknown", "NAMES", "Free a parameter that is customarily known.", "names"),
    Option("n", "SIZE", "Fix the sample size.", "count"),
    Option("covariate", "NAMES", "Names that are fixed covariates.", "names"),
    Option("factor", "NAMES", "Covariates whose levels index parameters, as in mu[g].", "names"),
    Option("variables", "NAMES", "The variables of a joint density or mass function.", "names"),
    Option("latent", "NAMES", "Variables that are not observed.", "names"),
)

_TARGET = Option("target", "FORMULA", "The function of the parameters to estimate.")
_TARGETS = Option("target", "FORMULA", "What to estimate; by default each parameter.", "many")
_LOSS = (
    Option("loss", "FORMULA", "A loss in the action a; by default squared error."),
    Option("action", "NAME", "Another name for the action."),
)
_SHEET = Option("sheet", "NAME", "The sheet of an .xlsx workbook, by name or number.")
_READ_OPTIONS = (
    Option("column", "NAME", "The column of the data to use, or 'y=weight,t=age'."),
    Option("weights", "COLUMN", "The column of frequency weights, or none."),
    _SHEET,
    Option("header", "ROW", "The number of the header row, or none."),
    Option("rows", "RANGES", "The rows that hold data, such as 2-40,45-."),
    Option("delimiter", "NAME", "What separates the cells.", choices=tuple(DELIMITERS)),
    Option("decimal", "MARK", "The decimal mark.", choices=("point", "comma")),
    Option("comments", "ACTION", "For rows that start with #.", choices=("skip", "keep")),
)
_DATA = (
    Option("data", "FILE", "A file or a list of numbers, to give numbers too."),
    *_READ_OPTIONS,
)
_LEVEL = Option(
    "level", "LEVEL", "The level of the interval, such as 0.9 or '1 - alpha'; by default 0.95."
)
_ONLY = Option("only", "NAMES", "The topics or results to give, in order.", "results")
_TOPICS = tuple(kinds.TOPICS)

_COMMANDS = (
    Command(
        "derive",
        "Derive a model's likelihood, information, sufficient statistics and estimators.",
        "derive 'poisson(lambda)' --target 'exp(-lambda)'",
        (
            replace(_ONLY, help=f"{_ONLY.help} The topics: {', '.join(_TOPICS)}.", choices=_TOPICS),
            Option("all", "", "Every topic, not only the first eight.", "flag"),
            _TARGETS,
            Option("moments", "TERMS", "The moments to match, such as 'x,log(x)'."),
            Option("truth", "MODEL", "The true distribution of the data, for misspecification."),
            *_DATA,
        ),
    ),
    Command(
        "estimator",
        "Find the law, bias, risk and other properties of a statistic.",
        "estimator 'uniform(0, theta)' 'max(x)' --target theta",
        (
            _TARGET,
            *_LOSS,
            Option("independent-of", "STATISTIC", "A statistic, for Basu's theorem."),
        ),
        (Option("statistic", "STATISTIC", "The statistic."),),
    ),
    Command(
        "compare",
        "Set the risks of estimators side by side.",
        "compare normal 'var(x)' 'c*var(x)' --target sigma2",
        (_TARGET, *_LOSS),
        (Option("statistics", "STATISTIC...", "The estimators.", "many"),),
    ),
    Command(
        "check",
        "Say whether an answer is right, and if not, why.",
        "check exponential 'umvue[lambda]' '1/mean(x)'",
        (Option("column", "NAME", "The column of answers; by default 'answer'."), _SHEET),
        (
            Option("result", "RESULT", "The name of a result of derive."),
            Option("answer", "ANSWER", "A formula, or a CSV or .xlsx file of them."),
        ),
    ),
    Command(
        "test",
        "Derive a test of a hypothesis, with its p-value and power.",
        "test 'normal(mu, 1)' --null 'mu <= 0' --size 0.05",
        (
            Option("null", "CONDITION", "The null hypothesis.", required=True),
            Option("alternative", "CONDITION", "The alternative; by default the complement."),
            Option("size", "SIZE", "The size of the test, a number or a symbol; by default 0.05."),
            Option("method", "METHOD", "A large-sample test.", choices=("lr", "wald", "score")),
            Option("reject", "CONDITION", "A region of your own, to find its size and power."),
            Option("power", "POWER", "A required power, to find the sample size for it."),
            Option("at", "CONDITION", "Where that power is required, such as 'mu = 1'."),
            *_DATA,
        ),
    ),
    Command(
        "interval",
        "Derive a confidence interval.",
        "interval exponential --target lambda --level 0.9",
        (
            _TARGETS,
            _LEVEL,
            Option(
                "method",
                "METHOD",
                "How to build it; by default exact, where an exact interval is found.",
                choices=(
                    "exact",
                    "shortest",
                    "wald",
                    "score",
                    "likelihood",
                    "hoeffding",
                    "bootstrap",
                ),
            ),
            Option("side", "SIDE", "A one-sided bound.", choices=("lower", "upper")),
            *_DATA,
        ),
    ),
    Command(
        "bayes",
        "Derive the posterior, Bayes estimators and predictive law.",
        "bayes 'bernoulli(p)' --prior 'p ~ beta(r, s)'",
        (
            Option(
                "prior", "PRIOR", "'p ~ beta(r, s)', conjugate, jeffreys or flat.", required=True
            ),
            _TARGETS,
            *_LOSS,
            _LEVEL,
            Option(
                "minimax", "", "Find the risk of the Bayes rule, and when it is minimax.", "flag"
            ),
            *_DATA,
        ),
    ),
    Command(
        "fit",
        "Fit a model to data by maximum likelihood.",
        "fit gamma lifetimes.csv",
        (
            _TARGETS,
            Option("versus", "MODEL", "Another model, to rank by AIC. Repeatable.", "many"),
            Option("bias", "", "Also give the estimates less their bias of order 1/n.", "flag"),
            Option("local", "", "If the likelihood is unbounded, give a local maximum.", "flag"),
            Option("method", "NAME", "How to maximize the likelihood.", choices=("direct", "em")),
            Option("bootstrap", "COUNT", "Resamples, for bootstrap intervals.", "count"),
            _LEVEL,
            *_READ_OPTIONS,
        ),
        (Option("data", "DATA", "A file, - for standard input, or a list of numbers."),),
    ),
)
COMMANDS = {
    c.name: c if c.name == "derive" else replace(c, options=(*c.options, _ONLY)) for c in _COMMANDS
}


@record
class Request:
    """A command, its model and a value for each of its options: `request["target"]`."""

    command: str
    declaration: Declaration
    values: Mapping[str, Any]
    timeout: float = DEFAULT_TIMEOUT

    def __getitem__(self, option: str) -> Any:
        return self.values[option]

    def list_input_files(self, directory: Path = Path()) -> list[Path]:
        """Return the absolute path of each value that may name a file, relative to `directory`."""
        models = [self.declaration.model, self.values.get("truth"), *self.values.get("versus", ())]
        names = [str(m).strip() for m in models if str(m).strip().lower().endswith(".toml")]
        files = [self.values.get("data"), self.values.get("answer")]
        names += [os.fspath(file) for file in files if isinstance(file, str | os.PathLike)]
        return [(directory / name).absolute() for name in names]


def make_request(command: str, options: Mapping[str, Any]) -> Request:
    """Build a request from `options` by name, including `model` and `timeout`, and validate
    them.
    """
    require_known("command", command, COMMANDS)
    spec = COMMANDS[command]
    command_options = (*spec.arguments, *spec.options)
    options = {
        name.replace("_", "-"): value for name, value in options.items() if value is not None
    }
    for name in options:
        require_known(
            "option", name, ["model", "timeout", *(o.name for o in MODEL_OPTIONS + command_options)]
        )
    values = {
        option.name: _normalize_value(option, options.get(option.name))
        for option in command_options
    }
    for option in command_options:
        if _is_missing(values[option.name]) and (option.required or option in spec.arguments):
            usage = f"--{option.name}" if option.required else option.metavar
            raise InputError(f"{command} needs {usage}, as in: symstat {spec.example}")
    # The names of another command's results depend on its plan, which validates them.
    for name in values["only"] if command == "derive" else ():
        find_topic(name)
    timeout = options.get("timeout", DEFAULT_TIMEOUT)
    if not isinstance(timeout, int | float) or not 0 < timeout <= 10**6:
        raise InputError("the timeout must be a positive number of seconds, at most 1000000")
    return Request(command, create_declaration(options), values, timeout)


def create_declaration(options: Mapping[str, Any]) -> Declaration:
    """Return the declaration of the model that `options` describe."""
    values = {
        option.name: _normalize_value(option, options.get(option.name)) for option in MODEL_OPTIONS
    }
    if (values["n"] or 0) > _MAX_SAMPLE_SIZE:
        raise InputError(f"n is too large: the limit is {_MAX_SAMPLE_SIZE:,}")
    return Declaration(
        model=options.get("model"),
        covariates=values.pop("covariate"),
        factors=values.pop("factor"),
        **values,
    )


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, tuple) and not value)


def _normalize_value(option: Option, value: Any) -> Any:
    if option.kind == "flag":
        return bool(value)
    if option.kind == "count":
        is_integer = isinstance(value, Integral) and not isinstance(value, bool)
        if value is not None and not (is_integer and value >= 1):
            raise InputError(f"{option.name} must be a positive integer; got {value!r}")
        return value and int(value)
    if option.kind == "text":
        return None if value is None else _normalize_item(option, value)
    items = () if value is None else value if isinstance(value, list | tuple) else (value,)
    if option.kind == "names":
        items = [name for item in items for name in str(item).replace(",", " ").split()]
    if option.kind == "results":
        items = [name for item in items for name in _RESULT_NAME.findall(str(item))]
    if len(items) > MAX_LIST_LENGTH:
        raise InputError(f"{option.name} has too many entries: the limit is {MAX_LIST_LENGTH}")
    return tuple(_normalize_item(option, item) for item in items)


def _normalize_item(option: Option, value: Any) -> Any:
    """Validate `value` against the choices of `option`, and convert an int or float to a string."""
    if option.choices and option.kind == "text":
        value = str(value).lower().replace("_", "-")
        require_known(option.name, value, option.choices)
    return str(value) if type(value) in (int, float) else value
