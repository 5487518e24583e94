"""The nodes of matrix expressions. They are inert: `operations` has the checked constructors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, ClassVar, Literal, TypeAlias

import sympy as sp

from symstat.algebra.sample import Observations, Summary

Shape: TypeAlias = tuple[sp.Expr, sp.Expr]
Structure: TypeAlias = Literal["general", "symmetric", "positive definite"]
# The noncommutative factors of a product, in order.
FactorChain: TypeAlias = tuple[sp.Expr, ...]

SCALAR_SHAPE: Shape = (sp.S.One, sp.S.One)


class MatrixVariable(sp.Symbol):
    """A named vector or matrix. Like a scalar symbol's sign, its structure is part of it."""

    __slots__ = ("dimensions", "structure")
    is_matrix_node = True
    dimensions: Shape
    structure: Structure

    def __new__(
        cls, name: str, rows: sp.Expr, columns: sp.Expr = sp.S.One, structure: Structure = "general"
    ) -> Any:
        symbol = sp.Symbol.__xnew__(cls, name, commutative=False)
        symbol.dimensions, symbol.structure = (rows, columns), structure
        return symbol

    def _hashable_content(self) -> tuple[Any, ...]:
        return (self.name, *self.dimensions, self.structure)

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (self.name, *self.dimensions, self.structure), {}

    def __getstate__(self) -> None:
        return None

    def rename(self, name: str, structure: Structure | None = None) -> MatrixVariable:
        """Return the variable `name`, with this shape and by default this structure."""
        renamed: MatrixVariable = MatrixVariable(
            name, *self.dimensions, structure or self.structure
        )
        return renamed


class DifferentialVariable(MatrixVariable):
    """The change dθ of a parameter θ. Its name is "d" followed by that of θ."""

    __slots__ = ()
    is_differential = True


class _Node(sp.Expr):
    is_matrix_node = True
    is_number = False
    # Whether the node is 0 if its first argument is.
    is_linear: ClassVar[bool] = False

    def __new__(cls, *args: sp.Basic) -> Any:
        return sp.S.Zero if cls.is_linear and args[0] == 0 else sp.Expr.__new__(cls, *args)

    @property
    def operand(self) -> sp.Expr:
        return self.args[0]

    def _sympystr(self, printer: Any) -> str:
        """SymPy would otherwise print a `Transpose` or a `Trace` as its own class of that name."""
        return f"{type(self).__name__}({', '.join(map(printer._print, self.args))})"

    _latex = _sympystr


class MatrixNode(_Node):
    """A node whose value is a vector or a matrix."""

    is_commutative = False


class ScalarNode(_Node):
    """A real function of matrices."""

    is_commutative = True
    is_real = True


class Transpose(MatrixNode):
    is_linear = True


class MatrixInverse(MatrixNode):
    pass


class Diagonal(MatrixNode):
    """The diagonal matrix of a vector."""

    is_linear = True


class IdentityMatrix(MatrixNode):
    """`IdentityMatrix(d)`."""


class UnitVector(MatrixNode):
    """`UnitVector(k, d)` is column k of the identity, so that v[k] is a product."""


class MatrixLabel(MatrixNode):
    """`MatrixLabel(label, like)` prints as `label`, such as β̂, and has the shape of `like`."""

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set(self.args[0].free_symbols)


class Trace(ScalarNode):
    """The trace, and so also the value of a 1×1 product such as xᵀAy."""

    is_linear = True


class Determinant(ScalarNode):
    def _eval_is_extended_positive(self) -> bool | None:
        return True if getattr(self.operand, "structure", "") == "positive definite" else None


class Rank(ScalarNode):
    is_integer = True


class MultivariateLogGamma(ScalarNode):
    """`MultivariateLogGamma(a, d, k)` is the k-th derivative of log Γ_d at a."""

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        point, dimension, order = self.args
        return MultivariateLogGamma(point, dimension, order + 1) * point.diff(symbol)

    def rewrite_as_sum(self) -> sp.Expr:
        point, dimension, order = self.args
        used_names = {symbol.name for symbol in self.free_symbols}
        index = sp.Symbol(next(name for name in "jklm" if name not in used_names), integer=True)
        argument = point + (1 - index) / 2
        term = sp.polygamma(order - 1, argument) if order else sp.loggamma(argument)
        constant = 0 if order else dimension * (dimension - 1) * sp.log(sp.pi) / 4
        return constant + sp.Sum(term, (index, 1, dimension))


class PositiveDefinite(sp.logic.boolalg.Boolean):
    """The condition that a symmetric matrix is positive definite."""

    is_matrix_node = True

    def __new__(cls, matrix: sp.Expr) -> Any:
        return sp.Basic.__new__(cls, matrix)


class MatrixSummary(Summary):
    """A vector or matrix computed from the values that a term takes over a sample."""

    is_matrix_node = True
    is_commutative = False

    def _eval_is_real(self) -> None:  # type: ignore[override]
        return None


class MatrixSum(MatrixSummary):
    function_name = "sum"

    @staticmethod
    def evaluate_constant(term: sp.Expr, size: sp.Expr) -> sp.Expr:
        return size * term


