"""The models that these tests serve."""

import tensorflow as tf

from tests.harness.serving import export

v1 = tf.compat.v1
ECHOED = ["float32", "float64", "float16", "int8", "uint8", "int16", "uint16", "int32", "uint32"]
ECHOED += ["int64", "uint64", "bool", "string"]


def export_echo(folder):
    signatures = {
        dtype: (lambda x: {"y": tf.identity(x)}, tf.TensorSpec(None, dtype, "x"))
        for dtype in ECHOED
    }
    pair = [tf.TensorSpec([None, 2], name="a"), tf.TensorSpec([None], tf.string, "b")]
    export(
        folder,
        serving_default=(lambda a, b: {"sum": tf.reduce_sum(a, 1), "b_bytes": b}, *pair),
        product=(lambda a: {"y": a @ tf.ones([2, 3])}, pair[0]),
        total=(lambda a: {"y": tf.reduce_sum(a)}, pair[0]),
        read=(lambda b: {"y": tf.io.read_file(b[0])[tf.newaxis]}, pair[1]),
        forever=(lambda a: {"y": tf.while_loop(lambda x: True, lambda x: [-x], [a])[0]}, pair[0]),
        **signatures,
    )


def export_image_model(folder):
    def brightness(jpeg):
        return tf.reduce_mean(tf.image.resize(tf.io.decode_jpeg(jpeg, 3), [8, 8]), [0, 1])

    def serve(images):
        return {"colour": tf.map_fn(brightness, images, fn_output_signature=tf.float32)}

    export(folder, serving_default=(serve, tf.TensorSpec([None], tf.string, "image_bytes")))


def export_estimator(folder, vocabulary):
    """As TensorFlow 1 wrote them: reference variables, shards, an asset, a table and an init op."""
    with (
        tf.Graph().as_default(),
        v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session,
    ):
        path = tf.constant(str(vocabulary))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, path)
        source = tf.lookup.TextFileInitializer(path, tf.string, -2, tf.int64, -1)
        table = v1.lookup.StaticHashTable(source, 0)
        with tf.device("/cpu:0"):
            weights = v1.Variable([1.0, 2.0, 3.0], name="weights", use_resource=False)
        with tf.device("/cpu:1"):
            bias = v1.Variable(0.5, name="bias", use_resource=False)
        records = v1.placeholder(tf.string, [None])
        schema = {
            "word": tf.io.FixedLenFeature([], tf.string),
            "x": tf.io.FixedLenFeature([], tf.float32),
        }
        parsed = tf.io.parse_example(records, schema)
        value = tf.gather(weights, table.lookup(parsed["word"])) * parsed["x"] + bias
        classes = tf.tile([["yes", "no"]], [tf.size(value), 1])
        scale = v1.placeholder(tf.float32, [])
        signatures = {
            "classify": v1.saved_model.classification_signature_def(
                records, classes, tf.stack([value, -value], 1)
            ),
            "regress": v1.saved_model.regression_signature_def(records, value),
            "scaled": v1.saved_model.predict_signature_def(
                {"scale": scale}, {"y": weights * scale}
            ),
        }
        signatures["scaled"].defaults["scale"].CopyFrom(tf.make_tensor_proto(10.0))
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        builder.add_meta_graph_and_variables(
            session,
            ["serve"],
            signatures,
            v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS),
            main_op=v1.tables_initializer(),
            clear_devices=False,
        )
        builder.save()
    assert len(list(folder.glob("variables/*.data-*"))) == 2
