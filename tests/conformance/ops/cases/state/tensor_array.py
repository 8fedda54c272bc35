import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, sample
from tests.conformance.ops.cases.control.dataflow import in_version_1

ops = tf.raw_ops
X = sample((5, 3), np.float64)


def recurrence(x, n):
    """What dynamic_rnn makes: one array read and one written in a loop, and the gradient."""
    x = tf.ensure_shape(x, (None, 3))
    inputs = tf.TensorArray(x.dtype, tf.shape(x)[0]).unstack(x)

    def step(i, state, outputs):
        state = tf.tanh(state * inputs.read(i) + 1)
        return i + 1, state, outputs.write(i, state)

    start = 0, x[0], tf.TensorArray(x.dtype, 0, dynamic_size=True, element_shape=[3])
    outputs = tf.while_loop(lambda i, *_: i < n, step, start)[2]
    y = outputs.stack()
    return y, outputs.size(), tf.gradients(y * y, x)


def read_twice(x, n, clear_after_read=False):
    array = tf.TensorArray(x.dtype, 5, clear_after_read=clear_after_read).unstack(x)
    y = array.read(n) * array.read(2)
    return y, tf.gradients(y, x)


def split_and_join(x, n):
    array = tf.TensorArray(x.dtype, 3, infer_shape=False).split(x, [n, 0, 5 - n])
    y = array.concat()
    return y, tf.gradients(y * y, x)


def gaps(x, n):
    array = tf.TensorArray(x.dtype, 9).scatter([0, 8, n, 1, 6], x)
    return array.gather([n, 5, 8])


def gradients_with_a_prefix(x, n):
    handle, flow = ops.TensorArrayV3(size=2, dtype=x.dtype)
    flow = ops.TensorArrayWriteV3(handle=handle, index=0, value=x, flow_in=flow)
    grad, flow = ops.TensorArrayGradWithShape(
        handle=handle, flow_in=flow, shape_to_prepend=[n], source="gradients"
    )
    return ops.TensorArrayReadV3(handle=grad, index=0, flow_in=flow, dtype=x.dtype)


def read_and_close(x, n, closes_first=False):
    array = tf.TensorArray(x.dtype, 1).write(0, x)
    with tf.control_dependencies([array.close()] if closes_first else []):
        y = array.read(n)
    with tf.control_dependencies([y]), tf.control_dependencies([array.close()]):
        return tf.identity(y)


def cases(names, build, counts=(2,), refusal=None, x=X):
    return [
        Case(f"TensorArray{op}", in_version_1(build), [x, np.int32(n)], refusal=refusal)
        for op in names.split()
        for n in counts
    ]


def new(x, size=2, **options):
    return tf.TensorArray(x.dtype, size, **options)


CASES = [
    *cases("V3 WriteV3 SizeV3", recurrence, (1, 5)),
    *cases("ReadV3 GradV3", read_twice, (2, 4)),
    *cases("SplitV3 ConcatV3", split_and_join, (0, 2)),
    *cases("ScatterV3 GatherV3", gaps),
    *cases("GatherV3", lambda x, n: new(x, 5).unstack(x).gather([n]), x=sample((5, 2), object)),
    *cases("GatherV3", lambda x, n: new(x, n, element_shape=[2]).stack(), (0,)),
    *cases("GradWithShape", gradients_with_a_prefix),
    *cases("CloseV3", read_and_close, (0,)),
    *cases("ReadV3", lambda x, n: read_and_close(x, n, True), (0,), "closed"),
    *cases("ReadV3", read_and_close, (-1, 1), "not within"),
    *cases("ReadV3", lambda x, n: read_twice(x, n, True), refusal="cleared"),
    *cases("ReadV3", lambda x, n: new(x).read(n), (0,), "never written"),
    *cases("WriteV3", lambda x, n: new(x).write(n, x).write(0, x).flow, (0,), "already been"),
    *cases("WriteV3", lambda x, n: new(x).write(0, x).write(1, x[:n]).flow, refusal="not fit"),
    *cases("SplitV3", lambda x, n: new(x).split(x, [n, n]).flow, refusal="add up"),
    *cases("V3", lambda x, n: new(x, n).flow, (-1,), "cannot have"),
]
