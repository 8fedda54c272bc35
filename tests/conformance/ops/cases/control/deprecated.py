"""TensorFlow makes and runs a deprecated op only in a graph that claims to be old."""

import tensorflow as tf


def in_old_graph(build):
    def in_first_version(*inputs):
        old = tf.compat.v1.GraphDef()
        old.versions.producer = 6
        # An import lowers the graph's version to that of what it imports.
        tf.import_graph_def(old)
        return build(*inputs)

    return in_first_version
