"""Where nodes run, as a TensorFlow client sees it. The GPUs are simulated."""

import contextlib

import numpy as np
import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon, Native, simulated_gpus
from tests.harness.reference import ISOLATED

v1 = tf.compat.v1
TASK = "/job:localhost/replica:0/task:0/device:"
# Calls before a plan is specialised.
WARM_UP = 2


@pytest.fixture(scope="module")
def placing(bin_dir):
    with Daemon(bin_dir, *simulated_gpus(bin_dir), "--threads=2") as running:
        yield running


@pytest.fixture
def open_session(placing):
    def start(**fields):
        config = v1.ConfigProto(**fields)
        config.MergeFrom(ISOLATED)
        return stack.enter_context(contextlib.closing(v1.Session(placing.target, config=config)))

    with tf.Graph().as_default(), contextlib.ExitStack() as stack:
        yield start


def run(session, fetches, feed=None, warm_up=WARM_UP):
    """The results, and each node's device. The trace and the partition graphs must agree."""
    for _ in range(warm_up):
        session.run(fetches, feed)
    options = v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE, output_partition_graphs=True)
    metadata = v1.RunMetadata()
    results = session.run(fetches, feed, options, metadata)
    devices = {}
    for graph in metadata.partition_graphs:
        (device,) = {node.device.removeprefix(TASK) for node in graph.node}
        devices |= dict.fromkeys((node.name for node in graph.node), device)
    for stats in metadata.step_stats.dev_stats:
        for node in stats.node_stats:
            assert devices.setdefault(node.node_name, stats.device[-5:]) == stats.device[-5:]
    return results, devices


def test_devices_are_listed(placing, open_session):
    gpu = open_session().list_devices()[1]
    assert (gpu.name, gpu.device_type) == (f"{TASK}GPU:0", "GPU")
    assert gpu.memory_limit_bytes == pytest.approx(0.9 * 2**32)
    # These counts are what a client with no GPU of its own sends by default.
    listed = open_session(device_count={"CPU": 1, "GPU": 0}).list_devices()
    assert [device.name.removeprefix(TASK) for device in listed] == ["CPU:0", "GPU:0", "GPU:1"]
    assert f"{TASK}GPU:1: a simulated GPU, 0 of 3686 MiB in use" in placing.cli("devices").stdout


def test_a_function_pinned_across_devices_gives_the_single_device_result(open_session):
    def build(devices):
        @tf.function
        def function(x):
            for stage, device in enumerate(devices):
                with tf.device(device):
                    x = tf.tanh(tf.matmul(x, x, transpose_b=True, name=f"stage{stage}")) - x
            return x

        return function(x)

    x = v1.placeholder(tf.float64, [None, None])
    feed = {x: np.random.default_rng(0).standard_normal((9, 9))}
    spread = ["CPU:0", "GPU:0", "CPU:1", "GPU:1"]
    session = open_session(device_count={"CPU": 2})
    expected = session.run(build(["CPU:0"] * 4), feed)
    y = build(spread)
    for warm_up in (0, WARM_UP):
        result, devices = run(session, y, feed, warm_up)
        np.testing.assert_allclose(result, expected, atol=1e-12)
        assert [devices[f"{y.op.name}/stage{stage}"] for stage in range(4)] == spread
        assert devices[f"{y.op.name}/stage1/_copy_1"] == "GPU:0"


@pytest.mark.parametrize(("side", "device"), [(8, "CPU:0"), (64, "CPU:0"), (400, "GPU:0")])
def test_a_gpu_takes_work_that_pays_for_its_copies(open_session, side, device):
    x = v1.placeholder(tf.float32)
    y = tf.nn.relu(tf.matmul(x, x, name="product"), name="relu")
    result, devices = run(open_session(), y, {x: np.ones((side, side))})
    assert (devices["product"], devices["relu"]) == (device, device)
    np.testing.assert_array_equal(result, np.full((side, side), side))


def test_one_pass_over_a_large_tensor_does_not_pay(open_session):
    x = v1.placeholder(tf.float32)
    _, devices = run(open_session(), tf.negative(x, name="y"), {x: np.ones(2_000_000)})
    assert devices == {"y": "CPU:0"}


def test_work_that_would_fill_a_gpu_stays_on_the_cpu(bin_dir):
    with (
        Daemon(bin_dir, *simulated_gpus(bin_dir), "--gpu_memory_limit_mb=2") as small,
        tf.Graph().as_default(),
        v1.Session(small.target, config=ISOLATED) as session,
    ):
        x = v1.placeholder(tf.float32)
        _, devices = run(session, tf.matmul(x, x, name="y"), {x: np.ones((400, 400))})
        assert set(devices.values()) == {"CPU:0"}


def test_large_calls_use_a_gpu_even_if_their_shapes_never_recur(open_session):
    x = v1.placeholder(tf.float32)
    y = tf.matmul(x, x, transpose_a=True, name="product")
    session = open_session()
    for rows, device in {10: "CPU:0", 70_000: "GPU:0", 11: "CPU:0"}.items():
        result, devices = run(session, y, {x: np.ones((rows, 16))}, warm_up=0)
        assert (result[0, 0], devices["product"]) == (rows, device)


