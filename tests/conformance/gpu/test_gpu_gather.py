"""Gathers from a variable on a simulated GPU."""

import numpy as np
import tensorflow as tf
from numpy.testing import assert_array_equal

from tests.harness.reference import ISOLATED

v1 = tf.compat.v1


def test_rows_that_a_branch_returns_get_new_memory_in_each_call(gpu_daemon):
    values = np.arange(68, dtype=np.float32).reshape(17, 4)
    with tf.Graph().as_default(), v1.Session(gpu_daemon.target, config=ISOLATED) as session:
        table = tf.Variable(values)
        rows = v1.placeholder(tf.int32, [2])
        doubled = table * 2
        with tf.control_dependencies([doubled]):
            picked = tf.cond(rows[0] > 0, lambda: tf.gather(table, rows), lambda: doubled[:2])
        session.run(table.initializer)
        for first in range(1, 7):
            assert_array_equal(session.run(picked, {rows: [first, 0]}), values[[first, 0]])
