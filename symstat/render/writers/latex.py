"""A document in LaTeX: a fragment that defines nothing and needs only amsmath and amssymb, or a
whole article."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterator

from symstat.errors import InputError
from symstat.notation.conventions import Notation
from symstat.notation.layout import line_breaking
from symstat.notation.layout.tree import Node
from symstat.notation.printers.escape import escape_text
from symstat.notation.printers.latex import LatexPrinter, join_source
from symstat.render import blocks
from symstat.render.equations import AlignedLine, align_equations, fit_equation
from symstat.render.options import RenderOptions
from symstat.render.page import Cite, Equation, PageLine, Prose
from symstat.render.plots.figure import Figure

# Line widths in ems. A fragment must fit the narrowest of its hosts, a beamer slide.
FRAGMENT_WIDTH, ARTICLE_WIDTH = 27.0, 38.0
_CAPTION_FRACTION, _VALUE_FRACTION = 0.34, 0.64
_MAX_ROW_LINES = 5
_MAX_UNBROKEN_WIDTH = 7.0
_NONBREAKING_JOINS = ("", "/", r"\,", "\\")

_PREAMBLE = r"""\usepackage{amsmath,amssymb,graphicx,longtable,array}
\usepackage[textwidth=160mm,vmargin=25mm]{geometry}
\usepackage[hidelinks]{hyperref}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex plus 0.3ex}
\setlength{\emergencystretch}{12em}
\raggedbottom
\allowdisplaybreaks[1]
"""


def format_inline(node: Node, notation: Notation) -> str:
    """Return `node` as inline LaTeX, with extra breakpoints, since TeX breaks only at operators."""
    run: line_breaking.Fragments = []
    unbroken = 0.0
    for piece in LatexPrinter(notation, inline=True, max_width=2 * _MAX_UNBROKEN_WIDTH).render_node(
        node
    ):
        run.append(piece)
        unbroken += piece.width
        if piece.depth is not None and piece.text.strip() not in _NONBREAKING_JOINS:
            unbroken = 0.0
        elif piece.depth is not None and unbroken > _MAX_UNBROKEN_WIDTH:
            run.append(line_breaking.Fragment(r"\allowbreak ", 0))
            unbroken = 0.0
    return join_source(run)


def format_display(equation: Equation, notation: Notation, width: float, anchor: str = "") -> str:
    """Return the body of a display: one line, or an `aligned` block."""
    return join_aligned(_format_lines(equation, notation, width), anchor)


def join_aligned(lines: list[str], anchor: str = "") -> str:
    if len(lines) == 1:
        return lines[0]
    body = " \\\\\n".join(lines)
    return f"\\begin{{aligned}}{anchor}\n{body}\n\\end{{aligned}}"


def iter_aligned_groups(
    equations: tuple[Equation, ...], notation: Notation, width: float
) -> Iterator[list[tuple[Equation, list[str]]]]:
    """Yield each group of `equations` that is aligned together, with the lines of each."""
    remaining = iter(equations)
    for group in align_equations(equations, LatexPrinter(notation, max_width=width), indent=2):
        is_aligned = len(group) > 1 or len(group[0]) > 1
        yield [(next(remaining), _join_rows(rows, "&", is_aligned)) for rows in group]


def _format_lines(
    equation: Equation, notation: Notation, width: float, tab: str = "&"
) -> list[str]:
    rows = fit_equation(equation, LatexPrinter(notation, max_width=width), indent=2)
    return _join_rows(rows, tab, len(rows) > 1)


def _join_rows(rows: list[AlignedLine], tab: str, is_aligned: bool) -> list[str]:
    if not is_aligned:
        return [join_source(rows[0].left + rows[0].right)]
    indent = r"\qquad {}"
    lines = (
        f"{join_source(left)} {tab}{indent * more}{join_source(right)}"
        for left, right, more in rows
    )
    # A bracket that opens a line would be read as an optional argument.
    return ["{}" * line.startswith("[") + line.lstrip() for line in lines]


def write(document: blocks.Document, options: RenderOptions) -> str:
    writer = TexWriter(options, options.prefix or _make_label_prefix(document))
    body = writer.write_blocks(document.blocks)
    if options.standalone:
        front = "\n".join(writer.write_front_matter(document))
        document_class = rf"\documentclass[11pt,{options.notation.paper}paper]{{article}}"
        return f"{document_class}\n{_PREAMBLE}{front}\n\n{body}\n\n\\end{{document}}\n"
    title = (
        _format_plain_heading(escape_text(document.title), r"\large") + "\n"
        if document.title
        else ""
    )
    return (
        f"% Needs \\usepackage{{{','.join(_list_packages(document))}}}\n"
        "\\begingroup\\setlength{\\emergencystretch}{12em}\\allowdisplaybreaks[1]\n"
        f"{title}{body}\n\\par\\endgroup\n"
    )


def _list_packages(document: blocks.Document) -> list[str]:
    extra = {Figure: "graphicx", blocks.ChapterIndex: "longtable,array"}
    kinds = dict.fromkeys(map(type, document.blocks))
    return ["amsmath", "amssymb", *(extra[kind] for kind in kinds if kind in extra)]


def _format_plain_heading(words: str, size: str = "") -> str:
    """Return a heading that does not affect the sectioning of the host document."""
    return rf"\par\medskip\noindent{{{size}\bfseries\boldmath {words}}}\par\nopagebreak\smallskip"


def _make_label_prefix(document: blocks.Document) -> str:
    name = "-".join(re.findall(r"[a-z0-9]+", document.title.lower())[:3]) or "symstat"
    return f"{name}-{zlib.crc32(repr(document).encode()) % 16**4:04x}"


class TexWriter:
    def __init__(self, options: RenderOptions, prefix: str) -> None:
        self._options, self._notation, self._prefix = options, options.notation, prefix
        self._width = ARTICLE_WIDTH if options.standalone else FRAGMENT_WIDTH

    def write_front_matter(self, document: blocks.Document) -> Iterator[str]:
        if self._notation.preamble:
            yield self._notation.preamble.strip()
        if document.chapters:
            yield r"\numberwithin{equation}{section}"
        yield r"\begin{document}"
        title = [rf"{{\LARGE {escape_text(document.title)}}}"] * bool(document.title)
        if lines := "\\\\[1ex] ".join([*title, *map(escape_text, document.byline)]):
            yield f"\\begin{{center}}\n{lines}\n\\end{{center}}"
        if document.contents:
            yield r"\setcounter{tocdepth}{1}\tableofcontents\bigskip"

    def write_blocks(self, run: tuple[blocks.Block, ...]) -> str:
        """Join the blocks of `run`, with no blank line beside a display: it would start a
        paragraph.
        """
        text = ""
        before: blocks.GroupedBlock | None = None
        for block in blocks.group_equations(run):
            text += _choose_separator(before, block) + self.write_block(block)
            before = block
        return text

    def write_prose(self, prose: Prose) -> str:
        return "".join(map(self._write_part, prose))

    def _write_part(self, part: str | Node | Cite) -> str:
        if isinstance(part, Cite):
            return rf"\eqref{{{self._prefix}:{part.label}}}"
        return (
            escape_text(part)
            if isinstance(part, str)
            else f"${format_inline(part, self._notation)}$"
        )

    def write_block(self, block: blocks.GroupedBlock) -> str:
        match block:
            case blocks.Chapter():
                return self._write_chapter(block)
            case blocks.Heading(words) if self._options.standalone:
                return rf"\subsection*{{\boldmath {self.write_prose(words)}}}"
            case blocks.Heading(words):
                return _format_plain_heading(self.write_prose(words))
            case blocks.RawBlock(text):
                return text.strip()
            case blocks.ProblemPart():
                return self._write_problem_part(block)
            case blocks.ChapterIndex():
                return "\n".join(self._write_index(block))
            case blocks.Paragraph(words, "check"):
                return rf"{{\noindent\small$\checkmark$~{self.write_prose(words)}\par}}\smallskip"
            case blocks.Paragraph(words):
                return self.write_prose(words)
            case blocks.Theorem(name, statement):
                title = rf"\textbf{{{escape_text(name)}.}}"
                return (
                    rf"\begin{{quote}}{title} \emph{{{self.write_prose(statement)}}}\end{{quote}}"
                )
            case tuple():
                width = self._width - 2 * any(e.label for e in block) - block[0].boxed
                groups = iter_aligned_groups(block, self._notation, width)
                return "\n".join(map(self._write_aligned_group, groups))
            case blocks.SummaryTable(rows):
                return "\n".join(map(self._write_row, rows)) + r"\medskip"
        return self._write_figure(block)

    def _write_chapter(self, chapter: blocks.Chapter) -> str:
        if not self._options.standalone:
            return _format_plain_heading(escape_text(chapter.heading), r"\large")
        if chapter.kind:
            return rf"\stepcounter{{section}}\section*{{{escape_text(chapter.heading)}}}"
        title = escape_text(chapter.title)
        if "$" in title:
            bookmark = escape_text(re.sub(r"[^ -~]|[$<>|]", "", chapter.title))
            title = rf"\texorpdfstring{{{title}}}{{{bookmark}}}"
        label = rf"\label{{{self._prefix}:section-{chapter.number}}}"
        return "\\clearpage\n" * chapter.new_page + rf"\section{{{title}}}{label}"

    def _write_problem_part(self, part: blocks.ProblemPart) -> str:
        points = rf"\unskip\hfill\penalty50\quad\hspace*{{\fill}}\mbox{{[{part.points}]}}"
        hint = rf"\par\noindent\emph{{Hint.}} {self.write_prose(part.hint)}" if part.hint else ""
        return (
            rf"\par\medskip{{\leftskip=2em\noindent\llap{{\makebox[2em][l]{{\bfseries({part.letter})}}}}"
            f"{self.write_prose(part.words)}{points if part.points else ''}{hint}\\par}}"
        )

    def _write_index(self, index: blocks.ChapterIndex) -> Iterator[str]:
        fraction = 0.98 / len(index.columns)
        column = (
            rf">{{\raggedright\arraybackslash}}p{{\dimexpr{fraction:.3f}\linewidth-2\tabcolsep}}"
        )
        yield r"{\footnotesize\setlength{\extrarowheight}{4pt}"
        yield rf"\begin{{longtable}}{{*{{{len(index.columns)}}}{{{column}}}}}"
        yield (
            " & ".join(rf"\textbf{{{escape_text(c)}}}" for c in index.columns)
            + r" \\ \hline\endhead"
        )
        for chapter, cells in index.rows:
            name = escape_text(chapter.title)
            if self._options.standalone:
                label = f"{self._prefix}:section-{chapter.number}"
                name = rf"\hyperref[{label}]{{{name}}}, p.~\pageref{{{label}}}"
            yield (
                " & ".join([name, *(self._write_cell(c, self._width) for c in cells)])
                + r" \\[1.5ex]"
            )
        yield r"\end{longtable}}"

    def _write_figure(self, figure: Figure) -> str:
        if not figure.file:
            raise InputError("figures in LaTeX are files beside it, so give one: -o FILE.tex")
        return (
            "\\begin{center}\\begin{minipage}{0.8\\linewidth}\\centering\n"
            f"\\includegraphics[width=\\linewidth]{{{figure.file}}}\\par\n"
            f"\\small {self.write_prose(figure.caption)}\n\\end{{minipage}}\\end{{center}}"
        )

    def _write_aligned_group(self, group: list[tuple[Equation, list[str]]]) -> str:
        """Write `group`. Several lines use `align`, which allows a page break."""
        rows = [(line, e.label * (line is lines[-1])) for e, lines in group for line in lines]
        labels = [label for _, label in rows if label]
        if group[0][0].boxed and len(labels) > 1:
            return "\n".join(
                self._write_aligned_group(
                    [(e, [s.replace("&", "", 1) for s in lines] if len(lines) == 1 else lines)]
                )
                for e, lines in group
            )
        if group[0][0].boxed:
            rows = [(rf"\boxed{{{join_aligned([line for line, _ in rows])}}}", "".join(labels))]
        name = ("align" if rows[1:] else "equation") + "*" * (not labels)
        body = ""
        for index, (line, label) in enumerate(rows):
            tag = rf" \label{{{self._prefix}:{label}}}" if label else r" \notag" * bool(labels)
            # A starred separator forbids a page break that would leave one line alone.
            separator = r" \\" + "*" * (index in (0, len(rows) - 2))
            body += f"{line}{tag}{separator if index < len(rows) - 1 else ''}\n"
        return f"\\begin{{{name}}}\n{body}\\end{{{name}}}"

    def _write_cell(self, cell: blocks.TableCell, width: float) -> str:
        return "\\par\\medskip\n  ".join(
            rf"$\displaystyle {format_display(line, self._notation, width, '[t]')}$"
            if isinstance(line, Equation)
            else self.write_prose(line)
            for line in cell
        )

    def _write_row(self, row: blocks.SummaryRow) -> str:
        """Write `row` as paragraphs, not a table, so that a page can break between rows."""
        width = _VALUE_FRACTION * self._width
        values = [value for line in row.lines for value in self._split_into_lines(line, width)]
        if len(values) <= _MAX_ROW_LINES:
            values = [self._write_cell(row.lines, width)]
        captions = [self.write_prose(row.caption), *[""] * (len(values) - 1)]
        return "\n".join(
            rf"\par\medskip\noindent\parbox[t]{{{_CAPTION_FRACTION}\linewidth}}"
            f"{{\\raggedright {caption}\\strut}}\\hfill\n"
            rf"\parbox[t]{{{_VALUE_FRACTION}\linewidth}}{{\raggedright {value}\strut}}\par"
            for caption, value in zip(captions, values, strict=True)
        )

    def _split_into_lines(self, line: PageLine, width: float) -> list[str]:
        """Return `line` as separate lines, for a result that might be taller than a page."""
        if not isinstance(line, Equation):
            return [self.write_prose(line)]
        rows = _format_lines(line, self._notation, width, tab="")
        return [rf"$\displaystyle {row}$" for row in rows]


def _choose_separator(before: blocks.GroupedBlock | None, block: blocks.GroupedBlock) -> str:
    if before is None:
        return ""
    continues = (
        isinstance(before, tuple)
        and isinstance(block, blocks.Paragraph)
        and (not (before[-1].stop == "." or before[-1].boxed) or block.kind == "aside")
    )
    return "\n" if continues or isinstance(block, tuple) else "\n\n"
