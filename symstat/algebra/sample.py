"""Statistics as SymPy nodes without an index, such as the sum of a term over the sample.

A node binds the variables of its sample, so `x` inside `SampleSum(log(x), ...)` is not free, and
`subs` and `diff` do not affect it. `xreplace` and `has` ignore binding: use `free_symbols`.
"""

from __future__ import annotations

from typing import Any, ClassVar

import sympy as sp

from symstat.algebra.code_printing import print_numpy_summary, print_python_summary
from symstat.algebra.derivative import compute_derivative


class Observations(sp.Basic):
    """A sample's size and the variables that differ between observations, the response first."""

    def __new__(cls, size: sp.Expr | int, *variables: sp.Symbol) -> Any:
        return sp.Basic.__new__(
            cls, sp.Integer(size) if isinstance(size, int) else size, *variables
        )

    @property
    def size(self) -> sp.Expr:
        return self.args[0]

    @property
    def variables(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.args[1:])

    def is_varying(self, expr: sp.Basic) -> bool:
        """Return whether `expr` depends on a variable of the observations."""
        return not expr.free_symbols.isdisjoint(self.variables)


class Summary(sp.RootOf):
    """A number computed from the values that a term takes over a sample.

    The base class adds no behavior. It is the only one whose arguments `sympy.cse` does not enter,
    and `cse` would otherwise move a term in the bound variable out of the summary.
    """

    function_name: ClassVar[str]
    is_commutative = True

    def __new__(cls, term: sp.Expr, observations: Observations, *extra_args: sp.Expr | int) -> Any:
        if not observations.is_varying(term):
            return cls.evaluate_constant(term, observations.size)
        positions = (sp.Integer(k) if isinstance(k, int) else k for k in extra_args)
        return sp.Expr.__new__(cls, term, observations, *positions)

    @staticmethod
    def evaluate_constant(term: sp.Expr, size: sp.Expr) -> sp.Expr:
        return term

    @property
    def term(self) -> sp.Expr:
        return self.args[0]

    @property
    def observations(self) -> Observations:
        observations: Observations = self.args[1]
        return observations

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        argument_symbols = set().union(*(arg.free_symbols for arg in self.args))
        return argument_symbols - set(self.observations.variables)

    @property
    def bound_symbols(self) -> list[sp.Symbol]:
        """Tells `simplify` and `gammasimp` not to mask functions of these symbols as constants."""
        return list(self.observations.variables)

    def replace_term(self, term: sp.Expr) -> sp.Expr:
        """Return the same summary applied to `term`."""
        return self.func(term, *self.args[1:])

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> sp.Expr | None:
        if old == self.observations.size and new.is_Dummy and new.is_real and not new.is_positive:
            # `simplify` tries to solve a condition such as sum(x) > 2 for a real n. This error
            # makes it keep the condition; otherwise it recurses without end.
            raise NotImplementedError(f"the sample size {old} cannot be an arbitrary real number")
        return self if self.observations.is_varying(old) else None

    def _eval_rewrite(self, rule: Any, args: Any, **hints: Any) -> sp.Expr | None:
        # `simplify` rewrites `sign` as cases, and then moves the cases out of the summary.
        return self if rule is sp.Abs and args[0].has(sp.Piecewise) else None

    def _eval_is_real(self) -> bool:
        return True

    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.term.is_positive else None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return True if self.term.is_nonnegative else None

    def _numpycode(self, printer: Any) -> str:
        return print_numpy_summary(self, printer)

    def _pythoncode(self, printer: Any) -> str:
        return print_python_summary(self, printer)

    _mpmathcode = _lambdacode = _pythoncode

    def _sympystr(self, printer: Any) -> str:
        return (
            f"{self.function_name}("
            f"{', '.join(printer._print(a) for a in (self.term, *self.args[2:]))})"
        )

    def _format_indexed_term(self, printer: Any, index: str = "i") -> str:
        names = {}
        for v in self.args[1].args[1:]:
            name = f"{{{printer._print(v)}}}_{{{index}}}"
            is_matrix = isinstance(v, sp.MatrixSymbol)
            names[v] = sp.MatrixSymbol(name, *v.shape) if is_matrix else sp.Symbol(name)
        return str(printer.parenthesize(self.term.subs(names), 45))

    def _format_latex_body(self, printer: Any) -> str:
        extra_args = "".join(f", {printer._print(k)}" for k in self.args[2:])
        return (
            rf"\operatorname{{{self.function_name}}}\left("
            rf"{printer._print(self.term)}{extra_args}\right)"
        )

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        body = self._format_latex_body(printer)
        return rf"\left({body}\right)^{{{exp}}}" if exp else body


