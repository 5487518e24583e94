"""The exceptions that reach users."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class SymstatError(Exception):
    """The base class of the exceptions that symstat raises deliberately."""


class InputError(SymstatError, ValueError):
    """Invalid input. Given `text` and `position`, the message marks that position."""

    def __init__(self, cause: str, text: str | None = None, position: int | None = None) -> None:
        super().__init__(cause, text, position)
        self.cause, self.text, self.position = cause, text, position

    def __str__(self) -> str:
        if self.text is None:
            return self.cause
        position = self.position or 0
        start = max(0, position - 40)
        excerpt = "".join(c if c.isprintable() else " " for c in self.text[start : start + 76])
        pointer = "" if self.position is None else f"\n  {' ' * (position - start)}^"
        return f"{self.cause}\n  {excerpt}{pointer}"


class NoResult(SymstatError):
    """A result has no value, for the given `reason`."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class DoesNotExist(NoResult):
    """The result was proved not to exist or not to apply: the status `none`."""


class Unsolved(NoResult):
    """No rule found the result, or time ran out: the status `unsolved`."""


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prefix the message of any `InputError` raised in the block with `location`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error.cause}", error.text, error.position) from None


def require_known(kind: str, word: str, known: Iterable[str]) -> None:
    """Raise `InputError`, suggesting the closest match, if `word` is not in `known`."""
    choices = list(known)
    if word not in choices:
        import difflib

        matches = difflib.get_close_matches(word[:60], choices, 1)
        advice = f"did you mean '{matches[0]}'?" if matches else f"choose from {', '.join(choices)}"
        raise InputError(f"unknown {kind} {word[:60]!r}: {advice}")
