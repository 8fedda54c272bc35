import pytest


def op_of(item):
    """The op that a test is about, or None."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return getattr(parameters.get("case"), "op", parameters.get("op"))


def pytest_collection_modifyitems(config, items):
    """With --op, keeps the tests of those ops and the checks of all ops' declarations."""
    wanted = set(config.getoption("--op"))
    if not wanted:
        return
    if missing := wanted - set(map(op_of, items)):
        raise pytest.UsageError(f"tests/conformance/ops/cases has no case of {sorted(missing)}")
    items[:] = [i for i in items if op_of(i) in wanted or "declarations" in i.fixturenames]
