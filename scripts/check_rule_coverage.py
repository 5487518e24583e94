"""Fail if a rule never fired in the test runs that wrote to a log directory.

pytest --rule-log DIRECTORY ...; python scripts/check_rule_coverage.py DIRECTORY
"""

import sys
from pathlib import Path

from list_rules import list_rules


def find_unfired_rules(log_directory):
    fired = {line for log in log_directory.glob("*.log") for line in log.read_text("utf-8").split()}
    names = (f"{rule.apply.__module__}.{rule.apply.__name__}" for rule in list_rules())
    return [name for name in names if name not in fired]


if __name__ == "__main__":
    if unfired := find_unfired_rules(Path(sys.argv[1])):
        sys.exit("no test derives a checked result by these rules:\n  " + "\n  ".join(unfired))
