"""Each workload builds a model in the default graph, and gives a feed and a fetch.

`global_variables_initializer` is all the setup that it needs.
"""

import functools

import numpy as np
import tensorflow as tf

from .models import MODELS, make_model

v1 = tf.compat.v1


def build(name):
    model = make_model(name)
    arrays = model.draw(np.random.default_rng(0))
    inputs = {key: v1.placeholder(tf.as_dtype(x.dtype), x.shape) for key, x in arrays.items()}
    first_output, *_ = tf.function(model.function)(**inputs).values()
    for initializer in v1.get_collection(v1.GraphKeys.TABLE_INITIALIZERS):
        # A variable whose initial value waits for the table brings it into that setup.
        with tf.control_dependencies([initializer]):
            ready = tf.constant(True)
        tf.Variable(ready)
    return {inputs[key]: x for key, x in arrays.items()}, first_output


WORKLOADS = {name: functools.partial(build, name) for name in MODELS}
