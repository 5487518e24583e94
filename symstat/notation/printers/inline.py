"""One formula on one line, in Unicode or LaTeX."""

from __future__ import annotations

import sympy as sp

from symstat.notation.layout import line_breaking
from symstat.notation.layout.expression_layout import build_layout
from symstat.notation.layout.term_ordering import SymbolRoles
from symstat.notation.printers.latex import LatexPrinter, join_source
from symstat.notation.printers.unicode import UnicodePrinter


def format_unicode(expr: sp.Basic, roles: SymbolRoles | None = None) -> str:
    return line_breaking.join_text(
        UnicodePrinter(inline=True).render_node(build_layout(expr, roles))
    )


def format_latex(expr: sp.Basic, roles: SymbolRoles | None = None) -> str:
    return join_source(LatexPrinter().render_node(build_layout(expr, roles)))
