"""Random graphs give TensorFlow's results, whichever of the compiler's passes are on.

--trials sets the number of graphs, and --seed picks another set. A test's id holds the seed of
its graph: `--seed N --trials 1` makes graph N alone.
"""

import contextlib
import random
import re

import numpy as np
import pytest
import tensorflow as tf

from tests.conformance.compiler.random_graphs.bounds import bounds_of
from tests.conformance.compiler.random_graphs.hard_values import HardGraph
from tests.conformance.compiler.random_graphs.listing import listing
from tests.harness.daemon import Daemon, simulated_gpus
from tests.harness.reference import ISOLATED, PLAIN

from .random_graphs import generate

v1 = tf.compat.v1
# Relative to the magnitude of a whole tensor.
TOLERANCES = {tf.float32: 3e-5, tf.float64: 1e-12}
# Those that decide which kernels do a product and its epilogue.
HARD_SETTINGS = [
    "every pass on",
    "the generic plan",
    "a GPU",
    "simplify off",
    "products off",
    "hoist off",
]


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        first, count = map(metafunc.config.getoption, ("--seed", "--trials"))
        metafunc.parametrize("seed", range(first, first + count))


def pass_names(bin_dir):
    with (
        pytest.raises(RuntimeError, match=r"(?s)^exit 1: .*names 'unheard_of'") as refusal,
        Daemon(bin_dir, "--disable_passes=unheard_of"),
    ):
        pass
    return re.search(r"but the passes are (.+)", str(refusal.value))[1].strip().split(", ")


@pytest.fixture(scope="module")
def daemons(bin_dir):
    """By what sets each apart."""
    names = [name for name in pass_names(bin_dir) if name != "winograd"]
    disabled = {"every pass on": [], "every pass off": ["all"]}
    for name in names:
        disabled[f"{name} off"] = [name]
        disabled[f"only {name} on"] = [other for other in names if other != name]
    flags = {"the generic plan": ["--specialize_after=1000000"]}
    flags["a GPU"] = [*simulated_gpus(bin_dir), "--gpu_work=all", "--specialize_after=0"]
    flags["fast math"] = ["--specialize_after=0", "--fast_math"]
    flags["fast math and hoist off"] = [*flags["fast math"], "--disable_passes=hoist"]
    for setting, passes in disabled.items():
        flags[setting] = ["--specialize_after=0"]
        if passes:
            flags[setting].append(f"--disable_passes={','.join(passes)}")
    with contextlib.ExitStack() as stack:
        yield {key: stack.enter_context(Daemon(bin_dir, *value)) for key, value in flags.items()}


def answers(scenario, target, config):
    with v1.Session(target, scenario.graph, config) as session:
        return [session.run([list(c.results), c.targets], c.feed)[0] for c in scenario.calls]


def difference(got, want, magnitude, tolerance):
    """In words, or None if there is none beyond rounding."""
    got, want = np.asarray(got), np.asarray(want)
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    if want.dtype.kind == "f":
        allowed = tolerance * max(magnitude, np.abs(want).max(initial=0))
        right = np.abs(got - want) <= allowed
    else:
        right = got == want
    if right.all():
        return None
    wrong = np.argwhere(~right)
    first = tuple(wrong[0])
    return (
        f"differs in {len(wrong)} of {list(want.shape)} elements, from {wrong[0]} to {wrong[-1]}; "
        f"the first is {got[first]}, not {want[first]}"
    )


def first_fault(scenario, daemon, expected, config=ISOLATED):
    try:
        actual = answers(scenario, daemon.target, config)
    except tf.errors.OpError as error:
        return f"{error.message}\n{daemon.log[-2000:]}"
    tolerance = TOLERANCES[scenario.real]
    for index, call in enumerate(scenario.calls):
        rows = zip(call.results.items(), actual[index], expected[index], strict=True)
        for (tensor, magnitude), got, want in rows:
            if fault := difference(got, want, magnitude, tolerance):
                return f"in call {index} ({call.purpose}), {tensor.name} {fault}"
    return None


def test_a_random_graph_spread_over_devices(gpu_daemon, seed):
    scenario = generate(seed)
    expected = answers(scenario, "", PLAIN)
    choose = random.Random(seed).choice
    for op in scenario.graph.get_operations():
        op._set_device(choose(["", "/cpu:0", "/cpu:1", "/gpu:0", "/gpu:0", "/gpu:1"]))
    config = v1.ConfigProto(device_count={"CPU": 2}, allow_soft_placement=True)
    config.MergeFrom(ISOLATED)
    assert first_fault(scenario, gpu_daemon, expected, config) is None


def assert_no_faults(daemons, seed, graph, find_fault):
    faults = []
    for setting, daemon in daemons.items():
        if daemon.process.poll() is not None:
            faults.append(f"with {setting}: the daemon died on an earlier graph")
        elif fault := find_fault(daemon):
            faults.append(f"with {setting}: {fault}")
    if faults:
        heading = f"--seed {seed} --trials 1 fails on {len(faults)} of {len(daemons)} daemons"
        pytest.fail("\n".join([heading, *faults, listing(graph)]), pytrace=False)


def test_a_random_graph(daemons, seed):
    scenario = generate(seed)
    expected = answers(scenario, "", PLAIN)
    assert_no_faults(
        daemons, seed, scenario.graph, lambda daemon: first_fault(scenario, daemon, expected)
    )


def elements_out_of_bounds(hard, bounds, target, config):
    """In words, the first of each result."""
    with v1.Session(target, hard.graph, config) as session:
        session.run(hard.assignments, hard.feed)
        results = session.run(hard.results, hard.feed)
    faults = []
    for tensor, got, allowed in zip(hard.results, results, bounds, strict=True):
        if len(wrong := np.argwhere(~allowed.allows(got))):
            first = tuple(wrong[0])
            faults.append(
                f"{tensor.name} is wrong in {len(wrong)} of {list(got.shape)} elements; "
                f"{wrong[0]} is {got[first]:.9g}, not {allowed.describe(first)}"
            )
    return "\n  ".join(faults)


def test_each_element_of_a_graph_of_hard_values(daemons, seed):
    hard = HardGraph(seed)
    bounds = bounds_of(hard.results, hard.feed | hard.reads)
    assert not elements_out_of_bounds(hard, bounds, "", PLAIN), "TensorFlow is out of bounds"
    assert_no_faults(
        {setting: daemons[setting] for setting in HARD_SETTINGS},
        seed,
        hard.graph,
        lambda daemon: elements_out_of_bounds(hard, bounds, daemon.target, ISOLATED),
    )
