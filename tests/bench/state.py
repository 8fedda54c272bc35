"""What durability costs."""

import contextlib
import os
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import tensorflow as tf

from tests.conformance.daemon import Daemon, Native
from tests.conformance.traced import register, run, tensor

from .load import NATIVE, apply_load
from .models import make_model

v1 = tf.compat.v1
ROUNDS = 3
WIDTH, CHANGED_ROWS, UPDATES = 64, 100, 400
SMALL, LARGE = 10**7, 10**9


def build_training_step():
    """Adds `train_mlp` to the default graph, and gives its feed and its fetch."""
    model = make_model("train_mlp")
    arrays = model.draw(np.random.default_rng(0))
    inputs = {key: v1.placeholder(tf.as_dtype(x.dtype), x.shape) for key, x in arrays.items()}
    first_output, *_ = tf.function(model.function)(**inputs).values()
    return {inputs[key]: x for key, x in arrays.items()}, first_output


def commit_rate(bin_dir):
    def rate(mode, callers):
        with Daemon(bin_dir, f"--durability={mode}") as daemon:
            api = Native(daemon.address)
            api.RegisterFunctions(library_text=Path("examples/counter.pbtxt").read_text())
            api.CreateVariable(name="n", value=tensor(0))
            _, request = api.prepare(
                "Run", function="count", args=[{"variable": "n"}, {"tensor": tensor(1)}]
            )
            data = request.SerializeToString()
            return apply_load(bin_dir, daemon, f"{NATIVE}/Run", data, callers).calls_per_second

    setups = [("sync", 1), ("sync", 32), ("off", 32)]
    one, many, off = np.median([[rate(*setup) for setup in setups] for _ in range(ROUNDS)], axis=0)
    print(f"counter, commits/s: sync, 1 caller {one:.0f}; sync, 32 {many:.0f}; off, 32 {off:.0f}")
    print(f"  32 callers: {many / one:.1f}x one caller, {many / off:.0%} of off")


def periodic_cost(bin_dir):
    """One daemon changes modes, since two of them differ by more than the cost does."""

    def mean_seconds(mode):
        """Over two flushes, and by the mean, since a median would hide them."""
        api.SetDurability(realm="REALM_SESSION", durability=f"DURABILITY_{mode}")
        start, steps = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < 2.1:
            session.run(fetch, feed)
            steps += 1
        return elapsed / steps

    with tf.Graph().as_default(), Daemon(bin_dir) as daemon, v1.Session(daemon.target) as session:
        api, (feed, fetch) = Native(daemon.address), build_training_step()
        session.run(v1.global_variables_initializer())
        rounds = [[mean_seconds(mode) for mode in ("PERIODIC", "OFF")] for _ in range(7)]
    periodic, off = np.median(rounds, axis=0)
    print(f"train_mlp, ms/step: periodic {periodic * 1e3:.3f}, off {off * 1e3:.3f}")
    low, middle, high = np.percentile([a / b - 1 for a, b in rounds], [0, 50, 100])
    print(f"  periodic costs {middle:+.1%} (rounds from {low:+.1%} to {high:+.1%})")


def make_table(api, size):
    """Gives the number of its rows."""
    rows, table = size // (4 * WIDTH), tf.Variable(tf.zeros((1, WIDTH)), shape=(None, WIDTH))
    indices = tf.TensorSpec([CHANGED_ROWS], tf.int64)
    register(api, lambda: (table.assign(tf.random.uniform((rows, WIDTH))), 0)[1], name="fill")
    register(
        api,
        lambda i: (table.scatter_add(tf.IndexedSlices(tf.ones((CHANGED_ROWS, WIDTH)), i)), 0)[1],
        indices,
        name="update",
    )
    register(api, lambda i: tf.reduce_sum(tf.gather(table.read_value(), i)), indices, name="look")
    run(api, "fill", "table", timeout=300)
    return rows


def bytes_written(daemon):
    return int(
        re.search(r"^write_bytes: (\d+)", Path(f"/proc/{daemon.process.pid}/io").read_text(), re.M)[
            1
        ]
    )


def update_cost(daemon, api, rows, rng):
    """Mean seconds and bytes per update, while two other callers read the table."""

    def prepare(function):
        args = [
            {"tensor": tensor(rng.choice(rows, CHANGED_ROWS, replace=False))},
            {"variable": "table"},
        ]
        return api.prepare("Run", function=function, args=args)

    updates, reading = [prepare("update") for _ in range(UPDATES)], 2.5
    with ThreadPoolExecutor(1) as pool:
        look = (f"{NATIVE}/Run", prepare("look")[1].SerializeToString())
        readers = pool.submit(apply_load, daemon.bin_dir, daemon, *look, 2, reading)
        time.sleep(0.2)
        written, start, done = bytes_written(daemon), time.perf_counter(), 0
        while done < UPDATES and time.perf_counter() - start < reading - 0.3:
            stub, request = updates[done]
            stub(request)
            done += 1
        cost = (time.perf_counter() - start) / done, (bytes_written(daemon) - written) / done
        assert readers.result().calls_per_second > 0
    return cost


def sparse_updates(bin_dir, large_dir):
    rng = np.random.default_rng(0)
    with Daemon(bin_dir) as small, Daemon(bin_dir, data_dir=large_dir) as large:
        tables = []
        for daemon, size in ((small, SMALL), (large, LARGE)):
            api = Native(daemon.address)
            tables.append((daemon, api, make_table(api, size)))
        costs = np.median(
            [[update_cost(*table, rng) for table in tables] for _ in range(ROUNDS)], axis=0
        )
    for name, (seconds, size) in zip(("10 MB", "1 GB"), costs, strict=True):
        print(f"rows of {name}, beside readers: {seconds * 1e3:.2f} ms, {size / 1e3:.0f} kB")
    print("  1 GB against 10 MB: {:.2f}x the time, {:.2f}x the bytes".format(*costs[1] / costs[0]))


def recovery(bin_dir, data_dir):
    def timed(action, cached):
        with open(data_dir / "partita.db", "rb", buffering=0) as file:
            if cached:
                file.read()
            else:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        with contextlib.ExitStack() as stack:
            start = time.perf_counter()
            _kept = action(stack)
            return time.perf_counter() - start

    actions = [
        lambda stack: stack.enter_context(Daemon(bin_dir, data_dir=data_dir)),
        lambda _: (data_dir / "partita.db").read_bytes(),
    ]
    for cached in (False, True):
        start, read = (
            statistics.median(timed(action, cached) for _ in range(ROUNDS)) for action in actions
        )
        state = "cached" if cached else "not cached"
        print(f"1 GB, {state}: start-up {start:.2f} s, reading {read:.2f} s: {start / read:.2f}x")


def main(bin_dir):
    commit_rate(bin_dir)
    periodic_cost(bin_dir)
    with tempfile.TemporaryDirectory() as folder:
        sparse_updates(bin_dir, Path(folder))
        recovery(bin_dir, Path(folder))
