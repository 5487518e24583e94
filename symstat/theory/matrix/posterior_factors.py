"""Splitting a posterior kernel into normal and Wishart factors, one parameter at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import sympy as sp

from symstat.algebra.display_nodes import Given, choose_unused_name
from symstat.algebra.functions import Law
from symstat.algebra.matrix.compact_form import compact
from symstat.algebra.matrix.nodes import (
    MatrixInverse,
    MatrixVariable,
    MultivariateLogGamma,
    Structure,
    get_shape,
    is_matrix,
)
from symstat.algebra.matrix.normal_form import expand_logarithm, normalize, split_content
from symstat.algebra.matrix.operations import (
    invert,
    make_determinant,
    make_identity,
    make_quadratic_form,
    make_trace,
)
from symstat.algebra.sample import Summary
from symstat.builder.matrix.families import build_matrix_family
from symstat.builder.named_families import build_named_family
from symstat.engine.solver import DeclinedError
from symstat.engine.step import Chain, Line, make_definition, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.bayes.labels import list_data_symbols
from symstat.theory.matrix.kernels import find_normal_kernel, find_wishart_kernel
from symstat.theory.matrix.statistics import simplify_matrix


@record
class NormalFactor:
    """`parameter` is normal given the parameters of the later factors."""

    parameter: sp.Symbol
    mean: sp.Expr
    covariance: sp.Expr

    @property
    def distribution(self) -> sp.Expr:
        family = "multivariate_normal" if is_matrix(self.parameter) else "normal"
        return Law(family, self.mean, self.covariance)


@record
class ScaleFactor:
    """`parameter`^`power` is Wishart with `degrees` and the inverse scale matrix `rate`.

    In the joint density, with the other parameters at their modes, it has `mode_degrees`.
    """

    parameter: sp.Symbol
    power: sp.Expr
    degrees: sp.Expr
    rate: sp.Expr
    mode_degrees: sp.Expr

    @property
    def distribution(self) -> sp.Expr:
        if not is_matrix(self.parameter):
            return Law(
                "gamma" if self.power == 1 else "inverse_gamma", self.degrees / 2, self.rate / 2
            )
        if self.power == 1:
            return Law("wishart", self.degrees, invert(self.rate))
        return Law("inverse_wishart", self.degrees, self.rate)


PosteriorFactor = NormalFactor | ScaleFactor


def build_density(distribution: Law, parameter: sp.Symbol) -> sp.Expr:
    if isinstance(parameter, MatrixVariable):
        return build_matrix_family(distribution, parameter).density
    symbols = [sp.Dummy(positive=True) for _ in distribution.arguments]
    density = build_named_family(Law(distribution.family, *symbols), parameter).density
    return density.xreplace(dict(zip(symbols, distribution.arguments, strict=True)))


@dataclass
class KernelFactorization:
    """Integrates the parameters of `model` out of `log_kernel` in turn, and explains each.

    The kernel is conditional on the parameters in `fixed`. `definitions` has the names, such as Vₙ,
    that the `factors` and the remaining kernel contain.
    """

    model: StatisticalModel
    log_kernel: sp.Expr
    fixed: Sequence[sp.Symbol]
    subscript: str
    # The sums of squares and the deviations that a formula should keep together.
    groups: Sequence[sp.Expr]
    factors: list[PosteriorFactor] = field(default_factory=list)
    definitions: dict[sp.Symbol, sp.Expr] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)
    # The part of `log_kernel` that the integrals added, without which it is a maximum.
    _log_volume: sp.Expr = sp.S.Zero

    def expand_names(self, expr: sp.Basic) -> sp.Basic:
        for name, value in reversed(self.definitions.items()):
            inverse = (
                {MatrixInverse(name): invert(value)} if isinstance(value, MatrixInverse) else {}
            )
            expr = expr.xreplace({name: value, **inverse})
        return expr

    def _define_name(self, letters: str, value: sp.Expr, structure: Structure) -> sp.Symbol:
        used_names = {*self.model.symbols, *(name.name for name in self.definitions)}
        text = choose_unused_name(
            [f"{letter}_{self.subscript}" for letter in letters.split()], used_names
        )
        name = (
            MatrixVariable(text, *get_shape(value), structure)
            if is_matrix(value)
            else sp.Symbol(text, **{"real" if structure == "general" else "positive": True})
        )
        self.definitions[name] = value
        self.lines.append(make_definition(name, value))
        return name

    def _state_factor(self, factor: PosteriorFactor) -> Chain:
        self.factors.append(factor)
        integrated = [earlier.parameter for earlier in self.factors]
        given = [*(p for p in self.model.parameters if p not in integrated), *self.fixed]
        subject = Given(factor.parameter, *given, *list_data_symbols(self.model))
        return make_relation(subject, "~", factor.distribution, key=True)

    def integrate_location(self, theta: sp.Symbol) -> None:
        kernel = find_normal_kernel(self.log_kernel, theta)
        if kernel is None or get_shape(theta)[1] != 1:
            raise DeclinedError("the posterior is not a normal kernel in the vector {}", theta)
        content, primitive = split_content(kernel.precision)
        scale = content.as_independent(*self.model.parameters, as_Add=False)[1]
        self.lines.append(make_sentence("The exponent is quadratic in {}. With", theta))
        covariance, mean = kernel.covariance, simplify_matrix(kernel.mean, self.model)
        if is_matrix(theta) and (primitive.is_Add or primitive.has(Summary)):
            inverse = invert(normalize(kernel.precision / scale))
            name = self._define_name("V U", inverse, "positive definite")
            covariance, mean = name / scale, name * compact(kernel.linear / scale)
        if self.model.has_parameter(self.expand_names(mean)):
            raise DeclinedError(
                "the joint posterior was not recognized: the conditional mean of {} depends "
                "on another parameter",
                theta,
            )
        mean = self._define_name("m c", mean, "general")
        square = make_quadratic_form(theta - mean, invert(covariance))
        self.lines += [
            make_sentence("completing the square leaves the kernel {}, so", sp.exp(-square / 2)),
            self._state_factor(NormalFactor(theta, mean, covariance)),
        ]
        volume = expand_logarithm(make_determinant(2 * sp.pi * covariance)) / 2
        constant = self.log_kernel.xreplace({theta: sp.S.Zero})
        self.log_kernel = constant + make_quadratic_form(mean, invert(covariance)) / 2 + volume
        self._log_volume += volume

    def integrate_scale(self, theta: sp.Symbol) -> None:
        kernel = find_wishart_kernel(self.log_kernel, theta)
        at_mode = find_wishart_kernel(self.log_kernel - self._log_volume, theta)
        if (
            kernel is None
            or at_mode is None
            or abs(kernel.power) != 1
            or self.model.has_parameter(kernel.rate)
        ):
            raise DeclinedError("the posterior is not a gamma or Wishart kernel in {}", theta)
        opening = (
            "The kernel in {} is" if not self.factors else "Integrating that out leaves, in {},"
        )
        has_long_inverse = any(
            inverse.operand.is_Add
            for inverse in self.expand_names(kernel.rate).atoms(MatrixInverse)
        )
        rate = kernel.rate if has_long_inverse else self.expand_names(kernel.rate)
        rate = simplify_matrix(rate, self.model, self.groups)
        power = theta if kernel.power == 1 else invert(theta)
        start = len(self.lines)
        if is_matrix(theta):
            name = self._define_name("Psi A", rate, "positive definite")
        else:
            name = 2 * self._define_name(
                "b q", sp.Add(*(t / 2 for t in sp.Add.make_args(rate))), "positive definite"
            )
        trace = make_trace(power * name) / 2
        displayed = make_determinant(theta) ** kernel.exponent * sp.exp(-trace)
        self.lines[start:start] = [
            make_sentence(opening, theta),
            Chain(displayed),
            make_sentence("where"),
        ]
        factor = ScaleFactor(
            theta, kernel.power, kernel.degrees_of_freedom, name, at_mode.degrees_of_freedom
        )
        self.lines += [make_sentence("So"), self._state_factor(factor)]
        # The integral is the kernel over the density at any point, such as the identity.
        log_density = expand_logarithm(build_density(factor.distribution, theta))
        remainder = self.log_kernel + make_trace(power * kernel.rate) / 2 - log_density - trace
        self.log_kernel = normalize(remainder.xreplace({theta: make_identity(get_shape(theta)[0])}))

    def compute_integral(self) -> sp.Expr:
        """Return the integral of the kernel, once every parameter is integrated out."""
        powers: dict[sp.Expr, sp.Expr] = {}
        exponents = []
        for term in sp.Add.make_args(normalize(self.log_kernel)):
            coefficient, logarithm = term.as_independent(sp.log, sp.loggamma, as_Add=False)
            if isinstance(logarithm, sp.log | sp.loggamma):
                base = logarithm.args[0] if logarithm.func is sp.log else sp.gamma(*logarithm.args)
                for factor in sp.Mul.make_args(base):
                    powers[factor] = powers.get(factor, 0) + coefficient
            elif term.has(MultivariateLogGamma):
                powers[sp.exp(term)] = sp.S.One
            else:
                exponents.append(term)
        factors = (base ** sp.factor(exponent) for base, exponent in powers.items())
        return sp.Mul(*factors, sp.exp(simplify_matrix(sp.Add(*exponents), self.model)))
