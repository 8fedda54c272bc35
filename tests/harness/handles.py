"""Ways to keep a resource's handle where the compiler cannot follow it."""

import tensorflow as tf

ops = tf.raw_ops
# TensorFlow's mark for a resource that has no name.
ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def anonymous(dtype):
    return ops.VarHandleOp(dtype=dtype, shape=None, shared_name=ANONYMOUS)


def specs(dtype):
    return {"output_types": [dtype], "output_shapes": [[]]}


def started(dataset, dtype=tf.int64):
    """A new iterator over a dataset of scalars."""
    iterator = ops.AnonymousIteratorV3(**specs(dtype))
    variant = tf.data.experimental.to_variant(dataset)
    with tf.control_dependencies([ops.MakeIterator(dataset=variant, iterator=iterator)]):
        return tf.identity(iterator)


def next_of(iterator, dtype=tf.int64):
    return ops.IteratorGetNext(iterator=iterator, **specs(dtype))[0]


def kept(session, name, handle):
    """Stores the handle in a variable of that name, and gives the tensor that reads it back."""
    holder = ops.VarHandleOp(dtype=tf.resource, shape=None, shared_name=name)
    session.run(ops.AssignVariableOp(resource=holder, value=handle))
    return ops.ReadVariableOp(resource=holder, dtype=tf.resource)
