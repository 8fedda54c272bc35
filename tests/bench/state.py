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

from tests.harness.daemon import Daemon, Native
from tests.harness.traced import register, run, tensor

from .load import NATIVE, apply_load
from .models import make_model

v1 = tf.compat.v1
ROUNDS = 3
WIDTH, CHANGED_ROWS, UPDATES = 64, 100, 400
SMALL, LARGE = 10**7, 10**9
VARIABLES, STEP_BYTES = 40, (10**5, 10**6, 10**7, 5 * 10**7)
TABLE_KEYS = 5_000_000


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


def mean_seconds(step):
    """Over two periodic flushes. A median would hide them, and checkpoints."""
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < 2.1:
        step()
        steps += 1
    return elapsed / steps, steps


def periodic_cost(bin_dir):
    """One daemon changes modes, since two of them differ by more than the cost does."""

    def seconds(mode):
        api.SetDurability(realm="REALM_SESSION", durability=f"DURABILITY_{mode}")
        return mean_seconds(lambda: session.run(fetch, feed))[0]

    with tf.Graph().as_default(), Daemon(bin_dir) as daemon, v1.Session(daemon.target) as session:
        api, (feed, fetch) = Native(daemon.address), build_training_step()
        session.run(v1.global_variables_initializer())
        rounds = [[seconds(mode) for mode in ("PERIODIC", "OFF")] for _ in range(7)]
    periodic, off = np.median(rounds, axis=0)
    print(f"train_mlp, ms/step: periodic {periodic * 1e3:.3f}, off {off * 1e3:.3f}")
    low, middle, high = np.percentile([a / b - 1 for a, b in rounds], [0, 50, 100])
    print(f"  periodic costs {middle:+.1%} (rounds from {low:+.1%} to {high:+.1%})")


def build_dense_update(size):
    """Adds a step that changes every element of variables of that many bytes, and gives it."""
    shares = np.geomspace(1, 1000, VARIABLES)
    counts = np.maximum(1, shares / shares.sum() * size / 4).astype(int)
    weights = [tf.Variable(tf.random.normal([count])) for count in counts]
    # Values that settled would leave their pages unchanged, and those are not written.
    return tf.group([weight.assign(-weight) for weight in weights])


def compare_modes(bin_dir, name, build):
    """A step in each mode, beside overwriting and syncing as many bytes of a plain file."""

    def step_in(mode):
        api.SetDurability(realm="REALM_SESSION", durability=f"DURABILITY_{mode}")
        session.run(fetch, feed)
        written = bytes_written(daemon)
        seconds, steps = mean_seconds(lambda: session.run(fetch, feed))
        return seconds * 1e3, (bytes_written(daemon) - written) / steps / size

    def write_and_sync():
        os.pwrite(file.fileno(), payload, 0)
        os.fdatasync(file.fileno())

    with (
        tf.Graph().as_default(),
        Daemon(bin_dir) as daemon,
        v1.Session(daemon.target) as session,
        tempfile.TemporaryFile(dir=daemon.data_dir) as file,
    ):
        api, (feed, fetch) = Native(daemon.address), build()
        session.run(v1.global_variables_initializer())
        size = sum(value.nbytes for value in session.run(v1.global_variables()))
        payload = os.urandom(size)
        write_and_sync()
        rounds = [
            [
                *step_in("SYNC"),
                step_in("PERIODIC")[0],
                step_in("OFF")[0],
                mean_seconds(write_and_sync)[0] * 1e3,
            ]
            for _ in range(ROUNDS)
        ]
    sync, amplification, periodic, off, bare = np.median(rounds, axis=0)
    print(
        f"{name}, {size / 1e6:.1f} MB, ms/step: sync {sync:.2f}, periodic {periodic:.2f}, "
        f"off {off:.2f}; write and fdatasync {bare:.2f}"
    )
    print(f"  sync adds {(sync - off) / bare:.2f}x that, and writes {amplification:.2f}x the bytes")


def sync_step_cost(bin_dir):
    compare_modes(bin_dir, "train_mlp", build_training_step)
    for size in STEP_BYTES:
        compare_modes(
            bin_dir, f"{VARIABLES} variables", lambda size=size: ({}, build_dense_update(size))
        )


def table_inserts(bin_dir):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.int64, -1)
    key = tf.TensorSpec((), tf.int64)

    def insert(start, count):
        table.insert(tf.range(start, start + count), tf.range(count))
        return count

    def seconds(start, count):
        begin = time.perf_counter()
        run(api, "f", start, count, "table", timeout=300)
        return time.perf_counter() - begin

    with Daemon(bin_dir) as daemon:
        api = Native(daemon.address)
        register(api, insert, key, key)
        seconds(0, 1)
        filling = seconds(1, TABLE_KEYS)
        single = [seconds(-i, 1) for i in range(1, 2000)]
        # Enough to compact the record.
        batches = [seconds(i * 1000 % TABLE_KEYS, 1000) for i in range(TABLE_KEYS * 3 // 2000)]
    print(f"a table of {TABLE_KEYS:,} keys: filling {filling:.1f} s")
    for name, times in (("1 key", single), ("1,000 keys", batches)):
        print(f"  {name}, ms: median {np.median(times) * 1e3:.2f}, most {max(times) * 1e3:.1f}")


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
    sync_step_cost(bin_dir)
    table_inserts(bin_dir)
    with tempfile.TemporaryDirectory() as folder:
        sparse_updates(bin_dir, Path(folder))
        recovery(bin_dir, Path(folder))
