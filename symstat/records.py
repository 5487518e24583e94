"""Frozen records that are cheap to declare.

`dataclass(frozen=True)` compiles six methods for each class, and symstat has hundreds of classes.
Records share one set of methods. `field`, `fields` and `replace` work as on any dataclass.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """Make `cls` a frozen dataclass that compares by class and fields, and caches its hash."""
    # Without a docstring, `dataclass` would inspect the class to generate one.
    cls.__doc__ = cls.__doc__ or cls.__name__
    dataclass(cls, init=False, repr=False, eq=False)
    for method in (_create_initializer(cls), *_create_comparison_methods(cls), *_SHARED_METHODS):
        if method.__name__ not in vars(cls):
            setattr(cls, method.__name__, method)
    return cls


def _create_initializer(cls: Any) -> Callable[..., None]:
    names = tuple(f.name for f in sorted(fields(cls), key=attrgetter("kw_only")))
    defaults = {f.name: f.default for f in fields(cls) if f.default is not MISSING}
    factories = {f.name: f.default_factory for f in fields(cls) if f.default_factory is not MISSING}
    post_init = getattr(cls, "__post_init__", None)
    # Indexed by the number of positional arguments: the allowed and the required keywords.
    allowed = [frozenset(names[k:]) for k in range(len(names) + 1)]
    required = [rest.difference(defaults, factories) for rest in allowed]

    def __init__(self: Any, /, *values: Any, **keywords: Any) -> None:
        state, count = self.__dict__, len(values)
        if keywords or count != len(names):
            if count > len(names) or not required[count] <= set(keywords) <= allowed[count]:
                raise TypeError(f"{cls.__name__} takes the fields {', '.join(names)}")
            state |= defaults
            for name in factories:
                state[name] = factories[name]()
            state |= keywords
        state.update(zip(names, values))  # noqa: B905
        if post_init:
            post_init(self)

    return __init__


def _create_comparison_methods(cls: Any) -> tuple[Callable[..., Any], ...]:
    compared = [f.name for f in fields(cls) if f.compare]
    key = attrgetter(*compared or ["__class__.__name__"])

    def __eq__(self: Any, other: object) -> Any:
        return key(self) == key(other) if other.__class__ is self.__class__ else NotImplemented

    def __hash__(self: Any) -> int:
        state = self.__dict__
        if "_hash" not in state:
            state["_hash"] = hash(key(self))
        return state["_hash"]  # type: ignore[no-any-return]

    return __eq__, __hash__


def __repr__(self: Any) -> str:
    entries = (f"{f.name}={getattr(self, f.name)!r}" for f in fields(self) if f.repr)
    return f"{type(self).__qualname__}({', '.join(entries)})"


def __setattr__(self: Any, name: str, value: object) -> None:
    raise FrozenInstanceError(f"cannot assign to field {name!r}")


def __getstate__(self: Any) -> dict[str, Any]:
    """Omit cached attributes from the pickle, because string hashes differ between processes."""
    return {name: value for name, value in self.__dict__.items() if name[0] != "_"}


_SHARED_METHODS = (__repr__, __setattr__, __getstate__)
