"""What a graph prints is computed, and then dropped."""

import pytest
import tensorflow as tf

from .daemon import Daemon

v1 = tf.compat.v1


def test_printed_text_goes_nowhere(bin_dir, tmp_path):
    stdout = tmp_path / "stdout"
    with (
        stdout.open("w") as out,
        Daemon(bin_dir, stdout=out) as daemon,
        tf.Graph().as_default(),
        v1.Session(daemon.target) as session,
    ):
        text = tf.constant("private")
        streams = ["stdout", "stderr", "log(error)"]
        session.run([tf.raw_ops.PrintV2(input=text, output_stream=name) for name in streams])
        assert session.run(tf.raw_ops.Print(input=7, data=[text], message="private")) == 7
    assert "private" not in daemon.log + stdout.read_text()


def test_what_is_printed_is_computed(session):
    number = tf.strings.to_number("seven")
    for printer in (tf.print(number), tf.raw_ops.Print(input=7, data=[number])):
        with pytest.raises(tf.errors.InvalidArgumentError, match="not a valid float32"):
            session.run(printer)
