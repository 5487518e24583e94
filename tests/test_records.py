import pickle
from dataclasses import FrozenInstanceError, field, replace

import pytest

from symstat.records import record


@record
class NamedRecord:
    name: str
    size: int = 1
    notes: list = field(default_factory=list, compare=False)


@record
class DerivedRecord(NamedRecord):
    pass


def test_records_of_one_class_are_equal_by_their_compared_fields():
    assert NamedRecord("a") == NamedRecord(size=1, name="a", notes=["aside"]) != NamedRecord("a", 2)
    assert NamedRecord("a") != DerivedRecord("a")
    assert len({NamedRecord("a"), NamedRecord("a", 1, []), replace(NamedRecord("a"), size=2)}) == 2
    assert NamedRecord("a").notes is not NamedRecord("a").notes
    assert repr(DerivedRecord("a")) == "DerivedRecord(name='a', size=1, notes=[])"


@pytest.mark.parametrize(
    ("values", "named"),
    [((), {}), (("a", 1, [], 0), {}), (("a",), {"name": "b"}), (("a",), {"colour": 1})],
)
def test_missing_repeated_and_unknown_fields_are_rejected(values, named):
    with pytest.raises(TypeError, match="takes the fields name, size, notes"):
        NamedRecord(*values, **named)


def test_record_is_immutable():
    with pytest.raises(FrozenInstanceError):
        NamedRecord("a").size = 2


def test_cached_hash_is_not_pickled():
    hashed = NamedRecord("a")
    hash(hashed)
    assert pickle.dumps(hashed) == pickle.dumps(NamedRecord("a"))
