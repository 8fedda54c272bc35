"""Small Keras models that between them hold every built-in layer."""

import dataclasses
import functools
from collections.abc import Callable

import keras
import numpy as np
from keras import layers

from tests.conformance.ops.cases.case import sample

BATCH = 4


@dataclasses.dataclass
class Specimen:
    """`connect` gets a symbolic input like each array of `batch`, and gives the outputs."""

    connect: Callable
    batch: tuple
    tolerance: float

    @functools.cached_property
    def model(self):
        keras.utils.set_random_seed(0)
        dtypes = ["string" if array.dtype == object else array.dtype for array in self.batch]
        inputs = [
            keras.Input(array.shape[1:], dtype=dtype)
            for array, dtype in zip(self.batch, dtypes, strict=True)
        ]
        return keras.Model(inputs if len(inputs) > 1 else inputs[0], self.connect(*inputs))


SPECIMENS = {}


def specimen(*batch, tolerance=1e-4):
    def register(connect):
        SPECIMENS[connect.__name__] = Specimen(connect, batch, tolerance)

    return register


def floats(*shape):
    return sample((BATCH, *shape), low=-1, high=1)


def tokens(length, vocabulary):
    """Rows of different lengths, padded with zeros."""
    ids = sample((BATCH, length), np.int32, 1, vocabulary)
    return np.where(np.arange(length) < length - np.arange(BATCH)[:, None], ids, 0)


def pixels(height, width):
    return sample((BATCH, height, width, 3), np.uint8, 0, 256).astype(np.float32)


def column(*values):
    return np.array(values, object if isinstance(values[0], str) else None)[:, None]


def in_turn(x, *stack):
    for layer in stack:
        x = layer(x)
    return x


def side_by_side(x, *branches):
    return [layer(x) for layer in branches]


@specimen(floats(6))
def perceptron(x):
    return in_turn(
        x,
        layers.Normalization(mean=0.2, variance=0.5),
        layers.GaussianNoise(0.1),
        layers.Dense(12, kernel_regularizer="l2"),
        layers.BatchNormalization(),
        layers.PReLU("random_normal"),
        layers.Dropout(0.2),
        layers.SpectralNormalization(layers.Dense(10)),
        layers.LeakyReLU(),
        layers.GaussianDropout(0.1),
        layers.TernaryDense(9),
        layers.ELU(),
        layers.AlphaDropout(0.1),
        layers.ActivityRegularization(0.01, 0.01),
        layers.Dense(8, kernel_constraint="max_norm"),
        layers.ReLU(2, 0.1, 0.2),
        layers.Identity(),
        layers.Lambda(keras.ops.sin),
        layers.Softmax(),
    )


@specimen(floats(6))
def activations(x):
    x = layers.Dense(8, "tanh")(x) * 4
    names = {name for name in dir(keras.activations) if not name.startswith("_")}
    names -= {"get", "serialize", "deserialize", "threshold"}
    functions = [*sorted(names), lambda x: keras.activations.threshold(x, 0.5, -1.0)]
    return side_by_side(x, *map(layers.Activation, functions))


@specimen(floats(6), floats(4) / 2 + 0.5, sample((BATCH,), np.int32, 0, 3))
def losses(x, shares, labels):
    def of(loss, truth, prediction):
        return layers.Lambda(lambda pair: loss(*pair), output_shape=())([truth, prediction])

    logits = layers.Dense(4)(x)
    chances = layers.Softmax()(logits)
    names = {name for name in dir(keras.losses) if name[0].isupper()} - {"Loss", "CTC"}
    on_labels = {name for name in names if name.startswith("Sparse")}
    on_labels |= {"CategoricalGeneralizedCrossEntropy", "Circle"}
    frames = layers.Reshape((3, 4))(layers.Dense(12)(x))
    return [
        chances,
        of(keras.losses.SparseCategoricalCrossentropy(from_logits=True), labels, logits),
        of(keras.losses.CTC(), labels[:, None] + 1, frames),
        *(
            of(getattr(keras.losses, name)(), labels if name in on_labels else shares, chances)
            for name in sorted(names)
        ),
    ]


