"""The Python source that `sympy.lambdify` generates for a summary of a sample."""

from __future__ import annotations

from typing import Any

import sympy as sp

_NUMPY_TEMPLATES = {
    **{word: f"{{{word}}}({{terms}}, axis=-1)" for word in ("sum", "mean", "prod", "median")},
    "min": "{amin}({terms}, axis=-1)",
    "max": "{amax}({terms}, axis=-1)",
    "var": "{var}({terms}, axis=-1, ddof=1)",
    "sorted": "{sort}({terms})",
    "order": "{sort}({terms})[..., int({position}) - 1]",
    "observation": "({terms})[..., int({position}) - 1]",
}
# Each is an expression in the list `v` of the terms.
_PYTHON_TEMPLATES = {
    "sum": "sum(v)",
    "mean": "sum(v)/len(v)",
    "prod": "{prod}(v)",
    "median": "{median}(v)",
    "min": "min(v)",
    "max": "max(v)",
    "var": "sum((t - sum(v)/len(v))**2 for t in v)/(len(v) - 1)",
    "sorted": "sorted(v)",
    "order": "sorted(v)[int({position}) - 1]",
    "observation": "v[int({position}) - 1]",
}


class _TemplateFields(dict[str, str]):
    """Template fields. A missing one is a function of `module`, imported by the generated code."""

    def __init__(self, printer: Any, modules: dict[str, str], **fields: str) -> None:
        super().__init__(fields)
        self._printer, self._modules = printer, modules

    def __missing__(self, name: str) -> str:
        return print_import(self._printer, f"{self._modules.get(name, 'numpy')}.{name}")


def print_import(printer: Any, qualified_name: str) -> str:
    """Return the name under which the generated code can call the function `qualified_name`."""
    return str(printer._module_format(qualified_name))


def _extract_inputs(summary: sp.Expr) -> tuple[sp.Expr, dict[sp.Symbol, sp.Expr]]:
    """Return the term in new symbols, and the variable, symbol or inner summary behind each."""
    term, inputs = summary.term, dict[sp.Expr, sp.Symbol]()
    free_symbols = term.free_symbols
    traversal = sp.preorder_traversal(term)
    for part in traversal:
        is_summary = hasattr(part, "observations") and part.free_symbols <= free_symbols
        if is_summary or part in free_symbols:
            traversal.skip()
            inputs.setdefault(part, sp.Symbol(f"_{sp.Dummy().name}"))
    term = term.xreplace(inputs).replace(lambda part: part.is_Mul, _guard_product)
    return term, {symbol: part for part, symbol in inputs.items()}


class _GuardedProduct(sp.Function):
    """`_GuardedProduct(guard, product)` is 0 where `guard` is 0, even if `product` is undefined.

    A `Piecewise` would be folded into an enclosing condition, whose NumPy code does not broadcast.
    """

    def _numpycode(self, printer: Any) -> str:
        guard, product = map(printer._print, self.args)
        return f"{print_import(printer, 'numpy.where')}(({guard}) == 0, 0, {product})"

    def _pythoncode(self, printer: Any) -> str:
        guard, product = map(printer._print, self.args)
        return f"(0 if ({guard}) == 0 else {product})"

    _mpmathcode = _lambdacode = _pythoncode


def _guard_product(product: sp.Mul) -> sp.Expr:
    """Apply symstat's conventions: 0 log 0 is 0, and so is a zero indicator times anything."""
    indicators, others = sp.sift(product.args, lambda f: hasattr(f, "condition"), binary=True)
    if indicators:
        return _GuardedProduct(sp.Mul(*indicators), sp.Mul(*others))
    coefficient = sp.Mul(*(f for f in others if not isinstance(f, sp.log)))
    if coefficient == product or coefficient.is_number:
        return product
    return _GuardedProduct(coefficient, product)


def print_numpy_summary(summary: sp.Expr, printer: Any) -> str:
    """Return NumPy code. Observations lie along the last axis, and other axes broadcast."""
    term, inputs = _extract_inputs(summary)
    to_array = print_import(printer, "numpy.asarray")
    arguments = (
        f"{to_array}({printer._print(part)}, float)"
        + ("" if part in summary.observations.variables else "[..., None]")
        for part in inputs.values()
    )
    parameters = ", ".join(symbol.name for symbol in inputs)
    terms = f"(lambda {parameters}: {printer._print(term)})({', '.join(arguments)})"
    fields = _TemplateFields(printer, {}, terms=terms, position=_print_position(summary, printer))
    return _NUMPY_TEMPLATES[summary.function_name].format_map(fields)


def print_python_summary(summary: sp.Expr, printer: Any) -> str:
    """Return code for `math` or `mpmath`, in which a sample is a sequence of numbers."""
    term, inputs = _extract_inputs(summary)
    repeat = print_import(printer, "itertools.repeat")
    arguments = (
        printer._print(part)
        if part in summary.observations.variables
        else f"{repeat}({printer._print(part)})"
        for part in inputs.values()
    )
    parameters = ", ".join(symbol.name for symbol in inputs)
    terms = f"list(map(lambda {parameters}: {printer._print(term)}, {', '.join(arguments)}))"
    modules = {"prod": "math", "median": "statistics"}
    fields = _TemplateFields(printer, modules, position="k")
    reduction = _PYTHON_TEMPLATES[summary.function_name].format_map(fields)
    return f"(lambda v, k: {reduction})({terms}, {_print_position(summary, printer)})"


def _print_position(summary: sp.Expr, printer: Any) -> str:
    return str(printer._print(summary.args[2])) if summary.args[2:] else "None"