def test_shape_arithmetic_stays_on_the_host(open_session):
    x = v1.placeholder(tf.float32)
    with tf.device("/gpu:0"):
        squares = tf.square(x, name="squares")
        size = tf.reduce_prod(tf.shape(squares, name="shape"), name="size")
        y = tf.negative(tf.reshape(squares, [size]), name="y")
    result, devices = run(open_session(), y, {x: [[1, 2], [3, 4]]}, warm_up=0)
    assert list(result) == [-1, -4, -9, -16]
    assert [devices[name] for name in ("squares", "shape", "size", "y")] == [
        *("GPU:0", "CPU:0", "CPU:0", "GPU:0")
    ]
    assert sum("_copy" in name for name in devices) == 2


@pytest.mark.parametrize("home", ["CPU:1", "GPU:1"])
def test_ops_on_a_variable_run_on_its_device(open_session, home):
    with tf.device(home):
        variable = tf.Variable([1.0, 2.0])

    def add(step):
        tf.raw_ops.AssignAddVariableOp(resource=variable.handle, value=[1.0, 1.0], name="add")
        return step + 1

    with tf.device("/gpu:0"):
        loop = tf.function(lambda: tf.while_loop(lambda step: step < 3, add, [0]))()
    session = open_session(device_count={"CPU": 2})
    session.run(variable.initializer)
    _, devices = run(session, loop, warm_up=0)
    assert {device for name, device in devices.items() if name.endswith("/add")} == {home}
    assert list(session.run(variable)) == [4, 5]


@pytest.mark.parametrize(
    ("device", "reason"), [("/gpu:7", "but there is only"), ("/gpu:0", "has no kernel")]
)
def test_an_impossible_request_fails_only_when_it_is_reached(open_session, device, reason):
    @tf.function
    def choose(x, goes_there):
        if goes_there:
            with tf.device(device):
                x = tf.linalg.cholesky(x, name="factor")
        return x

    x, goes_there = v1.placeholder(tf.float32, [1, 1]), v1.placeholder(tf.bool, [])
    y = choose(x, goes_there)
    strict, soft = open_session(), open_session(allow_soft_placement=True)
    for _ in range(WARM_UP + 1):
        assert strict.run(y, {x: [[4]], goes_there: False}) == 4
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"factor.*Cholesky.*{reason}"):
            strict.run(y, {x: [[4]], goes_there: True})
        assert soft.run(y, {x: [[4]], goes_there: True}) == 2


def test_rows_of_a_table_on_the_host_are_all_that_is_copied(placing, open_session):
    table = tf.Variable(tf.ones([50_000, 8]))
    rows = v1.placeholder(tf.int32, [2])
    with tf.device("/gpu:0"):
        y = tf.square(tf.gather(table, rows))
    update = tf.raw_ops.ResourceScatterAdd(resource=table.handle, indices=rows, updates=1.0)
    session, api = open_session(), Native(placing.address)
    session.run(table.initializer)

    def uploaded():
        return int(api.ListDevices()["devices"][1].get("uploaded_bytes", 0))

    before = uploaded()
    for step in range(1, 5):
        assert session.run(y, {rows: [3, 9]})[0, 0] == step**2
        session.run(update, {rows: [3, 9]})
    assert uploaded() - before == 4 * 2 * 8 * 4


def test_a_variable_on_a_gpu_survives_a_kill(bin_dir, tmp_path):
    with tf.Graph().as_default():
        with tf.device("/gpu:0"):
            variable = tf.Variable(tf.zeros([1000]), name="kept")
            step = variable.assign_add(tf.ones([1000]), read_value=False)
        first = Daemon(bin_dir, *simulated_gpus(bin_dir), "--durability=sync", data_dir=tmp_path)
        session = v1.Session(first.target)
        for fetch in [variable.initializer, *[step] * 5]:
            session.run(fetch)
        session.close()
        first.process.kill()
        first.process.wait()
        soft = v1.ConfigProto(allow_soft_placement=True)
        with (
            Daemon(bin_dir, data_dir=tmp_path) as second,
            v1.Session(second.target, config=soft) as s,
        ):
            np.testing.assert_array_equal(s.run(variable), np.full(1000, 5))


def test_without_a_gpu_the_daemon_says_so_once_and_serves(bin_dir):
    with Daemon(bin_dir, "--gpu=auto", "--gpu_module=missing.so") as daemon:
        (line,) = [line for line in daemon.log.splitlines() if "GPU" in line]
        assert "using no GPU" in line
        assert "missing.so" in line
        assert len(Native(daemon.address).ListDevices()["devices"]) == 1


def test_the_cuda_module_loads_and_reports_a_missing_driver(bin_dir):
    module = bin_dir.parent / "lib/libpartita_cuda.so"
    if not module.exists():
        pytest.skip("the module is built by ./dev --cuda")
    with Daemon(bin_dir, "--gpu=auto", f"--gpu_module={module}") as daemon:
        has_gpu = len(Native(daemon.address).ListDevices()["devices"]) > 1
        assert has_gpu != ("using no GPU: CUDA " in daemon.log)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--gpu=required", "--gpu_module=missing.so"], "no GPU can be used: .*missing.so"),
        (["--gpu=required", f"--gpu_module={np.random.mtrand.__file__}"], "no GPU can be used"),
        (["--gpu=yes"], "must be auto, required or off"),
        (["--gpu_work=some"], "must be worthwhile, all or none"),
        (["--gpu_memory_limit_mb=-1"], "must be from 0"),
    ],
)
def test_flags_that_cannot_be_met(bin_dir, flags, message):
    with pytest.raises(RuntimeError, match=f"(?s)^exit 1: .*{message}"), Daemon(bin_dir, *flags):
        pass