@specimen(floats(5), floats(3, 4))
def merges(vector, sequence):
    a = in_turn(vector, layers.Dense(4), layers.RepeatVector(3))
    b = layers.TimeDistributed(layers.Dense(4))(sequence)
    merged = side_by_side(
        [a, b],
        layers.Add(),
        layers.Average(),
        layers.Maximum(),
        layers.Minimum(),
        layers.Multiply(),
        layers.Subtract(),
        layers.Dot(axes=2, normalize=True),
    )
    return in_turn(
        merged,
        layers.Concatenate(),
        layers.Permute((2, 1)),
        layers.Reshape((9, -1)),
        layers.Flatten(),
    )


@specimen(floats(20, 3))
def convolution_1d(x):
    x = in_turn(
        x,
        layers.Conv1D(6, 3, dilation_rate=2, padding="causal", activation="tanh"),
        layers.SpatialDropout1D(0.2),
        layers.MaxPooling1D(2),
        layers.DepthwiseConv1D(3, depth_multiplier=2),
        layers.ZeroPadding1D((1, 2)),
        layers.SeparableConv1D(4, 3, strides=2),
        layers.UpSampling1D(2),
        layers.AveragePooling1D(3, 2, "same"),
        layers.Conv1DTranspose(3, 3, strides=2),
        layers.Cropping1D((1, 0)),
    )
    return side_by_side(
        x,
        layers.GlobalAveragePooling1D(),
        layers.GlobalMaxPooling1D(),
        layers.AdaptiveAveragePooling1D(3),
        layers.AdaptiveMaxPooling1D(3),
    )


@specimen(floats(14, 12, 3))
def convolution_2d(x):
    x = in_turn(
        x,
        layers.Conv2D(8, 3, padding="same", use_bias=False),
        layers.BatchNormalization(),
        layers.Conv2D(8, (3, 2), dilation_rate=2, padding="same", activation="relu"),
        layers.SpatialDropout2D(0.2),
        layers.MaxPooling2D(3, 2, "same"),
        layers.DepthwiseConv2D(3, dilation_rate=2, padding="same"),
        layers.GroupNormalization(2),
        layers.ZeroPadding2D(((1, 0), (2, 1))),
        layers.SeparableConv2D(4, 3, strides=2, depth_multiplier=2),
        layers.Conv2D(6, 2, groups=2, padding="same"),
        layers.Conv2DTranspose(3, 3, strides=2, padding="same"),
        layers.AveragePooling2D(2, 1, "same"),
        layers.Cropping2D(((1, 0), (0, 1))),
    )
    return side_by_side(
        x,
        layers.GlobalAveragePooling2D(),
        layers.GlobalMaxPooling2D(keepdims=True),
        layers.AdaptiveAveragePooling2D((2, 3)),
        layers.AdaptiveMaxPooling2D((2, 3)),
        *(layers.UpSampling2D(2, interpolation=kind) for kind in ("nearest", "bilinear")),
        *(layers.UpSampling2D(2, interpolation=kind) for kind in ("bicubic", "lanczos3")),
    )


@specimen(floats(6, 7, 5, 2))
def convolution_3d(x):
    x = in_turn(
        x,
        layers.Conv3D(4, 3, padding="same", activation="tanh"),
        layers.SpatialDropout3D(0.2),
        layers.MaxPooling3D(2, padding="same"),
        layers.ZeroPadding3D(1),
        layers.AveragePooling3D(2),
        layers.Conv3DTranspose(3, 3, strides=2),
        layers.Cropping3D(((0, 0), (1, 1), (0, 1))),
    )
    return side_by_side(
        x,
        layers.UpSampling3D((1, 2, 2)),
        layers.GlobalAveragePooling3D(),
        layers.GlobalMaxPooling3D(),
        layers.AdaptiveAveragePooling3D(2),
        layers.AdaptiveMaxPooling3D(2),
    )


