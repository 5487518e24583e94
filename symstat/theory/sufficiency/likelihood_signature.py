"""What the log-likelihood, as a function of one parameter, identifies about each observation."""

from __future__ import annotations

from functools import cached_property

import sympy as sp

from symstat.algebra.display_nodes import make_label
from symstat.algebra.functions import Indicator
from symstat.algebra.separation_of_variables import SeparatedTerm, VariableSeparator
from symstat.engine.step import Line, Sentence
from symstat.models.family import Family, Piece
from symstat.models.model import StatisticalModel
from symstat.models.univariate_sample import UnivariateSample
from symstat.numeric.test_points.probes import build_parameter_probes, build_support_probes
from symstat.numeric.values import Point
from symstat.records import record

_NOT_ANALYTIC = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Piecewise, Indicator, sp.floor, sp.ceiling)


@record
class LikelihoodSignature:
    """As a function of `parameter`, the log-likelihood identifies each observation's
    `identified_term`.

    `argument` proves that infinitely many of the functions θ ↦ log f(x; θ) are independent, and
    `followup_lines` recover `identified_term` from them, possibly only `up_to_sign`. It is None if
    nothing could be recovered.
    """

    parameter: sp.Symbol
    identified_term: sp.Expr | None
    argument: Sentence
    up_to_sign: bool = False
    followup_lines: tuple[Line, ...] = ()


@record
class LogDensitySection:
    """The log-density on one piece of the support, with all parameters but `theta` held fixed."""

    log_density: sp.Expr
    theta: sp.Symbol
    piece: Piece
    sample: UnivariateSample
    model: StatisticalModel

    @cached_property
    def splitter(self) -> VariableSeparator:
        return VariableSeparator(
            (self.theta,), (self.sample.variable,), self.model.domain.make_strict()
        )

    @cached_property
    def parts(self) -> list[SeparatedTerm]:
        """The terms that do not factor into a function of θ times a function of x."""
        return [part for part in self.splitter.collect_terms(self.log_density) if part.mixed != 1]

    @cached_property
    def nodes(self) -> list[sp.Basic]:
        """The subexpressions of those terms that depend on both θ and x."""
        subexpressions = (node for part in self.parts for node in sp.preorder_traversal(part.mixed))
        return list(filter(self.splitter.is_mixed, dict.fromkeys(subexpressions)))

    @property
    def is_analytic(self) -> bool:
        return bool(self.nodes) and not any(isinstance(n, _NOT_ANALYTIC) for n in self.nodes)

    @cached_property
    def test_points(self) -> list[Point]:
        """Three observations from the piece, at one value of the parameters."""
        (parameter_point,) = build_parameter_probes(self.model, 1)
        family = Family(self.sample.variable, self.piece.density, (self.piece,))
        piece_sample = UnivariateSample.create(family, 1, self.sample.covariates)
        return [
            parameter_point | test_point
            for test_point in build_support_probes(piece_sample, self.model, parameter_point, 3)
        ]


def make_log_density_label(sample: UnivariateSample, model: StatisticalModel) -> sp.Expr:
    return sp.log(make_label("density", sample.variable, given=model.parameters), evaluate=False)
