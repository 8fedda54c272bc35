"""Models of the kinds that people serve and train. Each can be made eagerly or in a graph."""

import dataclasses
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import layers


@dataclasses.dataclass
class Model:
    # Takes the inputs by name, and gives a dict of tensors.
    function: Callable
    # Takes a NumPy generator, and gives a dict of arrays.
    draw: Callable
    # The objects that hold its variables and tables.
    parts: list
    has_batch: bool = True
    changes_state: bool = False


def normal(*shape):
    return lambda rng: {"x": rng.standard_normal(shape, np.float32)}


def words(*shape, vocabulary):
    return lambda rng: {"x": rng.integers(vocabulary, size=shape, dtype=np.int32)}


def served(network, draw):
    return Model(lambda x: {"y": network(x, training=False)}, draw, [network])


def trained(network, optimizer, draw):
    """A step of training. It also predicts one row, which shows that the weights have moved."""
    weights = network.trainable_variables
    optimizer.build(weights)

    def step(x, labels):
        with tf.GradientTape() as tape:
            logits = network(x, training=True)
            losses = keras.losses.sparse_categorical_crossentropy(labels, logits, from_logits=True)
            loss = tf.reduce_mean(losses)
        optimizer.apply(tape.gradient(loss, weights), weights)
        return {"loss": loss, "prediction": network(x[:1], training=False)}

    def draw_with_labels(rng):
        x = draw(rng)["x"]
        return {"x": x, "labels": rng.integers(network.output_shape[-1], size=len(x), dtype="i4")}

    return Model(step, draw_with_labels, [network, optimizer], changes_state=True)


def perceptron(inputs, hidden, outputs):
    stack = [layers.Dense(units, activation="relu") for units in hidden]
    return keras.Sequential([keras.Input((inputs,)), *stack, layers.Dense(outputs)])