@specimen(tokens(6, 20))
def transformer(ids):
    embedding = layers.ReversibleEmbedding(
        20, 8, embeddings_initializer="he_normal", mask_zero=True
    )
    x = embedding(ids)
    attended = layers.MultiHeadAttention(2, 4, dropout=0.1)(x, x, use_causal_mask=True)
    x = layers.LayerNormalization()(layers.Add()([x, attended]))
    x = layers.RMSNormalization()(layers.GroupQueryAttention(4, 4, 2)(x, x))
    x = layers.EinsumDense("abc,cd->abd", (None, 8), "gelu", bias_axes="d")(x)
    return embedding(x, reverse=True)


@specimen(floats(4, 5), floats(6, 5))
def attention(queries, values):
    pair = [layers.Dense(5)(queries), layers.UnitNormalization()(layers.Dense(5)(values))]
    return side_by_side(
        pair,
        layers.Attention(use_scale=True, dropout=0.1),
        layers.Attention(score_mode="concat"),
        layers.AdditiveAttention(),
    )


@specimen(tokens(5, 12))
def recurrent(ids):
    return in_turn(
        ids,
        layers.Embedding(12, 4, "he_normal", mask_zero=True),
        layers.Bidirectional(layers.LSTM(3, return_sequences=True, dropout=0.1)),
        layers.GRU(4, return_sequences=True, recurrent_dropout=0.1),
        layers.SimpleRNN(3, go_backwards=True),
    )


@specimen(floats(4, 3) * (tokens(4, 2)[..., None] > 0))
def stacked_cells(x):
    cells = [layers.LSTMCell(4), layers.GRUCell(3, reset_after=False), layers.SimpleRNNCell(2)]
    return in_turn(x, layers.Masking(), layers.RNN(layers.StackedRNNCells(cells)))


@specimen(floats(2, 3, 4, 3, 2))
def convolutional_recurrent(x):
    return in_turn(
        x,
        layers.ConvLSTM3D(2, 2, return_sequences=True),
        layers.Reshape((2, 4, 3, 2)),
        layers.ConvLSTM2D(2, 2, padding="same", return_sequences=True, unroll=True),
        layers.Reshape((2, 12, 2)),
        layers.ConvLSTM1D(3, 3, strides=2, unroll=True),
    )


def half_precision(x, policy):
    return in_turn(
        x,
        layers.Conv2D(16, 3, activation="tanh", dtype=policy),
        layers.AveragePooling2D(2, dtype=policy),
        layers.LayerNormalization(dtype=policy),
        layers.Flatten(dtype=policy),
        layers.Dense(5, dtype=policy),
        layers.Softmax(dtype="float32"),
    )


@specimen(floats(6, 6, 2), tolerance=1e-2)
def mixed_float16(x):
    return half_precision(x, "mixed_float16")


@specimen(floats(6, 6, 2), tolerance=8e-2)
def mixed_bfloat16(x):
    return half_precision(x, "mixed_bfloat16")


@specimen(column("lima", "東京", "", "oslo"), column(7, -3, 40, 12), floats(1))
def tabular(city, code, amount):
    cities, codes = ["oslo", "lima", "são paulo"], [12, 40, 5]
    bucket = layers.Discretization([-0.5, 0.0, 0.5])(amount)
    features = [
        layers.StringLookup(vocabulary=cities, output_mode="one_hot", num_oov_indices=2)(city),
        layers.IntegerLookup(vocabulary=codes, output_mode="multi_hot")(code),
        layers.Hashing(5, salt=[1, 2], output_mode="count")(city),
        layers.HashedCrossing(6, output_mode="one_hot")((city, code)),
        layers.CategoryEncoding(4, "count")(bucket),
    ]
    score = layers.Dense(3)(layers.Concatenate(dtype="float32")(features))
    return [
        score,
        layers.StringLookup(vocabulary=cities, invert=True)(bucket),
        layers.Hashing(9, mask_value=7)(code),
        layers.IntegerLookup(vocabulary=codes, output_mode="count", sparse=True)(code),
    ]


