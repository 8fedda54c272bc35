"""Keras models give TensorFlow's results, in inference and in training.

Each is exported as a SavedModel, which one session then runs on TensorFlow and one on the daemon.
"""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import applications, layers, optimizers

from tests.conformance.ops.cases.case import sample
from tests.harness.keras_models import SPECIMENS, Specimen, floats, in_turn, tokens
from tests.harness.reference import ISOLATED, PLAIN

# Recurrent layers use a mask, and then warn that they do not pass it on.
pytestmark = pytest.mark.filterwarnings("ignore:.*does not support masking")

v1 = tf.compat.v1
# What to run, on how many rows. Shapes that recur get a specialised plan, and new ones do not.
TRAINING = [("infer", 4), ("train", 4), ("train", 4), ("train", 3), ("infer", 4)]
INFERENCE = [("infer", 2), ("infer", 2), ("infer", 1)]
# A tensor is compared relative to its largest element, but to no less than this: gradients that
# cancel exactly, as a bias's does before normalization, are all rounding error.
LEAST_SCALE = 0.05

UNCOVERED_LAYERS = {
    "Layer": "a base class",
    "Wrapper": "a base class",
    "TFSMLayer": "calls a SavedModel, and has no ops of its own",
    "FlaxLayer": "needs JAX",
    "JaxLayer": "needs JAX",
    "TorchModuleWrapper": "needs PyTorch",
}


def every_optimizer():
    """Steps are large, so that a wrong one stands out from the weights."""
    schedule = optimizers.schedules.CosineDecay(0.1, 5, warmup_target=0.2, warmup_steps=1)
    by_variable = optimizers.OptimizerMap(optimizers.SGD(0.1), {".*bias": optimizers.Adam(0.1)})
    return [
        optimizers.Adadelta(10.0),
        optimizers.Adafactor(0.1),
        optimizers.Adagrad(0.1, clipvalue=0.1),
        optimizers.Adam(schedule, amsgrad=True, global_clipnorm=0.5),
        optimizers.AdamW(0.1, weight_decay=0.1, use_ema=True, ema_overwrite_frequency=2),
        optimizers.Adamax(0.1, clipnorm=0.2),
        optimizers.Ftrl(0.1, l1_regularization_strength=0.01, l2_regularization_strength=0.01),
        optimizers.Lamb(0.1),
        optimizers.Lion(0.1),
        optimizers.LossScaleOptimizer(optimizers.SGD(0.1), dynamic_growth_steps=2),
        optimizers.MultiOptimizer(by_variable),
        optimizers.Muon(0.1),
        optimizers.Nadam(0.1),
        optimizers.RMSprop(0.1, momentum=0.5, centered=True),
        optimizers.ScheduleFreeAdamW(0.1),
        optimizers.SGD(0.1, momentum=0.9, nesterov=True, gradient_accumulation_steps=2),
    ]


OPTIMIZERS = {type(optimizer).__name__: optimizer for optimizer in every_optimizer()}

# One of each family, with the side of its images.
APPLICATIONS = {
    applications.ConvNeXtTiny: 32,
    applications.DenseNet121: 64,
    applications.EfficientNetB0: 64,
    applications.EfficientNetV2B0: 64,
    applications.InceptionResNetV2: 107,
    applications.InceptionV3: 107,
    applications.MobileNet: 64,
    applications.MobileNetV2: 64,
    applications.MobileNetV3Small: 64,
    applications.NASNetMobile: 64,
    applications.ResNet50: 64,
    applications.ResNet50V2: 64,
    applications.VGG16: 32,
    applications.VGG19: 32,
    applications.Xception: 71,
}


def named(prefix, structure):
    tensors = tf.nest.flatten(structure, expand_composites=True)
    return {f"{prefix}_{i}": tensor for i, tensor in enumerate(tensors)}


def loss_of(outputs):
    """Weighs each element differently, so that gradients cannot be swapped unnoticed."""
    loss = 0.0
    for output in tf.nest.flatten(outputs):
        if isinstance(output, tf.Tensor) and output.dtype.is_floating:
            flat = tf.reshape(output, [-1])
            weights = tf.cos(tf.cast(tf.range(tf.size(flat)), tf.float32))
            loss += tf.reduce_sum(flat * weights) / tf.norm(weights)
    return loss


def export(model, batch, folder, optimizer=None):
    """Writes the signature `infer`, and with an optimizer also `train`."""
    weights = model.trainable_variables

    def call(inputs, training):
        return model(tf.nest.pack_sequence_as(model.input, inputs), training=training)

    def infer(*inputs):
        return named("output", call(inputs, training=False))

    def train(*inputs):
        with tf.GradientTape() as tape:
            outputs = call(inputs, training=True)
            loss = optimizer.scale_loss(loss_of(outputs) + sum(model.losses))
        if not weights:
            return named("output", outputs)
        gradients = tape.gradient(loss, weights)
        optimizer.apply(gradients, weights)
        dense = [tf.convert_to_tensor(gradient) for gradient in gradients]
        state = [tf.identity(variable.value) for variable in model.variables + optimizer.variables]
        return named("output", outputs) | named("gradient", dense) | named("variable", state)

    if optimizer is not None and weights:
        optimizer.build(weights)
    specs = [
        tf.TensorSpec((None, *array.shape[1:]), tf.as_dtype(array.dtype), f"input_{i}")
        for i, array in enumerate(batch)
    ]
    signatures = {
        step.__name__: tf.function(step, autograph=False).get_concrete_function(*specs)
        for step in ([infer] if optimizer is None else [infer, train])
    }
    root = tf.Module()
    root.state = [variable for step in signatures.values() for variable in step.variables]
    # Lookup layers hold tables.
    root.tables = [layer for layer in model._flatten_layers() if hasattr(layer, "lookup_table")]
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, folder, signatures, options)


