"""A document in the Markdown that Quarto, Jupyter and GitHub all render."""

from __future__ import annotations

import re
from collections.abc import Mapping
from urllib.parse import quote

from symstat.notation.conventions import Notation
from symstat.notation.layout.tree import Node
from symstat.notation.letters import GREEK
from symstat.render import blocks
from symstat.render.numbering import number_equations
from symstat.render.options import RenderOptions
from symstat.render.page import Cite, Equation, Prose
from symstat.render.plots.matplotlib_backend import encode_data_uri
from symstat.render.writers import latex

# GitHub applies Markdown's escapes and emphasis before it reads the mathematics, and forbids
# \operatorname. Each replacement is also in the subset of TeX that Pandoc converts.
_SAFE = {
    r"\{": r"\lbrace ", r"\}": r"\rbrace ", r"\,": r"\ ", r"\_": r"\underline{\ }",
    r"\allowbreak ": "", "}_": "} _ ", ")_": ") _ ", "]_": "] _ ", "<": " < ", "*": r"\ast ",
    r"\Bigl": r"\Big", r"\Bigr": r"\Big",
}  # fmt: skip
_UNSAFE = re.compile("|".join(map(re.escape, _SAFE)))
_OPERATOR_NAME = re.compile(r"\\operatorname\{([^{}]*|\\text\{[^{}]*\})\}")
_ROW_SEPARATOR = re.compile(r"\\\\(?:\[\dex\])?")
_LETTER_COMMANDS = {letter: f"\\{name}" for name, letter in GREEK.items()}
_LONE_LETTER = re.compile(rf"(?<![\w$])([{''.join(_LETTER_COMMANDS)}])(²?)(?!\w)")
_WIDTH = 38.0


def _convert_rows(latex: str) -> list[str]:
    """Return the parts of `latex` between its row separators, in the commands of `_SAFE`."""
    latex = _OPERATOR_NAME.sub(r"\\mathop{\\mathrm{\1}}\\nolimits ", latex)
    # \underline is not available inside \text.
    latex = re.sub(r"\\text\{[^{}]*\}", lambda m: m[0].replace(r"\_", r"}\_\text{"), latex)
    rows = (_UNSAFE.sub(lambda m: _SAFE[m[0]], row) for row in _ROW_SEPARATOR.split(latex))
    return [re.sub(r"(\\? |\n)+$", "", re.sub(" +", " ", row)).lstrip() for row in rows]


def _format_inline_math(latex: str) -> str:
    r"""Return `latex` on one line. `\\\ ` separates rows both before and after unescaping."""
    return r" \\\ ".join(_convert_rows(latex)).replace("\n", " ")


def _convert_display(latex: str) -> str:
    """Return `latex` with each row separator at the end of a line, where GitHub keeps it."""
    # A line that starts like a list or a quotation would end the paragraph.
    return re.sub(r"(?m)^(?=[-+>=] )", "{}", " \\\\\n".join(_convert_rows(latex)))


def _convert_greek_letter(match: re.Match[str]) -> str:
    """Return a Greek letter in prose, such as χ², as mathematics: TeX's text fonts lack it."""
    return f"${_LETTER_COMMANDS[match[1]]}{'^2' if match[2] else ''}$"


def _escape(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>$#|~&@^]", r"\\\g<0>", re.sub(r"[\x00-\x1f]", " ", text))


def write(document: blocks.Document, options: RenderOptions) -> str:
    writer = MarkdownWriter(options.notation, number_equations(document.blocks))
    level = "#" if document.chapters else "##"
    contents = (f"- {_format_link(c, c.heading)}" for c in document.chapters if document.contents)
    parts = [
        f"{level} {_escape(document.title)}" if document.title else "",
        *(writer.write_prose((line,)) for line in document.byline),
        "\n".join(contents),
        *map(writer.write_block, blocks.group_equations(document.blocks)),
    ]
    return "\n\n".join(part for part in parts if part) + "\n"


def _format_link(chapter: blocks.Chapter, words: str) -> str:
    return f"[{_escape(words)}](#section-{chapter.number})"


class MarkdownWriter:
    def __init__(self, notation: Notation, numbers: Mapping[str, str]) -> None:
        self._notation, self._numbers = notation, numbers

    def write_prose(self, prose: Prose) -> str:
        text = "".join(map(self._write_part, prose))
        return re.sub(r"^(\s*)(\d*)([-+.)=])(?=\s|[-=])", r"\2\\\3", text).lstrip()

    def _write_part(self, part: str | Node | Cite) -> str:
        if isinstance(part, Cite):
            return f"({self._numbers[part.label]})"
        if isinstance(part, str):
            return _LONE_LETTER.sub(_convert_greek_letter, _escape(part))
        return f"${_format_inline_math(latex.format_inline(part, self._notation))}$"

    def write_block(self, block: blocks.GroupedBlock) -> str:
        match block:
            case blocks.Chapter(number):
                return f'<a id="section-{number}"></a>\n\n## {_escape(block.heading)}'
            case blocks.Heading(words):
                return f"### {self.write_prose(words)}"
            case blocks.RawBlock(source):
                return source.strip()
            case blocks.ProblemPart(letter, _, _, hint):
                hint_text = f" *Hint.* {self.write_prose(hint)}" if hint else ""
                return f"**({letter})** {self.write_prose(block.question)}{hint_text}"
            case blocks.ChapterIndex(columns, rows):
                body = (
                    [_format_link(c, c.title), *map(self._write_cell, cells)] for c, cells in rows
                )
                table = (columns, ["---"] * len(columns), *body)
                return "\n".join(f"| {' | '.join(row)} |" for row in table)
            case blocks.Paragraph(words, kind):
                return r"$\checkmark$ " * (kind == "check") + self.write_prose(words)
            case blocks.Theorem(name, statement):
                return f"> **{_escape(name)}.** {self.write_prose(statement)}"
            case tuple():
                groups = latex.iter_aligned_groups(block, self._notation, _WIDTH)
                return "\n\n".join(map(self._write_aligned_group, groups))
            case blocks.SummaryTable():
                return "\n".join(map(self._write_row, block.rows))
        address = quote(block.file) or encode_data_uri(block, "png", self._notation)
        return f"![]({address})\n\n{self.write_prose(block.caption)}"

    def _write_aligned_group(self, group: list[tuple[Equation, list[str]]]) -> str:
        rows = []
        for equation, lines in group:
            tag = rf" \qquad ({self._numbers[equation.label]})" if equation.label else ""
            rows += [*lines[:-1], lines[-1] + tag]
        body = latex.join_aligned(rows)
        body = rf"\boxed{{{body}}}" if group[0][0].boxed else body
        return f"$$\n{_convert_display(body)}\n$$"

    def _write_cell(self, cell: blocks.TableCell) -> str:
        lines = (
            r"$\displaystyle "
            rf"{_format_inline_math(latex.format_display(line, self._notation, _WIDTH))}$"
            if isinstance(line, Equation)
            else self.write_prose(line)
            for line in cell
        )
        return " ".join(lines).replace("\n", " ")

    def _write_row(self, row: blocks.SummaryRow) -> str:
        return f"- {self.write_prose(row.caption)}: {self._write_cell(row.lines)}"
