"""The displayed probabilities that give the limits of a sample's minimum or maximum."""

from __future__ import annotations

from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.display_nodes import Factors, Probability, Terms, make_difference
from symstat.algebra.functions import Law
from symstat.algebra.sample import Summary
from symstat.algebra.simplify import compute_cost, simplify
from symstat.engine.step import Chain, Line, make_equation, make_relation, make_sentence
from symstat.models.model import StatisticalModel
from symstat.records import record
from symstat.theory.sampling_distributions.distribution import StatisticDistribution

# Expanding the base of a power may cost this much, since 1 − u/n shows the limit and (n − u)/n
# does not.
_EXPANSION_ALLOWANCE = 4


@record
class ExtremeDistance:
    """The distance from a minimum (`side` 1) or maximum to the `endpoint` that it approaches."""

    extreme: Summary
    side: int
    endpoint: sp.Expr
    distribution: StatisticDistribution

    @property
    def value(self) -> sp.Expr:
        return make_distance(self.extreme, self.side, self.endpoint)

    def build_survival(self, distance: sp.Expr) -> sp.Expr:
        """Return the probability that every observation is over `distance` from the endpoint."""
        relation = sp.Gt if self.side > 0 else sp.Lt
        point = (
            Terms(self.endpoint, self.side * distance) if self.endpoint else self.side * distance
        )
        event = relation(self.extreme.term, point, evaluate=False)
        return Probability(event) ** self.extreme.observations.size

    def compute_survival(self, distance: sp.Expr, assumptions: Assumptions) -> sp.Expr:
        """Return the probability that the distance exceeds `distance`, within the support."""
        cdf = self.distribution.compute_cdf(self.endpoint + self.side * distance)
        survival = 1 - cdf if self.side > 0 else cdf
        survival = survival.replace(sp.exp, lambda e: sp.exp(simplify(e, assumptions)))
        return survival.replace(
            lambda e: e.is_Pow and not e.exp.is_number, lambda e: _expand_base(e.base) ** e.exp
        )

    def explain_convergence(self, model: StatisticalModel) -> list[Line]:
        """Return the lines that show that the extreme tends in probability to the endpoint."""
        epsilon = model.create_unique_symbol("epsilon", "delta", positive=True)
        event = Probability(sp.Gt(self.value, epsilon, evaluate=False))
        exact = self.compute_survival(epsilon, model.assumptions)
        equation = make_equation(event, self.build_survival(epsilon), exact)
        return [
            make_sentence(
                "For every small {}, as {},",
                make_relation(epsilon, ">", 0),
                make_relation(self.extreme.observations.size, "->", sp.oo),
            ),
            Chain(event, (*equation.links, ("->", sp.S.Zero)), key=True),
            make_sentence("So {}.", make_relation(self.extreme, "->p", self.endpoint)),
        ]

    def explain_limit(self, scale: sp.Expr, power: sp.Expr, model: StatisticalModel) -> list[Line]:
        """Return the scaled distance's limit, if the tail within u is `scale`·u^`power`."""
        u = model.create_unique_symbol("u", "w", "z", positive=True)
        rate = self.extreme.observations.size ** (1 / power)
        scaled = Factors(rate, self.value)
        exact = 1 - self.compute_survival(u / rate, model.assumptions)
        limit = 1 - sp.exp(-scale * u**power)
        event = Probability(sp.Le(scaled, u, evaluate=False))
        equation = make_equation(event, Terms(1, -self.build_survival(u / rate)), exact, key=True)
        if exact != limit:
            equation = replace(equation, links=(*equation.links, ("->", limit)))
        weibull = Law("weibull", power, simplify(scale ** (-1 / power), model.assumptions))
        distribution = Law("exponential", scale) if power == 1 else weibull
        return [
            make_sentence("For each {},", make_relation(u, ">", 0)),
            equation,
            make_sentence("So {}.", make_relation(scaled, "->d", distribution)),
        ]


def make_distance(summary: sp.Expr, side: int, endpoint: sp.Expr) -> sp.Expr:
    """Return the distance from `summary` to `endpoint`, which is below it if `side` is 1."""
    if side > 0:
        return make_difference(summary, endpoint)
    return Terms(*sp.Add.make_args(endpoint)[::-1], -summary) if endpoint else -summary


def _expand_base(base: sp.Expr) -> sp.Expr:
    expanded = sp.expand(base, power_base=False, power_exp=False, log=False)
    is_short = compute_cost(expanded) <= compute_cost(base) + _EXPANSION_ALLOWANCE
    return expanded if is_short and not sp.denom(base).is_Add else base