@specimen(column("The cat sat.", "", "A cat, a HAT and the cat!", "São Paulo's hat"))
def text(lines):
    words = ["the", "cat", "hat", "a", "the cat"]
    vectorize = functools.partial(layers.TextVectorization, vocabulary=words)
    ids = vectorize(output_sequence_length=5)(lines)
    bag = in_turn(ids, layers.Embedding(7, 4, mask_zero=True), layers.Flatten(), layers.Dense(2))
    return [
        bag,
        vectorize(ngrams=2, output_mode="count")(lines),
        vectorize(output_mode="tf_idf", idf_weights=[0.5, 1, 1.5, 2, 2.5])(lines),
        vectorize(split="character", ragged=True)(lines),
    ]


@specimen(floats(200, 1))
def audio(wave):
    spectra = [
        layers.STFTSpectrogram(mode, frame_length=32, frame_step=16, window=np.hanning(32))(wave)
        for mode in ("magnitude", "real")
    ]
    mel = layers.MelSpectrogram(64, 32, num_mel_bins=6)(layers.Flatten()(wave))
    return [*spectra, layers.Dense(2)(mel)]


@specimen(pixels(12, 16))
def image_preprocessing(x):
    kinds = ["nearest", "bilinear", "bicubic", "lanczos5"]
    return side_by_side(
        x,
        *(layers.Resizing(7, 20, kind) for kind in kinds),
        layers.Resizing(6, 6, antialias=True, crop_to_aspect_ratio=True),
        layers.Resizing(9, 9, pad_to_aspect_ratio=True),
        layers.Pipeline([layers.CenterCrop(8, 8), layers.Rescaling(1 / 127.5, -1)]),
        layers.AutoContrast(),
        # Alone, Keras takes its output for its input, and sees a cycle.
        layers.Pipeline([layers.Equalization(bins=8)]),
        layers.ContrastLimitedAdaptiveHistogramEqualization(tile_grid_size=(2, 2)),
    )


@specimen(pixels(10, 12))
def color_augmentation(x):
    return side_by_side(
        x,
        layers.RandomBrightness(0.3),
        layers.RandomColorDegeneration(0.5),
        layers.RandomColorJitter(brightness_factor=0.2, contrast_factor=0.2),
        layers.RandomContrast(0.3),
        layers.RandomErasing(),
        layers.RandomGaussianBlur(),
        layers.RandomGrayscale(),
        layers.RandomHue(0.3),
        layers.RandomInvert(),
        layers.RandomPosterization(3),
        layers.RandomSaturation(0.7),
        layers.RandomSharpness(0.7),
        layers.Solarization(0.1, 0.5),
    )


@specimen(pixels(10, 12))
def geometric_augmentation(x):
    return side_by_side(
        x,
        layers.RandomCrop(7, 8),
        layers.RandomElasticTransform(scale=0.5),
        layers.RandomFlip(),
        layers.RandomPerspective(scale=0.3),
        layers.RandomRotation(0.2),
        layers.RandomShear(0.2, 0.2, fill_mode="nearest"),
        layers.RandomTranslation(0.2, 0.2, fill_mode="wrap"),
        layers.RandomZoom(0.3, fill_mode="constant"),
    )


@specimen(pixels(8, 8))
def mixing_augmentation(x):
    policies = [layers.AugMix(num_chains=2, chain_depth=2), layers.RandAugment()]
    for policy in policies:
        # Each bin is traced apart, and 256 of them take half a minute.
        policy.equalization.bins = 8
    return side_by_side(x, *policies, layers.CutMix(), layers.MixUp(), layers.Mosaic())


@specimen(pixels(8, 8), floats(3, 4) + 2, floats(3))
def bounding_boxes(images, boxes, labels):
    scene = {"images": images, "bounding_boxes": {"boxes": boxes, "labels": labels}}
    return layers.MaxNumBoundingBoxes(5, bounding_box_format="xyxy")(scene)
