"""What a graph prints goes to the log, as text, at a bounded rate."""

import json
import time

import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon

v1 = tf.compat.v1


@pytest.fixture
def printing(bin_dir):
    """A session, and a function that gives the records of what has been printed."""
    with (
        Daemon(bin_dir, "--log_format=json") as daemon,
        tf.Graph().as_default(),
        v1.Session(daemon.target) as session,
    ):

        def records():
            every = map(json.loads, daemon.log.splitlines())
            return [record for record in every if record["message"] == "a call printed"]

        yield session, records


def test_every_stream_goes_to_the_log(printing):
    session, records = printing
    streams = ["stdout", "stderr", "log(error)"]
    for name in streams:
        session.run(tf.raw_ops.PrintV2(input=name, output_stream=name))
    session.run(tf.print("sum", tf.constant([1, 2]) + 1))
    assert [record["text"] for record in records()] == [*streams, "sum [2 3]"]


def test_the_old_op_prints_in_its_first_runs(printing):
    session, records = printing
    seven = tf.raw_ops.Print(input=7, data=[[1, 2, 3, 4], "a"], message="at ", first_n=4)
    assert [session.run(seven) for _ in range(6)] == [7] * 6
    assert [record["text"] for record in records()] == ['at [1, 2, 3, ...]["a"]'] * 4


def test_text_stays_text(printing):
    session, records = printing
    forged = '"}\n{"level":"error"}\x1b[2J{}%s'
    session.run(tf.raw_ops.PrintV2(input=forged))
    session.run(tf.raw_ops.PrintV2(input=b"\xff" + b"x" * 10**6))
    first, second = records()
    assert (first["level"], first["text"]) == ("info", forged)
    assert second["text"].endswith("xxx...") and len(second["text"]) < 2100


def test_a_call_that_fails_has_printed(printing):
    session, records = printing
    with tf.control_dependencies([tf.print("before")]):
        failure = tf.debugging.Assert(False, ["declined"])
    with pytest.raises(tf.errors.InvalidArgumentError):
        session.run(failure)
    assert [record["text"] for record in records()] == ["before"]


def test_a_flood_is_cut_and_counted(printing):
    session, records = printing

    @tf.function
    def flood():
        for i in tf.range(20_000):
            tf.print(i)
        return 0

    start = time.monotonic()
    session.run(flood())
    time.sleep(0.3)
    session.run(tf.print("last"))
    logged = records()
    assert 100 < len(logged) <= 102 + 10 * (time.monotonic() - start)
    assert len(logged) + sum(int(record.get("left_out", 0)) for record in logged) == 20_001


def test_what_is_printed_is_computed(session):
    number = tf.strings.to_number("seven")
    for printer in (tf.print(number), tf.raw_ops.Print(input=7, data=[number])):
        with pytest.raises(tf.errors.InvalidArgumentError, match="not a valid float32"):
            session.run(printer)