def text_classifier(*, blocks, width, heads, length):
    """A transformer's encoder, over a vocabulary of 8,000."""
    text = keras.Input((length,), dtype="int32")
    hidden = layers.Embedding(8000, width)(text)
    for _ in range(blocks):
        attention = layers.MultiHeadAttention(num_heads=heads, key_dim=width // heads)
        hidden = layers.LayerNormalization()(hidden + attention(hidden, hidden))
        expanded = keras.activations.gelu(layers.Dense(width * 4)(hidden), approximate=True)
        hidden = layers.LayerNormalization()(hidden + layers.Dense(width)(expanded))
    pooled = layers.GlobalAveragePooling1D()(hidden)
    return keras.Model(text, layers.Dense(16)(pooled))


def image_classifier(family):
    network = family(weights=None, classifier_activation=None)
    if tf.executing_eagerly():
        # With the initial statistics, every image gives logits too near zero to check.
        for layer in network.layers:
            if hasattr(layer, "moving_mean"):
                layer.momentum = 0.0
        network(normal(4, 224, 224, 3)(np.random.default_rng(1))["x"], training=True)
    return served(network, normal(1, 224, 224, 3))


def affine():
    offset = tf.Variable(0.5)
    return Model(lambda x: {"y": x @ [[1.0, 2.0], [-3.0, 4.0]] + offset}, normal(2, 2), [offset])


def running_mean():
    rows, sums = tf.Variable(0), tf.Variable(np.zeros(16, np.float32))

    def update(x):
        seen = rows.assign_add(tf.shape(x)[0])
        summed = sums.assign_add(tf.reduce_sum(x, axis=0))
        return {"mean": summed / tf.cast(seen, x.dtype), "rows": seen}

    return Model(update, normal(4, 16), [rows, sums], changes_state=True)


def mlp():
    return served(perceptron(784, [256, 128], 10), normal(32, 784))


def mobilenet_v2():
    return image_classifier(keras.applications.MobileNetV2)


def resnet50():
    return image_classifier(keras.applications.ResNet50)


def transformer():
    network = text_classifier(blocks=6, width=384, heads=12, length=128)
    return served(network, words(1, 128, vocabulary=8000))


def lstm():
    text = keras.Input((100,), dtype="int32")
    summary = layers.LSTM(128)(layers.Embedding(5000, 64)(text))
    return served(keras.Model(text, layers.Dense(8)(summary)), words(1, 100, vocabulary=5000))


def recommender():
    """DLRM: an embedding of each feature, and the dot product of each pair."""
    categories, numbers = keras.Input((26,), dtype="int32"), keras.Input((13,))
    vectors = [perceptron(13, [128], 32)(numbers)]
    vectors += [layers.Embedding(10_000, 32)(categories[:, column]) for column in range(26)]
    stacked = keras.ops.stack(vectors, axis=1)
    interactions = layers.Flatten()(layers.Dot(axes=2)([stacked, stacked]))
    network = keras.Model([categories, numbers], perceptron(27 * 27, [256, 64], 1)(interactions))

    def draw(rng):
        return {
            "categories": rng.integers(10_000, size=(16, 26), dtype=np.int32),
            "numbers": rng.standard_normal((16, 13), np.float32),
        }

    return Model(lambda categories, numbers: {"y": network([categories, numbers])}, draw, [network])


def tabular():
    """Parses tf.Examples, looks up and hashes their strings, and names the two best classes."""
    countries = ["chile", "kenya", "nepal", "türkiye", "日本"]
    find_country = layers.StringLookup(vocabulary=countries)
    encode_country = layers.CategoryEncoding(len(countries) + 1, output_mode="one_hot")
    encode_price = layers.Discretization([10.0, 40.0, 70.0], output_mode="one_hot")
    embeddings = tf.Variable(np.random.default_rng(1).standard_normal((1000, 8), np.float32))
    network = perceptron(6 + 4 + 8, [32], 3)
    schema = {
        "country": tf.io.FixedLenFeature([1], tf.string, default_value=""),
        "price": tf.io.FixedLenFeature([1], tf.float32, default_value=0.0),
        "terms": tf.io.VarLenFeature(tf.string),
    }

    def classify(records):
        parsed = tf.io.parse_example(records, schema)
        terms = tf.sparse.map_values(tf.strings.to_hash_bucket_fast, parsed["terms"], 1000)
        columns = [
            encode_country(find_country(tf.strings.lower(parsed["country"][:, 0]))),
            encode_price(parsed["price"]),
            tf.nn.safe_embedding_lookup_sparse(embeddings, terms),
        ]
        chances = tf.nn.softmax(network(tf.concat(columns, axis=1)))
        verdicts = tf.gather(["skip", "view", "buy"], tf.math.top_k(chances, k=2).indices)
        return {"chances": chances, "verdicts": verdicts}

    def record(rng):
        country = rng.choice([*countries, "Kenya", "nowhere"])
        terms = [f"term{number}".encode() for number in rng.integers(100, size=rng.integers(5))]
        features = {
            "country": {"bytes_list": {"value": [country.encode()]}},
            "price": {"float_list": {"value": [rng.uniform(0, 100)]}},
            "terms": {"bytes_list": {"value": terms}},
        }
        messages = {name: tf.train.Feature(**fields) for name, fields in features.items()}
        return tf.train.Example(features={"feature": messages}).SerializeToString()

    def draw(rng):
        return {"records": np.array([record(rng) for _ in range(16)], object)}

    return Model(classify, draw, [find_country, embeddings, network])


def conjugate_gradient():
    """Solves 64 equations, in over a hundred steps of small ops."""
    factor = np.random.default_rng(0).standard_normal((64, 64))
    matrix = factor @ factor.T + np.eye(64) / 10

    def improve(solution, residual, direction, error):
        image = tf.linalg.matvec(matrix, direction)
        length = error / tf.reduce_sum(direction * image)
        residual -= length * image
        remaining = tf.reduce_sum(residual * residual)
        turned = residual + remaining / error * direction
        return solution + length * direction, residual, turned, remaining

    def solve(x):
        start = (tf.zeros_like(x), x, x, tf.reduce_sum(x * x))
        return {"y": tf.while_loop(lambda *state: state[-1] > 1e-18, improve, start)[0]}

    return Model(solve, lambda rng: {"x": rng.standard_normal(64)}, [], has_batch=False)


def train_mlp():
    network = perceptron(784, [256, 128], 10)
    return trained(network, keras.optimizers.Adam(epsilon=1e-4), normal(64, 784))


def train_cnn():
    hidden = images = keras.Input((32, 32, 3))
    for channels in (32, 64):
        hidden = layers.Conv2D(channels, 3, padding="same", use_bias=False)(hidden)
        hidden = layers.MaxPool2D()(layers.ReLU()(layers.BatchNormalization()(hidden)))
    network = keras.Model(images, layers.Dense(10)(layers.Flatten()(hidden)))
    return trained(network, keras.optimizers.SGD(0.001, momentum=0.9), normal(32, 32, 32, 3))


def train_transformer():
    network = text_classifier(blocks=2, width=128, heads=4, length=64)
    optimizer = keras.optimizers.AdamW(epsilon=1e-4, global_clipnorm=1.0)
    return trained(network, optimizer, words(8, 64, vocabulary=8000))


MODELS = {
    make.__name__: make
    for make in (
        affine,
        running_mean,
        mlp,
        mobilenet_v2,
        resnet50,
        transformer,
        lstm,
        recommender,
        tabular,
        conjugate_gradient,
        train_mlp,
        train_cnn,
        train_transformer,
    )
}


def make_model(name):
    """With the same weights each time."""
    keras.utils.set_random_seed(0)
    return MODELS[name]()


def save(model, inputs, folder):
    """Gives a function from inputs to the outputs that every runtime must match."""
    specs = {
        name: tf.TensorSpec((None, *x.shape[1:]) if model.has_batch else x.shape, x.dtype, name)
        for name, x in inputs.items()
    }
    traced = tf.function(model.function).get_concrete_function(**specs)
    root = tf.train.Checkpoint(parts=model.parts, variables=list(traced.variables))
    tf.saved_model.save(root, folder, signatures=traced)
    return lambda arrays: traced(**tf.nest.map_structure(tf.constant, arrays))
