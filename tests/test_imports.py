"""No module imports itself, even through a lazy or a `TYPE_CHECKING` import.

`lint-imports` orders the packages. This test also covers the modules inside each.
"""

from graphlib import CycleError, TopologicalSorter

import grimp
import pytest


def find_cycle(graph):
    """Return the modules of one import cycle in `graph`, or None."""
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        return error.args[1]
    return None


@pytest.fixture
def graph():
    return grimp.build_graph("symstat", cache_dir=None)


def test_modules_have_no_import_cycle(graph):
    assert find_cycle(graph) is None


def test_added_cycle_is_found(graph):
    graph.add_import(importer="symstat.engine.step", imported="symstat.engine.solver")
    assert {"symstat.engine.step", "symstat.engine.solver"} <= set(find_cycle(graph))
