"""The return value of a request in Python: SymPy results, and pages in any format."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from symstat.api.values import Value
from symstat.notation.conventions import Notation
from symstat.render import files
from symstat.render.destination import infer_format, require_writable
from symstat.render.formats import write_page
from symstat.render.notation_file import load_notation
from symstat.render.options import RenderOptions
from symstat.render.page import Page
from symstat.results import kinds


@dataclass(frozen=True, repr=False, eq=False)
class Derivation(Mapping[str, Any]):
    """The steps, conditions and checks of a request.

    `derivation["mle[p]"]` is an answer, and raises `DoesNotExist` or `Unsolved` where there is
    none. `derivation.results["mle[p]"]` is its whole record, and never raises.
    """

    results: dict[str, Value]
    page: Page
    input_files: tuple[Path, ...] = ()

    def __getitem__(self, name: str) -> Any:
        if (value := self._find_value(name)) is None:
            raise KeyError(f"no result is called {name!r}; there are {', '.join(self.results)}")
        return value.get()

    def _find_value(self, name: object) -> Value | None:
        normalized = {key.replace(" ", ""): value for key, value in self.results.items()}
        return normalized.get(str(name).replace(" ", ""))

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name, default) if name in self else default

    def __iter__(self) -> Iterator[str]:
        """Iterate over the names of the results that have an answer."""
        return (name for name, value in self.results.items() if value.answer is not None)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        value = self._find_value(name)
        return value is not None and value.answer is not None

    def text(self, **options: Any) -> str:
        return write_page(self.page, "text", _create_options(**options))

    def latex(self, **options: Any) -> str:
        """Return a fragment that needs only amsmath and amssymb, or a document if
        `standalone=True`.
        """
        return write_page(self.page, "latex", _create_options(**options))

    def markdown(self, **options: Any) -> str:
        return write_page(self.page, "markdown", _create_options(**options))

    def html(self, **options: Any) -> str:
        return write_page(self.page, "html", _create_options(**options))

    def json(self) -> str:
        return write_page(self.page, "json", RenderOptions())

    def save(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write the derivation to `path`, in the format of its extension, including PDF."""
        file, format = Path(path), infer_format(Path(path))
        require_writable(file, format)
        notation = options.get("notation")
        notation_files = [Path(notation)] if isinstance(notation, str | os.PathLike) else []
        input_files = [*self.input_files, *notation_files]
        files.save_content(self.page, file, format, _create_options(**options), input_files)

    def __repr__(self) -> str:
        return self.text()

    def _repr_markdown_(self) -> str:
        return self.markdown()


class Grade(Derivation):
    """The result of `check`. Its truth value is the verdict: for a class, that all are correct.

    `bool` raises `Unsolved` if that depends on an answer that could not be graded.
    """

    def __bool__(self) -> bool:
        verdicts = [self.results[entry.name] for entry in self.page.list_results(kinds.CORRECT)]
        if any(verdict.answer is False for verdict in verdicts):
            return False
        return all(verdict.get() for verdict in verdicts)


def _create_options(
    notation: Notation | str | os.PathLike[str] | None = None, **keywords: Any
) -> RenderOptions:
    if notation is None or isinstance(notation, Notation):
        return RenderOptions(notation=notation or Notation(), **keywords)
    return RenderOptions(notation=load_notation(Path(notation)), **keywords)
