"""Runs a function often enough that it gets a specialised plan."""

from tests.harness.traced import run

# Enough calls to specialise, and for a cache to see that the variables stay as they are.
WARM_CALLS = 6


def assert_specialized(api, name):
    assert int(api.DescribeFunction(name=name).get("specialization_count", 0)) > 0


def warmed(api, name, *args):
    """The results of a call that comes after several like it."""
    for _ in range(WARM_CALLS):
        results = run(api, name, *args)
    assert_specialized(api, name)
    return results


def planned_steps(api, name):
    """The ops of the function's specialised plan. A fused step is like "MatMul+Relu"."""
    steps = api.DescribeFunction(name=name, view="VIEW_PLAN")["graphs"][0]["nodes"]
    return [step["op"] for step in steps]
