"""`symstat.model(...)` and its return type, which has a method for every command."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import sympy as sp

from symstat.api.derivation import Derivation, Grade
from symstat.api.evaluation import collect_values, draw_samples, evaluate_formula, solve_equations
from symstat.api.export import export_formula
from symstat.api.jupyter import ByParameter, Components
from symstat.api.latex_names import register_latex_names
from symstat.api.process_worker import ProcessWorker
from symstat.api.requests import DEFAULT_TIMEOUT, Request, create_declaration, make_request
from symstat.api.thread_worker import ThreadWorker
from symstat.api.values import Equations, Value
from symstat.builder.build import build_model, read_formula_in
from symstat.engine.result import Plan
from symstat.errors import InputError
from symstat.render.page_builder import PageBuilder
from symstat.results import kinds
from symstat.results.kind import ResultKind
from symstat.runtime.worker_client import Report

Formula: TypeAlias = str | sp.Basic | float
FormulaOrList: TypeAlias = Formula | Sequence[Formula]

_TIMED_OUT_VALUE = Value("unsolved", reason="the time allowed ran out")


def model(
    family: str | os.PathLike[str] | None = None,
    *,
    density: Formula | None = None,
    mass: Formula | None = None,
    cdf: Formula | None = None,
    support: Formula | None = None,
    where: FormulaOrList = (),
    known: FormulaOrList = (),
    unknown: FormulaOrList = (),
    n: int | None = None,
    covariate: FormulaOrList = (),
    factor: FormulaOrList = (),
    variables: FormulaOrList = (),
    latent: FormulaOrList = (),
    timeout: float = DEFAULT_TIMEOUT,
    isolated: bool = False,
) -> Model:
    """Return a model from the catalog, a file, or a density as text or SymPy.

    Each call on the model returns at most `timeout` seconds after reading its input. With
    `isolated`, each runs in a child process, which is killed at the timeout. Invalid input raises
    `InputError`.
    """
    options = {
        "model": os.fspath(family) if isinstance(family, os.PathLike) else family,
        "density": density,
        "mass": mass,
        "cdf": cdf,
        "support": support,
        "where": where,
        "known": known,
        "unknown": unknown,
        "n": n,
        "covariate": covariate,
        "factor": factor,
        "variables": variables,
        "latent": latent,
        "timeout": timeout,
    }
    return Model(options, isolated)


def _flatten_arguments(*arguments: Any) -> tuple[Any, ...]:
    """Return `arguments` as one tuple, with each list or tuple among them unpacked."""
    return tuple(
        x for item in arguments for x in (item if isinstance(item, list | tuple) else [item])
    )


class Model:
    """A statistical model. Make one with `symstat.model`.

    A method that takes a target returns that target's result, or without one a dict by parameter.
    A result that does not exist raises `DoesNotExist`, and one that was not found `Unsolved`.
    """

    def __init__(self, options: dict[str, Any], isolated: bool) -> None:
        self._options, self._isolated = options, isolated
        self._model = build_model(create_declaration(options))
        self._worker = ThreadWorker()
        register_latex_names(self._model.symbols.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return Model, (self._options, self._isolated)

    def __repr__(self) -> str:
        return self._describe_model().text(detail="answer")

    def _repr_markdown_(self) -> str:
        return self._describe_model().markdown(detail="answer")

    def _describe_model(self) -> Derivation:
        return Derivation({}, PageBuilder(Plan(self._model, ())).page)

    @property
    def parameters(self) -> tuple[sp.Symbol, ...]:
        """The unknown parameters, in the order of the information matrix."""
        return tuple(map(export_formula, self._model.parameters))

    @property
    def symbols(self) -> dict[str, sp.Symbol]:
        """Every symbol by name: parameters, known constants, variables and sample sizes."""
        return {name: export_formula(symbol) for name, symbol in self._model.symbols.items()}

    def __getitem__(self, formula: str) -> sp.Expr:
        """Parse `formula` in the model's symbols: `m["alpha"]`, `m["sum(log(x))/n"]`."""
        return export_formula(read_formula_in(self._model, formula))

    def evaluate(self, formula: Any, data: Any = None, /, **values: Any) -> Any:
        """The number for a formula or `Equations`, or a dict of numbers for a dict of them.

        `data` is the sample, or a mapping of samples and values, and `values` give other symbols by
        name. The observations lie along the last axis, so a table gives one number for each row.
        Python reserves the word `lambda`, so write `lambda_=2`.
        """
        if isinstance(formula, Mapping):
            numbers = {key: self.evaluate(part, data, **values) for key, part in formula.items()}
            return ByParameter(numbers) if isinstance(formula, ByParameter) else numbers
        values = collect_values(self._model, data, values)
        if isinstance(formula, Equations):
            return solve_equations(
                self._model, formula, values, lambda r: self._run_request(r).results
            )
        if isinstance(formula, tuple | list):
            return tuple(self.evaluate(part, None, **values) for part in formula)
        expr = formula if isinstance(formula, sp.Basic | sp.MatrixBase) else self[str(formula)]
        return evaluate_formula(self._model, expr, values)

    def sample(self, size: int | tuple[int, ...], seed: Any = None, **parameters: Any) -> Any:
        """Random observations: `m.sample(100, seed=1, lambda_=2)`.

        `size` may be a shape, such as `(replicates, n)`, and `seed` is what
        `numpy.random.default_rng` takes. `parameters` give every parameter, constant and covariate.
        A model of several samples gives a dict by name, and `n_y=5` overrides one size.
        """
        return draw_samples(self._model, size, seed, collect_values(self._model, None, parameters))

    def _run_command(self, command: str, **options: Any) -> Derivation:
        figures = _flatten_arguments(options.pop("figures", ()))
        return self._run_request(make_request(command, self._options | options), figures)

    def _run_request(self, request: Request, figures: tuple[str, ...] = ()) -> Derivation:
        reports: list[Report] = []
        if self._isolated:
            with ProcessWorker() as worker:
                worker.run(request, reports.append, with_values=True, figures=figures)
        else:
            reports = self._worker.collect_reports(request, {"figures": figures})
        results = dict.fromkeys(reports[0].pending, _TIMED_OUT_VALUE)
        for report in reports:
            results |= report.values
        # The source of an implicit result must not keep the request's data alive.
        cleared = {
            key: None for key in ("data", "column", "weights", "sheet") if key in request.values
        }
        source = replace(request, values={**request.values, **cleared})
        for name, value in results.items():
            if isinstance(value.answer, Equations):
                results[name] = replace(value, answer=replace(value.answer, source=(source, name)))
        result_type = Grade if request.command == "check" else Derivation
        return result_type(results, reports[-1].page, tuple(request.list_input_files()))

    def derive(self, *topics: str, target: FormulaOrList = (), **options: Any) -> Derivation:
        """Derive `topics`, or the default eight. `options` are those of the command."""
        only = _flatten_arguments(*topics, options.pop("only", ()))
        return self._run_command("derive", only=only, target=target, **options)

    def estimator(self, statistic: Formula, **options: Any) -> Derivation:
        """The properties of a statistic: `m.estimator("max(x)", target="theta")["bias"]`."""
        return self._run_command("estimator", statistic=statistic, **options)

    def compare(self, *statistics: Formula, **options: Any) -> Derivation:
        """The risks of estimators of one `target`, and which dominates."""
        return self._run_command("compare", statistics=_flatten_arguments(*statistics), **options)

    def check(self, result: str, answer: Formula, **options: Any) -> Derivation:
        """Grade an answer. The result is true if it is correct: `if m.check("mle", "mean(x)"):`."""
        return self._run_command("check", result=result, answer=answer, **options)

    def test(self, null: Formula, alternative: Formula | None = None, **options: Any) -> Derivation:
        """A test of the null hypothesis: `m.test("mu <= 0", size=0.05)["power"]`."""
        return self._run_command("test", null=null, alternative=alternative, **options)

    def interval(self, target: FormulaOrList = (), **options: Any) -> Derivation:
        """A confidence interval: `m.interval("lambda", level=0.9)["lower"]`."""
        return self._run_command("interval", target=target, **options)

    def bayes(self, prior: str, **options: Any) -> Derivation:
        """The posterior and the results derived from it: `m.bayes("jeffreys")["posterior"]`."""
        return self._run_command("bayes", prior=prior, **options)

    def fit(self, data: Any, **options: Any) -> Derivation:
        """Estimates from an array, a data frame or a file: `m.fit(xs).results["aic"].number`."""
        return self._run_command("fit", data=data, **options)

    def _derive_answers(self, kind: ResultKind, **options: Any) -> list[Any]:
        derivation = self.derive(kinds.get_topic(kind).name, **options)
        return [derivation[entry.name] for entry in derivation.page.list_results(kind)]

    def _derive_answer(self, kind: ResultKind) -> Any:
        """Return the answer of `kind`. Raise `KeyError` if each of several samples has its own."""
        return self.derive(kinds.get_topic(kind).name)[kind.name]

    def _derive_by_target(
        self, kind: ResultKind, target: Formula | None = None, **options: Any
    ) -> Any:
        if isinstance(target, list | tuple):
            raise InputError("give one target here, or several to derive(target=[...])")
        answers = self._derive_answers(kind, target=() if target is None else target, **options)
        if target is not None:
            return answers[0]
        return ByParameter(zip(self.parameters, answers, strict=True))

    def likelihood(self) -> sp.Expr:
        return self._derive_answer(kinds.LIKELIHOOD)

    def loglikelihood(self) -> sp.Expr:
        return self._derive_answer(kinds.LOGLIKELIHOOD)

    def score(self) -> sp.Matrix:
        """The gradient of the log-likelihood, as a column."""
        return sp.Matrix(list(self._derive_by_target(kinds.SCORE).values()))

    def information(self) -> sp.Matrix:
        """The Fisher information of the whole sample."""
        size = len(self.parameters)
        return sp.Matrix(size, size, self._derive_answers(kinds.INFORMATION))

    def natural_parameter(self) -> tuple[sp.Expr, ...]:
        return Components(self._derive_answer(kinds.NATURAL_PARAMETER))

    def natural_statistic(self) -> tuple[sp.Expr, ...]:
        return Components(self._derive_answer(kinds.NATURAL_STATISTIC))

    def sufficient(self) -> tuple[sp.Expr, ...]:
        """A minimal sufficient statistic."""
        return Components(self._derive_answer(kinds.SUFFICIENT))

    def complete(self) -> bool:
        """Whether the minimal sufficient statistic is complete."""
        return bool(self._derive_answer(kinds.COMPLETE))

    def crlb(self, target: Formula | None = None) -> Any:
        """The Cramér–Rao lower bound."""
        return self._derive_by_target(kinds.CRLB, target)

    def attained(self, target: Formula | None = None) -> Any:
        """Whether an unbiased estimator attains the Cramér–Rao bound."""
        return self._derive_by_target(kinds.ATTAINED, target)

    def mle(self, target: Formula | None = None) -> Any:
        """The maximum likelihood estimator, as `Equations` where it has no closed form."""
        return self._derive_by_target(kinds.MLE, target)

    def umvue(self, target: Formula | None = None) -> Any:
        """The uniformly minimum variance unbiased estimator."""
        return self._derive_by_target(kinds.UMVUE, target)

    def umvue_variance(self, target: Formula | None = None) -> Any:
        return self._derive_by_target(kinds.UMVUE_VARIANCE, target)

    def mean(self) -> sp.Expr:
        return self._derive_answer(kinds.MEAN)

    def variance(self) -> sp.Expr:
        return self._derive_answer(kinds.VARIANCE)

    def mgf(self) -> sp.Expr:
        return self._derive_answer(kinds.MGF)

    def cdf(self) -> sp.Expr:
        return self._derive_answer(kinds.CDF)

    def method_of_moments(self, target: Formula | None = None, moments: str | None = None) -> Any:
        return self._derive_by_target(kinds.MOM, target, moments=moments)

    def asymptotic_variance(self, target: Formula | None = None) -> Any:
        """The variance of the limiting distribution of √n times the error of the MLE."""
        return self._derive_by_target(kinds.ASYMPTOTIC_VARIANCE, target)

    def entropy(self) -> sp.Expr:
        return self._derive_answer(kinds.ENTROPY)

    def kl(self) -> sp.Expr:
        """The Kullback–Leibler divergence to the member whose parameters end in `_1`."""
        return self._derive_answer(kinds.KL)

    def identifiable(self) -> bool:
        return bool(self._derive_answer(kinds.IDENTIFIABLE))