class MatrixMean(MatrixSummary):
    function_name = "mean"


class SampleCovariance(MatrixSummary):
    """The covariance matrix of a vector term, with divisor n − 1."""

    function_name = "var"

    @staticmethod
    def evaluate_constant(term: sp.Expr, size: sp.Expr) -> sp.Expr:
        return sp.S.Zero


class MatrixObservation(MatrixSummary):
    """`MatrixObservation(variable, observations, k)`: the k-th value, `x[k]`."""

    function_name = "observation"


class Stack(MatrixSummary):
    """The matrix with the transposed term of each unit as a row. The term may be constant."""

    function_name = "stack"

    def __new__(cls, term: sp.Expr, observations: Observations) -> Any:
        return sp.Expr.__new__(cls, term, observations)


@lru_cache(maxsize=8192)
def has_matrices(expr: sp.Basic) -> bool:
    """Return whether `expr` contains a vector or a matrix, also as a variable of a sample."""
    return hasattr(expr, "is_matrix_node") or any(map(has_matrices, expr.args))


def is_matrix(expr: sp.Basic) -> bool:
    return isinstance(expr, sp.Expr) and not expr.is_commutative


def split_product(product: sp.Expr) -> tuple[sp.Expr, FactorChain]:
    """Return the scalar coefficient of `product` and its matrix factors, with powers repeated."""
    scalars, chain = [], list[sp.Expr]()
    for factor in sp.Mul.make_args(product):
        if factor.is_commutative:
            scalars.append(factor)
        elif factor.is_Pow and factor.exp.is_Integer:
            base = factor.base if factor.exp > 0 else MatrixInverse(factor.base)
            chain += split_product(base)[1] * abs(int(factor.exp))
        else:
            chain.append(factor)
    return sp.Mul(*scalars), tuple(chain)


def split_scalar_runs(chain: Sequence[sp.Expr]) -> tuple[list[FactorChain], FactorChain]:
    """Return the runs of `chain` whose product is 1×1, and the remaining factors."""
    runs, remaining = [], list[sp.Expr]()
    start = None
    for factor in chain:
        rows, columns = get_shape(factor)
        start = len(remaining) if rows == 1 else start
        remaining.append(factor)
        if columns == 1 and start is not None:
            runs.append(tuple(remaining[start:]))
            del remaining[start:]
            start = None
    return runs, tuple(remaining)


@lru_cache(maxsize=8192)
def get_shape(expr: sp.Expr) -> Shape:
    """Return the numbers of rows and columns of `expr`. A scalar is 1×1."""
    if expr.is_commutative:
        return SCALAR_SHAPE
    match expr:
        case MatrixVariable():
            return expr.dimensions
        case Transpose():
            return get_shape(expr.operand)[::-1]
        case IdentityMatrix():
            return expr.operand, expr.operand
        case UnitVector():
            return expr.args[1], sp.S.One
        case MatrixLabel():
            return get_shape(expr.args[1])
        case Diagonal() | SampleCovariance():
            return (get_shape(expr.args[0])[0],) * 2
        case Stack():
            return expr.observations.size, get_shape(expr.term)[0]
        case sp.Mul():
            chain = split_scalar_runs(split_product(expr)[1])[1]
            return (get_shape(chain[0])[0], get_shape(chain[-1])[1]) if chain else SCALAR_SHAPE
    return get_shape(next(argument for argument in expr.args if is_matrix(argument)))


def make_matrix_label(label: sp.Expr | str, like: sp.Expr) -> sp.Expr:
    """Return a name that keeps its position in a product as the matrix `like` would."""
    label = sp.Symbol(label) if isinstance(label, str) else label
    if not is_matrix(like):
        return label
    structure: Structure = getattr(like, "structure", "general")
    return MatrixLabel(label, MatrixVariable("", *get_shape(like), structure))


def has_structure(atom: sp.Basic, *structures: Structure) -> bool:
    """Return whether `atom` is a variable or a label with one of `structures`."""
    variable = atom.args[1] if isinstance(atom, MatrixLabel) else atom
    return isinstance(variable, MatrixVariable) and variable.structure in structures


def is_scale_parameter(parameter: sp.Symbol) -> bool:
    """Return whether `parameter` is a positive scalar or a positive definite matrix."""
    return has_structure(parameter, "positive definite") or bool(parameter.is_positive)


@lru_cache(maxsize=4096)
def mask_scalars(expr: sp.Basic) -> tuple[sp.Basic, dict[sp.Symbol, sp.Expr]]:
    """Return the scalar `expr` with a symbol for each trace, determinant and summary, and these."""
    symbols: dict[sp.Expr, sp.Symbol] = {}
    traversal = sp.preorder_traversal(expr)
    for node in traversal:
        if isinstance(node, ScalarNode | Summary):
            symbols.setdefault(node, sp.Dummy(real=True, positive=node.is_positive))
            traversal.skip()
    return expr.xreplace(symbols), {symbol: node for node, symbol in symbols.items()}
