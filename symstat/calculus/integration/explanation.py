"""The explanation of an integral: its substitution, convergence and basic integrals."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import sympy as sp

from symstat.algebra.assumptions import Assumptions
from symstat.algebra.deadline import ComputationAbortedError
from symstat.algebra.display_nodes import Expectation, Random, make_label
from symstat.algebra.refine import refine_branches
from symstat.algebra.simplify import compute_cost, simplify, simplify_special_functions
from symstat.algebra.simplify.collecting import combine_special_terms
from symstat.algebra.simplify.powers import canonicalize_exponent, merge_powers
from symstat.calculus.integration.antiderivatives import find_antiderivative
from symstat.calculus.integration.convergence import ConvergenceRequirement, is_convergent
from symstat.calculus.integration.inversion import OpenInterval
from symstat.calculus.integration.kernels import KERNELS, MonomialIntegrand
from symstat.calculus.integration.monomials import (
    Monomial,
    MonomialExpander,
    MonomialSum,
    convert_monomial,
    make_monomial,
    multiply_monomials,
    sum_monomials,
)
from symstat.calculus.integration.parts import DensitySubstitution, DivergenceProof, IntegralPart
from symstat.engine.step import Line, Sentence, Step, make_equation, make_sentence
from symstat.records import record

_MAX_DISPLAYED_INTEGRALS = 8
_MAX_DISPLAYED_COST = 45


@record
class IntegralExplainer:
    """Formats integrals against the density, as expectations if `covers_support`."""

    assumptions: Assumptions
    used_names: frozenset[str]
    covers_support: bool

    def build_expectation(self, expr: sp.Expr, change: DensitySubstitution) -> sp.Expr:
        u = change.image.variable
        if self.covers_support:
            return Expectation(expr.xreplace({u: self._make_random_variable(change)}))
        return self.build_integral(expr, change)

    def build_integral(self, expr: sp.Expr, change: DensitySubstitution) -> sp.Expr:
        """Return the integral with constant factors outside, in the original variable if
        unchanged.
        """
        first, image = change.branches[0], change.image
        constant, varying = (expr * change.density).as_independent(image.variable, as_Add=False)
        integral = image.build_integral(sp.powsimp(varying, combine="exp", deep=False))
        if first.is_identity:
            integral = integral.xreplace({image.variable: first.source.variable})
        return (
            simplify_special_functions(merge_powers(constant, self.assumptions), self.assumptions)
            * integral
        )

    def compute_value(self, part: IntegralPart) -> sp.Expr:
        evaluated = sp.Add(
            *(part.terms[term] * value for term, value in part.basic_integrals.items())
        )
        if not part.unevaluated_terms:
            return evaluated
        forms = [
            self.build_integral(
                self._combine_terms(part.unevaluated_terms, part.change), part.change
            )
        ]
        if len(part.unevaluated_terms) > 1 and compute_cost(forms[0]) <= 2 * _MAX_DISPLAYED_COST:
            image = part.change.image
            expander = MonomialExpander(image.variable, image.extend_assumptions(self.assumptions))
            with suppress(ComputationAbortedError):
                scale, term = expander.factor_monomial(sum_monomials(part.unevaluated_terms))
                forms.append(self.build_integral(scale * convert_monomial(term), part.change))
        return evaluated + min(forms, key=compute_cost)

    def build_display_form(self, parts: Sequence[IntegralPart]) -> sp.Expr | None:
        """Return the integral of `parts` in the new variables, or None if it is too long to
        display.
        """
        is_too_long = (
            sum(compute_cost(sum_monomials(part.terms)) for part in parts) > 2 * _MAX_DISPLAYED_COST
        )
        if is_too_long or any(
            part.unevaluated_terms and not part.basic_integrals for part in parts
        ):
            return None
        forms = []
        for part in (part for part in parts if part.terms):
            is_identity = part.change.branches[0].is_identity
            build_form = self.build_integral if is_identity else self.build_expectation
            if self.covers_support and not is_identity and list(part.terms) == [()]:
                return None
            forms.append(build_form(self._combine_terms(part.terms, part.change), part.change))
        return sp.Add(*forms) if sum(map(compute_cost, forms)) <= _MAX_DISPLAYED_COST else None

    def _combine_terms(self, terms: MonomialSum, change: DensitySubstitution) -> sp.Expr:
        return combine_special_terms(
            [
                (simplify_special_functions(c, self.assumptions), convert_monomial(term))
                for term, c in terms.items()
            ]
        )

    def _make_random_variable(self, change: DensitySubstitution) -> sp.Symbol:
        first = change.branches[0]
        if first.is_identity:
            return first.source.variable
        return sp.Symbol(change.image.variable.name.upper(), **change.image.variable.assumptions0)

    def explain_parts(
        self,
        parts: Sequence[IntegralPart],
        is_single_integrand: bool,
        cited_step: Step[DensitySubstitution] | None,
    ) -> list[Line]:
        """Describe each substitution once, or cite `cited_step`, and list its basic integrals."""
        lines: list[Line] = []
        for change in dict.fromkeys(part.change for part in parts):
            change_parts = [part for part in parts if part.change == change]
            lines += (
                self._describe_substitution(change)
                if cited_step is None
                else [self._cite_substitution(cited_step)]
            )
            if any(part.symmetric for part in change_parts):
                lines.append(self._describe_symmetry(change))
            lines += map(
                self._describe_requirement,
                dict.fromkeys(n for p in change_parts for n in p.requirements),
            )
            lines += self._describe_basic_integrals(
                change,
                change_parts,
                is_single_integrand and len(change_parts) == 1 and len(change_parts[0].terms) == 1,
            )
        return lines

    def _describe_substitution(self, change: DensitySubstitution) -> list[Line]:
        if change.branches[0].is_identity:
            return []
        image, definition = change.image, self._describe_definition(change)
        if not self.covers_support:
            return [make_sentence("Let {}.", definition)]
        if _is_standard_normal(change):
            return [make_sentence("Let {}, which is standard normal.", definition)]
        density = simplify_special_functions(change.weight, self.assumptions) * convert_monomial(
            change.kernel
        )
        period_note = ", modulo 2π" if image.endpoints == (-sp.pi, sp.pi) else ""
        where = make_sentence(" for {}", _build_range_condition(image)) if image.conditions else ""
        return [
            make_sentence(
                "Let {}{}, which has the density {}{}.", definition, period_note, density, where
            )
        ]

    def describe_density(self, change: DensitySubstitution) -> tuple[Line, ...]:
        """Return the lines that state the substitution and the density of its variable."""
        image = change.image
        period_note = ", modulo 2π" if image.endpoints == (-sp.pi, sp.pi) else ""
        name = make_label("density", image.variable, sub=[self._make_random_variable(change)])
        formula = simplify_special_functions(change.weight, self.assumptions) * convert_monomial(
            change.kernel
        )
        where = (_build_range_condition(image),) if image.conditions else ()
        return (
            make_sentence(
                "Let {}{}. {}",
                self._describe_definition(change),
                period_note,
                "It is standard normal:"
                if _is_standard_normal(change)
                else "By a change of variable, its density is",
            ),
            make_equation(name, formula, key=True, where=where),
        )

    def _cite_substitution(self, cited_step: Step[DensitySubstitution]) -> Sentence:
        change = cited_step.value
        first, *others = change.branches
        if others:
            return make_sentence(
                "By {}, the mean is an integral over {}.",
                cited_step,
                self._make_random_variable(change),
            )
        inverse = first.inverse.xreplace(
            {change.image.variable: self._make_random_variable(change)}
        )
        inverse = simplify_special_functions(inverse, self.assumptions)
        return make_sentence(
            "Write {}, with {} as in {}.",
            make_equation(Random(first.source.variable), inverse),
            self._make_random_variable(change),
            cited_step,
        )

    def _describe_definition(self, change: DensitySubstitution) -> Sentence:
        x = change.branches[0].source.variable
        forwards = [simplify(b.forward, self.assumptions) for b in change.branches]
        if len(forwards) == 2 and sp.expand(forwards[0] + forwards[1]) == 0:
            scale, deviation = sp.factor_terms(forwards[1]).as_independent(x, as_Add=False)
            forwards = [
                refine_branches(sp.Abs(scale), self.assumptions) * sp.Abs(deviation, evaluate=False)
            ] * 2
        name = self._make_random_variable(change) if self.covers_support else change.image.variable
        chains = [make_equation(name, self._wrap_for_display(forward)) for forward in forwards]
        if len(set(forwards)) == 1:
            return make_sentence("{}", chains[0])
        spans = (
            self._wrap_for_display(_build_range_condition(branch.source))
            for branch in change.branches
        )
        return make_sentence(
            "{}", [make_sentence("{} for {}", *pair) for pair in zip(chains, spans, strict=True)]
        )

    def _wrap_for_display(self, expr: sp.Basic) -> sp.Basic:
        return Random(expr) if self.covers_support else expr

    def _describe_symmetry(self, change: DensitySubstitution) -> Sentence:
        source = change.branches[0].source
        deviation = self._wrap_for_display(source.variable - source.high)
        return make_sentence(
            "By symmetry about {}, the terms that are odd in {} cancel.", source.high, deviation
        )

    def _describe_basic_integrals(
        self, change: DensitySubstitution, parts: Sequence[IntegralPart], is_final_result: bool
    ) -> list[Line]:
        """Describe the basic integrals. If `is_final_result`, the single one is not shown twice."""
        basics = {term: value for part in parts for term, value in part.basic_integrals.items()}
        if self.covers_support:
            basics.pop((), None)
        convergent = [
            t
            for t in basics
            if is_convergent(multiply_monomials(t, change.kernel), change.image, self.assumptions)
        ]
        source = (
            self._describe_general_integral(change, list(basics))
            or self._describe_completed_square(change, convergent)
            or self._describe_antiderivatives(change, convergent)
        )
        is_final_result = is_final_result and (
            source is not None or change.branches[0].is_identity or not self.covers_support
        )
        lines: list[Line] = [source] if source else []
        if convergent and len(convergent) <= _MAX_DISPLAYED_INTEGRALS and not is_final_result:
            scale = sp.S.One if self.covers_support else change.weight
            convergent.sort(
                key=lambda term: (
                    compute_cost(convert_monomial(term)),
                    sp.default_sort_key(convert_monomial(term)),
                )
            )
            values = {
                t: simplify_special_functions(
                    merge_powers(basics[t] / scale, self.assumptions), self.assumptions
                )
                for t in convergent
            }
            chains = [
                make_equation(self._build_basic_integral(term, change), value)
                for term, value in values.items()
            ]
            lines.append(
                make_sentence(
                    "{} {}.",
                    "So" if source else "Here",
                    chains,
                )
            )
        if len(convergent) < len(basics):
            lines.append(
                make_sentence(
                    "Some terms need not be integrable alone, though their sum is. The sum is "
                    "analytic in the exponents, so the formula found term by term holds wherever "
                    "it converges."
                )
            )
        return lines

    def _build_basic_integral(self, term: Monomial, change: DensitySubstitution) -> sp.Expr:
        if self.covers_support:
            return self.build_expectation(convert_monomial(term), change)
        return self.build_integral(convert_monomial(term), replace(change, weights=(sp.S.One,)))

    def _describe_general_integral(
        self, change: DensitySubstitution, terms: Sequence[Monomial]
    ) -> Sentence | None:
        """Describe the gamma or beta integral with free exponents that yields all the basic
        ones.
        """
        u, kernel = change.image.variable, defaultdict(lambda: sp.S.Zero, change.kernel)
        decays = sp.exp(u) in kernel
        other = {(0, sp.oo): sp.exp(u) if decays else 1 + u, (0, 1): 1 - u}.get(
            change.image.endpoints
        )
        used = {base for term in terms for base, _ in term}
        if (
            other is None
            or not terms
            or not set(kernel) <= {u, other}
            or decays != (other == sp.exp(u))
        ):
            return None
        variable_bases = [u] if decays and other not in used else [u, other]
        if not used <= {
            *variable_bases,
            *(sp.log(base) for base in variable_bases if base != sp.exp(u)),
        }:
            return None
        names = (sp.Symbol(name, real=True) for name in "rsqpjkhgdc" if name not in self.used_names)
        used_bases = [
            b for b in variable_bases if b in used or (b != sp.exp(u) and sp.log(b) in used)
        ]
        exponent_symbols = dict(zip(used_bases, names, strict=False))
        elementary = (not decays and other not in {*kernel, *used_bases}) or not (
            used_bases or u in kernel
        )
        if len(exponent_symbols) < len(used_bases) or elementary:
            return None

        def compute_normalizer(a: sp.Expr, b: sp.Expr) -> sp.Expr:
            if decays:
                return sp.gamma(a + 1) / (-b) ** (a + 1)
            return sp.beta(
                a + 1,
                b + 1 if other == 1 - u else canonicalize_exponent(-a - b - 1),
                evaluate=False,
            )

        value = compute_normalizer(
            *(kernel[base] + exponent_symbols.get(base, 0) for base in (u, other))
        )
        if self.covers_support:
            constant = compute_normalizer(kernel[u], kernel[other])
            value /= constant if constant.free_symbols else constant.rewrite(sp.gamma)
        formula = make_equation(
            self._build_basic_integral(make_monomial(exponent_symbols), change), value
        )
        log_exponents = [
            e for base, e in exponent_symbols.items() if base != sp.exp(u) and sp.log(base) in used
        ]
        exponent_note = (
            make_sentence(" with a general {}", list(exponent_symbols.values()))
            if exponent_symbols
            else ""
        )
        log_note = (
            make_sentence(", and each derivative in {} brings down a logarithm", log_exponents)
            if log_exponents
            else ""
        )
        return make_sentence(
            "By the {} integral{}, {}{}.",
            "gamma" if decays else "beta",
            exponent_note,
            formula,
            log_note,
        )

    def _describe_completed_square(
        self, change: DensitySubstitution, terms: Sequence[Monomial]
    ) -> Sentence | None:
        z = change.image.variable
        if not (
            self.covers_support
            and _is_standard_normal(change)
            and any(sp.exp(z) in dict(t) for t in terms)
        ):
            return None
        r = sp.Symbol(
            next((name for name in "rsqpjk" if name not in self.used_names), "r0"), real=True
        )
        return make_sentence(
            "For any {}, completing the square gives {}.",
            r,
            make_equation(self.build_expectation(sp.exp(r * z), change), sp.exp(r**2 / 2)),
        )

    def _describe_antiderivatives(
        self, change: DensitySubstitution, terms: Sequence[Monomial]
    ) -> Sentence | None:
        """Describe the antiderivatives of one or two `terms` that are not complete kernels."""
        image, first = change.image, change.branches[0]
        if not 0 < len(terms) <= 2 or (image.endpoints in KERNELS and image.endpoints != (0, 1)):
            return None
        image_assumptions, pairs = image.extend_assumptions(self.assumptions), []
        renaming = {image.variable: first.source.variable} if first.is_identity else {}
        for integrand in (multiply_monomials(term, change.kernel) for term in terms):
            primitive = find_antiderivative(
                MonomialIntegrand(integrand, image.variable, image_assumptions)
            )
            if primitive is None or compute_cost(primitive) > _MAX_DISPLAYED_COST:
                return None
            if any(base != image.variable for base, _ in integrand):
                integral = sp.Integral(convert_monomial(integrand), image.variable)
                pairs.append(
                    make_equation(
                        integral.xreplace(renaming),
                        simplify_special_functions(primitive, image_assumptions).xreplace(renaming),
                    )
                )
        return make_sentence("Up to a constant, {}.", pairs) if pairs else None

    def _describe_requirement(self, requirement: ConvergenceRequirement) -> Sentence:
        if requirement.order is None:
            stated = Assumptions().remove_implied_conditions(requirement.conditions)
            return make_sentence(
                "The integrand is at most a multiple of the density if {}.", stated
            )
        return make_sentence(
            "Near {} the integrand is of the order of {}, which is integrable if {}.",
            make_equation(requirement.endpoint.variable, requirement.endpoint.point),
            requirement.order,
            Assumptions().remove_implied_conditions(requirement.conditions),
        )


def _is_standard_normal(change: DensitySubstitution) -> bool:
    z = change.image.variable
    return change.image.endpoints == (-sp.oo, sp.oo) and change.kernel == (
        (sp.exp(z**2), -sp.S.Half),
    )


def _build_range_condition(interval: OpenInterval) -> sp.Basic:
    return (
        sp.And(*interval.conditions, evaluate=False)
        if len(interval.conditions) > 1
        else interval.conditions[0]
    )


def describe_divergence(proof: DivergenceProof) -> Sentence:
    """Return a clause that explains why an integral diverges."""
    branch, endpoint = proof.branch, proof.witness.endpoint
    prefix = (
        ""
        if branch.is_identity
        else make_sentence("with {}, ", make_equation(endpoint.variable, branch.forward))
    )
    return make_sentence(
        "{}the integrand is of the order of {} near {}, which is not integrable",
        prefix,
        proof.witness.order,
        make_equation(endpoint.variable, endpoint.point),
    )
