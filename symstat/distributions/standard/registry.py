"""The table of standard distributions, by the name that a `Law` node carries."""

from __future__ import annotations

from collections.abc import Callable

from symstat.algebra.functions import Law
from symstat.distributions.standard import beta, discrete, gamma, real_line
from symstat.distributions.standard.base import StandardDistribution

DISTRIBUTION_CLASSES: tuple[type[StandardDistribution], ...] = (
    beta.BetaDistribution,
    beta.UniformDistribution,
    beta.IrwinHallDistribution,
    beta.FDistribution,
    beta.NoncentralFDistribution,
    discrete.PoissonDistribution,
    discrete.BinomialDistribution,
    discrete.BernoulliDistribution,
    discrete.NegativeBinomialDistribution,
    discrete.GeometricDistribution,
    discrete.LagrangianPoissonDistribution,
    discrete.LagrangianBinomialDistribution,
    discrete.LogarithmicSumDistribution,
    discrete.PositivePoissonSumDistribution,
    gamma.GammaDistribution,
    gamma.ExponentialDistribution,
    gamma.ChiSquaredDistribution,
    gamma.NoncentralChiSquaredDistribution,
    gamma.InverseGammaDistribution,
    gamma.FirstPassageDistribution,
    gamma.InverseGaussianDistribution,
    real_line.NormalDistribution,
    real_line.CauchyDistribution,
    real_line.StudentTDistribution,
    real_line.LocationScaleTDistribution,
    real_line.NoncentralTDistribution,
)
_CONSTRUCTORS: dict[str, Callable[..., StandardDistribution]] = {
    cls.name: cls for cls in DISTRIBUTION_CLASSES
}


def get_distribution(named_distribution: Law) -> StandardDistribution:
    """Return the distribution that `named_distribution` stands for, which must be a standard
    one.
    """
    return _CONSTRUCTORS[named_distribution.family](*named_distribution.arguments)


def find_distribution(named_distribution: object) -> StandardDistribution | None:
    """Return the distribution that `named_distribution` stands for, or None unless it is a standard
    `Law`.
    """
    return (
        get_distribution(named_distribution)
        if isinstance(named_distribution, Law) and named_distribution.family in _CONSTRUCTORS
        else None
    )
