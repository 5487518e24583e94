"""Models with joint observations, indexed parameters or lags, built from their factors."""

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.functions import Law
from symstat.builder.named_families import build_named_family
from symstat.models.factor import Factor
from symstat.models.index_set import IndexSet, Variable
from symstat.models.model import StatisticalModel

x, y, z, lag_x, x0, mu, mu_x, mu_y, rho, p = sp.symbols("x y z l x0 mu mu_x mu_y rho p", real=True)
sigma2, v_x, v_y, theta = sp.symbols("sigma2 v_x v_y theta", positive=True)
n = sp.Symbol("n", integer=True, positive=True)


def build_factor_model(distributions, parameters, other_variables=(), known=(), conditions=()):
    """Return the model of n units, in which each variable of `distributions` has that
    distribution.
    """
    assumptions = Assumptions().add_conditions(*conditions)
    units = IndexSet(
        n, (*(Variable(symbol, "observed") for symbol in distributions), *other_variables)
    )
    factors = tuple(
        Factor(build_named_family(distribution, s, assumptions), units, distribution)
        for s, distribution in distributions.items()
    )
    return StatisticalModel(factors, tuple(parameters), tuple(known), assumptions)


def build_bivariate_normal():
    conditional_mean = mu_y + rho * sp.sqrt(v_y / v_x) * (x - mu_x)
    distributions = {
        x: Law("normal", mu_x, v_x),
        y: Law("normal", conditional_mean, v_y * (1 - rho**2)),
    }
    return build_factor_model(
        distributions, (mu_x, mu_y, v_x, v_y, rho), conditions=(rho > -1, rho < 1)
    )


def build_neyman_scott():
    distributions = {x: Law("normal", mu, sigma2), y: Law("normal", mu, sigma2)}
    return build_factor_model(distributions, (mu, sigma2), [Variable(mu, "parameter")])


def build_autoregression(parameters=(rho, sigma2)):
    known = [x0, *(s for s in (rho, sigma2) if s not in parameters)]
    lag = Variable(lag_x, "lag", x, x0)
    return build_factor_model({x: Law("normal", rho * lag_x, sigma2)}, parameters, [lag], known)
