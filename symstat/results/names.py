"""The names of topics and results, as users type them in `--only`."""

from __future__ import annotations

from symstat.errors import require_known
from symstat.results import kinds
from symstat.results.kind import TopicKind


def normalize_name(name: str) -> str:
    """Return `name` without spaces, and with its part before any bracket in one spelling."""
    kind, bracket, labels = name.replace(" ", "").partition("[")
    return kind.lower().replace("_", "-") + bracket + labels


def find_topic(name: str) -> TopicKind:
    """Return the topic of `derive` with this `name`, or the one that has a result of this name."""
    topics = {normalize_name(k.name): t for t in kinds.TOPICS.values() for k in t.results}
    topics |= kinds.TOPICS
    key = normalize_name(name).partition("[")[0]
    if key not in topics:
        require_known("topic", key, kinds.TOPICS)
    return topics[key]
