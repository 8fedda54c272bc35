"""TensorFlow as the reference: how its sessions are set up, and how results are compared."""

import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
# Without a timeout, TensorFlow's client waits for ever for a daemon that has died.
ISOLATED = v1.ConfigProto(isolate_session_state=True, operation_timeout_in_ms=120_000)
TOLERANCES = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "complex64": 2e-5}
TOLERANCES |= {"float64": 1e-10, "complex128": 1e-10}
# So that the reference is the op itself, and not what an optimizer made of it.
PLAIN = v1.ConfigProto()
PLAIN.graph_options.rewrite_options.disable_meta_optimizer = True
PLAIN.graph_options.optimizer_options.opt_level = v1.OptimizerOptions.L0


def assert_same(got, want, tolerance):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.name not in TOLERANCES:
        np.testing.assert_array_equal(got, want)
        return
    if tolerance is None:
        tolerance = TOLERANCES[want.dtype.name]
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    np.testing.assert_allclose(got.astype(wide), want.astype(wide), tolerance, tolerance)