def run_steps(folder, batch, steps, target="", config=PLAIN):
    with tf.Graph().as_default(), v1.Session(target, config=config) as session:
        signatures = v1.saved_model.load(session, ["serve"], str(folder)).signature_def
        results = []
        for name, rows in steps:
            inputs, outputs = signatures[name].inputs, signatures[name].outputs
            feed = {inputs[key].name: array[:rows] for key, array in named("input", batch).items()}
            results.append(session.run({key: output.name for key, output in outputs.items()}, feed))
        return results


def scale_of(array):
    return np.abs(array).max(initial=LEAST_SCALE)


def differ_clearly(a, b, tolerance):
    """Whether a comparison at that tolerance could not take one for the other."""
    return np.abs(a - b).max() > 5 * tolerance * scale_of(a)


def assert_close(got, want, tolerance, where):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), where
    if not tf.as_dtype(want.dtype).is_floating:
        np.testing.assert_array_equal(got, want, where)
        return
    assert np.isfinite(want).all(), where
    np.testing.assert_allclose(got, want, rtol=0, atol=tolerance * scale_of(want), err_msg=where)


def compare(daemon, folder, batch, steps, tolerance):
    """Gives TensorFlow's results."""
    want = run_steps(folder, batch, steps)
    got = run_steps(folder, batch, steps, daemon.target, ISOLATED)
    for step, (ours, theirs) in enumerate(zip(got, want, strict=True)):
        for key in sorted(theirs):
            assert_close(ours[key], theirs[key], tolerance, f"{key} of step {step}")
    return want


def check_training(daemon, folder, specimen, optimizer):
    export(specimen.model, specimen.batch, folder, optimizer)
    before, *_, after = compare(daemon, folder, specimen.batch, TRAINING, specimen.tolerance)
    if specimen.model.trainable_variables:
        assert differ_clearly(before["output_0"], after["output_0"], specimen.tolerance)


def exported_classes(module, base):
    members = inspect.getmembers(module, inspect.isclass)
    return {member.__name__ for _, member in members if issubclass(member, base)}


@pytest.mark.parametrize("name", SPECIMENS)
def test_layers(daemon, tmp_path, name):
    check_training(daemon, tmp_path, SPECIMENS[name], optimizers.SGD(0.1))


def test_every_layer_is_in_a_model():
    models = [specimen.model for specimen in SPECIMENS.values()]
    covered = {type(layer).__name__ for model in models for layer in model._flatten_layers()}
    assert exported_classes(layers, keras.Layer) - covered == set(UNCOVERED_LAYERS)


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer(daemon, tmp_path, name):
    def connect(ids, dense):
        """An embedding's gradient is sparse, and the others are dense."""
        rows = in_turn(ids, layers.Embedding(9, 3, "he_normal"), layers.Flatten())
        return layers.Dense(4, "tanh")(layers.Concatenate()([rows, dense]))

    specimen = Specimen(connect, (tokens(4, 9), floats(2)), tolerance=1e-4)
    check_training(daemon, tmp_path, specimen, OPTIMIZERS[name])


def test_every_optimizer_is_tested():
    assert exported_classes(optimizers, keras.Optimizer) - set(OPTIMIZERS) == {"Optimizer"}


def keep_the_signal_alive(model, images):
    """With the weights that a model starts with, its output hardly depends on its input."""
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    for variable in model.variables:
        if "layer_scale" in variable.path:
            variable.assign(tf.ones_like(variable))
    model(images, training=True)


@pytest.mark.slow
@pytest.mark.parametrize("application", APPLICATIONS, ids=lambda build: build.__name__)
def test_application(daemon, tmp_path, application):
    keras.utils.set_random_seed(0)
    shape = (APPLICATIONS[application],) * 2 + (3,)
    images = sample((16, *shape), low=0, high=255)
    model = application(weights=None, input_shape=shape, classifier_activation=None)
    keep_the_signal_alive(model, images)
    export(model, [images], tmp_path)
    tolerance = 1e-3
    first, second = compare(daemon, tmp_path, [images], INFERENCE, tolerance)[0]["output_0"]
    assert differ_clearly(first, second, tolerance), "the logits ignore the image"


def test_every_family_of_applications_is_tested():
    every = inspect.getmembers(applications, inspect.isfunction)
    assert {build.__module__ for _, build in every} == {build.__module__ for build in APPLICATIONS}
