"""Loading and validating a notes file: sections, each with its prose and its request."""

from __future__ import annotations

import datetime
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from symstat.api.requests import COMMANDS, MODEL_OPTIONS, Request, make_request
from symstat.distributions.toml_files import read_toml, require_choice, require_fields
from symstat.errors import InputError, prefix_errors
from symstat.notation.conventions import Notation
from symstat.records import record
from symstat.render.notation_file import load_notation, parse_notation
from symstat.render.options import DETAILS, FIGURES

_MAX_SECTIONS = 1000
# At the top of the file, each is the default of every section.
_SWITCHES = ("hints", "checks", "summary", "theorems")
_SHARED_FIELDS: dict[str, tuple[type, ...]] = {
    "title": (str,), "prose": (str,), "raw_prose": (str,), "detail": (str,), "hints": (bool,),
    "checks": (bool,), "summary": (bool,), "theorems": (bool,),
}  # fmt: skip
_FILE_FIELDS = _SHARED_FIELDS | {
    "author": (str,), "date": (str,), "notation": (str, dict), "section": (list,),
    "timeout": (int, float),
}  # fmt: skip
_SECTION_FIELDS = _SHARED_FIELDS | {
    "command": (str,),
    "figures": (str, list),
    "points": (int, float, list),
}
_OPTION_TYPES: dict[str, tuple[type, ...]] = {
    "text": (str, int, float), "many": (str, int, float, list), "names": (str, list),
    "results": (str, list), "flag": (bool,), "count": (int,),
}  # fmt: skip


@record
class CourseSection:
    """A section of a course. `points` has one entry for the problem, or one for each part.

    Error messages name its `location` in the file or, if it has none, its title.
    """

    number: int
    title: str = ""
    prose: str = ""
    raw_prose: str = ""
    request: Request | None = None
    detail: str | None = None
    figures: tuple[str, ...] = ()
    points: tuple[float, ...] = ()
    hints: bool = False
    location: str = ""
    checks: bool = False
    summary: bool = True
    theorems: bool = False


@record
class Course:
    """A list of sections. File names in their requests are relative to `directory`."""

    title: str
    sections: tuple[CourseSection, ...]
    byline: tuple[str, ...] = ()
    prose: str = ""
    raw_prose: str = ""
    detail: str | None = None
    notation: Notation | None = None
    directory: Path = Path()
    notation_file: Path | None = None

    def list_input_files(self) -> list[Path]:
        """Return the notation file and the files that the requests name."""
        requests = [section.request for section in self.sections if section.request]
        files = [file for request in requests for file in request.list_input_files(self.directory)]
        return [*files, self.notation_file] if self.notation_file else files


def load_course(path: Path) -> Course:
    table = read_toml(path)
    if isinstance(table.get("date"), datetime.date):
        table["date"] = table["date"].isoformat()
    with prefix_errors(str(path)):
        sections = table.get("section")
        if not (isinstance(sections, list) and sections and all(type(s) is dict for s in sections)):
            raise InputError("the file needs sections, each starting with the line [[section]]")
        if len(sections) > _MAX_SECTIONS:
            raise InputError(f"the file has too many sections: the limit is {_MAX_SECTIONS:,}")
        require_fields(table, _FILE_FIELDS)
        defaults = {key: table[key] for key in (*_SWITCHES, "timeout") if key in table}
        return Course(
            table.get("title", ""),
            tuple(
                _read_section(number, section, defaults)
                for number, section in enumerate(sections, 1)
            ),
            tuple(table[key] for key in ("author", "date") if table.get(key)),
            table.get("prose", ""),
            table.get("raw_prose", ""),
            _read_detail(table),
            _read_notation(table.get("notation"), path.parent),
            path.parent,
            path.parent / table["notation"] if isinstance(table.get("notation"), str) else None,
        )


def _read_detail(table: Mapping[str, Any]) -> str | None:
    if "detail" in table:
        require_choice("detail", table["detail"], DETAILS)
    return table.get("detail")


def _read_notation(value: str | dict[str, Any] | None, directory: Path) -> Notation | None:
    if isinstance(value, dict):
        with prefix_errors("notation"):
            return parse_notation(value)
    return None if value is None else load_notation(directory / value)


def _read_section(number: int, table: dict[str, Any], defaults: Mapping[str, Any]) -> CourseSection:
    title = table.get("title")
    title_suffix = f" ({title[:60]!r})" if title and isinstance(title, str) else ""
    location = f"section {number}{title_suffix}"
    with prefix_errors(location):
        command = table.get("command", "derive")
        require_choice("command", command, tuple(COMMANDS))
        request_fields = {
            k.replace("_", "-"): v for k, v in table.items() if k not in _SECTION_FIELDS
        }
        section_fields = {key: value for key, value in table.items() if key in _SECTION_FIELDS}
        require_fields(
            section_fields | request_fields, _SECTION_FIELDS | _get_request_field_types(command)
        )
        request = None
        if request_fields or "command" in table:
            request = _read_request(command, {"timeout": defaults.get("timeout"), **request_fields})
        figures = _convert_to_tuple(table.get("figures", []))
        for figure in figures:
            require_choice("a figure", figure, FIGURES)
        if figures and request is None:
            raise InputError("a figure needs a model")
        points = _convert_to_tuple(table.get("points", []))
        if not all(type(p) in (int, float) and 0 <= p < 1e6 for p in points):
            raise InputError("points must be a number, or a list with a number for each part")
        return CourseSection(
            number,
            table.get("title", ""),
            table.get("prose", ""),
            table.get("raw_prose", ""),
            request,
            _read_detail(table),
            figures,
            points,
            location=location,
            **{key: value for key, value in {**defaults, **table}.items() if key in _SWITCHES},
        )


def _get_request_field_types(command: str) -> dict[str, tuple[type, ...]]:
    spec = COMMANDS[command]
    options = (*MODEL_OPTIONS, *spec.arguments, *spec.options)
    kinds = {option.name: _OPTION_TYPES[option.kind] for option in options}
    data: dict[str, tuple[type, ...]] = {"data": (str, list)} if "data" in kinds else {}
    return {"model": (str,), "timeout": (int, float), **kinds, **data}


def _read_request(command: str, request_fields: dict[str, Any]) -> Request:
    for key, value in request_fields.items():
        if isinstance(value, list) and not all(type(item) in (str, int, float) for item in value):
            raise InputError(f"{key} must be a plain list, of text or numbers")
    if isinstance(request_fields.get("data"), list):
        request_fields["data"] = ",".join(map(str, request_fields["data"]))
    if request_fields.get("data") == "-":
        raise InputError("data must be a file or a list of numbers")
    return make_request(command, request_fields)


def _convert_to_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list) else (value,)