class _Additive(Summary):
    @property
    def is_Function(self) -> bool:
        """Whether the term has a parameter. `solve` treats any other kind of node as a constant."""
        return not self.term.free_symbols <= set(self.observations.variables)

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr | None:
        if symbol in self.observations.size.free_symbols:
            return None
        return self.replace_term(compute_derivative(self.term, symbol))

    def _eval_expand_mul(self, **hints: Any) -> sp.Expr:
        """Apply linearity, which lets `solve` find the parameters of a score equation."""
        parts = []
        for summand in sp.Add.make_args(self.term):
            constant, varying = sp.sift(sp.Mul.make_args(summand), self._is_constant, binary=True)
            parts.append(sp.Mul(*constant) * self.replace_term(sp.Mul(*varying)))
        return sp.Add(*parts)

    def _is_constant(self, factor: sp.Expr) -> bool:
        # SymPy may have masked a function of the observation with a Dummy.
        return not (self.observations.is_varying(factor) or factor.has(sp.Dummy))


class _Selection(Summary):
    """One of the values that the term takes."""

    def _eval_is_integer(self) -> bool | None:
        return True if self.term.is_integer else None


class SampleSum(_Additive):
    function_name = "sum"

    @staticmethod
    def evaluate_constant(term: sp.Expr, size: sp.Expr) -> sp.Expr:
        return size * term

    def _eval_is_integer(self) -> bool | None:
        return True if self.term.is_integer else None

    def _format_latex_body(self, printer: Any) -> str:
        size = printer._print(self.observations.size)
        return rf"\left(\sum_{{i=1}}^{{{size}}} {self._format_indexed_term(printer)}\right)"


class SampleMean(_Additive):
    function_name = "mean"

    def _format_latex_body(self, printer: Any) -> str:
        return rf"\overline{{{printer._print(self.term)}}}"


class SampleProduct(Summary):
    function_name = "prod"

    @staticmethod
    def evaluate_constant(term: sp.Expr, size: sp.Expr) -> sp.Expr:
        return term**size

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return self * SampleSum(
            compute_derivative(self.term, symbol) / self.term, self.observations
        )

    def _format_latex_body(self, printer: Any) -> str:
        size = printer._print(self.observations.size)
        return rf"\left(\prod_{{i=1}}^{{{size}}} {self._format_indexed_term(printer)}\right)"


class SampleVariance(Summary):
    """The variance with divisor n − 1."""

    function_name = "var"

    @staticmethod
    def evaluate_constant(term: sp.Expr, size: sp.Expr) -> sp.Expr:
        return sp.S.Zero

    def _eval_is_extended_positive(self) -> None:
        return None

    def _eval_is_extended_nonnegative(self) -> bool:
        return True


class SampleMedian(Summary):
    function_name = "median"


class SampleMin(_Selection):
    function_name = "min"


class SampleMax(_Selection):
    function_name = "max"


class OrderStatistic(_Selection):
    """`OrderStatistic(term, observations, k)`: the k-th smallest value."""

    function_name = "order"


class Observation(_Selection):
    """`Observation(variable, observations, k)`: the k-th value as it was drawn, `x[k]`."""

    function_name = "observation"

    def _sympystr(self, printer: Any) -> str:
        return f"{printer.parenthesize(self.term, 100)}[{printer._print(self.args[2])}]"

    def _format_latex_body(self, printer: Any) -> str:
        return self._format_indexed_term(printer, printer._print(self.args[2]))


class Sorted(Summary):
    """All the order statistics of the term."""

    function_name = "sorted"
