"""Write docs/catalog.md, each family's status on each topic, and print the fraction unsolved."""

import sys
from pathlib import Path

from symstat.cli.progress import display_progress
from symstat.distributions.catalog import list_entries
from symstat.documents.parallel_derivation import derive_pages
from symstat.documents.verification import build_verification_course, has_violation
from symstat.results import kinds

TARGET = Path(__file__).parent.parent / "docs" / "catalog.md"
# The slowest families need about 40 s, and their statuses should not depend on the machine.
TIMEOUT = 120
TOPICS = [name for name, topic in kinds.TOPICS.items() if topic.option != "truth"]
# A topic has the first of these statuses that any of its results has.
STATUS_SYMBOLS = {"unsolved": "?", "implicit": "i", "closed": "✓", "none": "–"}

INTRODUCTION = """\
# The catalog

What `symstat derive FAMILY --all` finds for each of the {count} families, with every parameter
unknown but those that are customarily known. `symstat list WORD` shows a family's density and
aliases, and [families.md](families.md) says how to write one. `python scripts/status_table.py`
generates this page.

| symbol | a topic's results |
| --- | --- |
| ✓ | in closed form, but for any that is proved not to exist |
| i | some are implicit: equations, an integral or a sum |
| – | all are proved not to exist or not to apply |
| ? | at least one is unsolved |
"""


def get_topic_status(page, topic):
    statuses = {
        e.status for section in page.sections if section.name == topic for e in section.entries
    }
    return next((name for name in STATUS_SYMBOLS if name in statuses), "unsolved")


def format_table(heading, rows):
    lines = [heading, ["---"] * len(heading), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)


def summarize_by_topic(pages):
    rows = []
    for topic in TOPICS:
        statuses = [get_topic_status(page, topic) for page in pages]
        counts = [str(statuses.count(name)) for name in ("closed", "implicit", "none", "unsolved")]
        rows.append([f"`{topic}`", *counts, f"{statuses.count('unsolved') / len(pages):.0%}"])
    return format_table(["topic", "✓", "i", "–", "?", "fraction unsolved"], rows)


def summarize_by_result(pages):
    unsolved = {}
    for page in pages:
        unsolved_by_kind = {}
        for section in page.sections:
            for entry in section.entries if section.name in TOPICS else ():
                name = entry.kind.name
                unsolved_by_kind[name] = (
                    unsolved_by_kind.get(name, False) or entry.status == "unsolved"
                )
        for name, is_unsolved in unsolved_by_kind.items():
            unsolved[name] = unsolved.get(name, 0) + is_unsolved
    rows = [[f"`{name}`", f"{count / len(pages):.0%}"] for name, count in unsolved.items() if count]
    return format_table(["result", "families with one unsolved"], rows)


def format_catalog_page(families, pages):
    rows = [
        [
            f"`{family.signature}`",
            *(STATUS_SYMBOLS[get_topic_status(page, topic)] for topic in TOPICS),
        ]
        for family, page in zip(families, pages, strict=True)
    ]
    return (
        f"{INTRODUCTION.format(count=len(families))}\n## By topic\n\n{summarize_by_topic(pages)}\n"
        f"## By result\n\n{summarize_by_result(pages)}\n"
        f"## By family\n\n{format_table(['family', *TOPICS], rows)}"
    )


def main():
    families = list_entries()
    with display_progress() as show_pending:
        course = build_verification_course([family.key for family in families], (), TIMEOUT)
        pages = list(derive_pages(course, show_pending).values())
    TARGET.write_text(format_catalog_page(families, pages), encoding="utf-8")
    print(summarize_by_topic(pages), summarize_by_result(pages), sep="\n")
    if failing := [f.key for f, page in zip(families, pages, strict=True) if has_violation(page)]:
        sys.exit(f"an invariant fails for {', '.join(failing)}: see symstat verify")


if __name__ == "__main__":
    main()
