"""Single ops that run long, inside a call that changes a variable."""

import contextlib

import tensorflow as tf

v1, raw = tf.compat.v1, tf.raw_ops


def held(value):
    """A variable, so that an earlier call makes the input and the deadline falls within the op."""
    return tf.Variable(value, trainable=False)


def ones(*shape, dtype=tf.float32):
    return held(tf.ones(shape, dtype))


def uniform(*shape):
    return tf.random.stateless_uniform(shape, [1, 2])


def noise(*shape, dtype=tf.float32):
    return held(tf.cast(uniform(*shape), dtype))


def integers(count, limit):
    return held(tf.random.stateless_uniform([count], [1, 2], 0, limit, tf.int64))


def text(piece, doublings):
    for _ in range(doublings):
        piece = tf.strings.join([piece, piece])
    return held(piece)


def gram(rows, depth, dtype=tf.float32):
    x = ones(rows, depth, dtype=dtype)
    return tf.matmul(x, x, adjoint_b=True)


def conv(images, taps, channels, dtype=tf.float32):
    kernel = ones(*taps, images[-1], channels, dtype=dtype)
    return tf.nn.convolution(ones(*images, dtype=dtype), kernel, padding="SAME")


def conv_gradient(gradient, images, taps):
    """Of the input or the filter, where there are as many channels after as before."""
    x, shape = ones(*images), [*taps, images[-1], images[-1]]
    options = {"out_backprop": x, "strides": [1] * 4, "padding": "SAME"}
    if gradient == "filter":
        return raw.Conv2DBackpropFilter(input=x, filter_sizes=shape, **options)
    return raw.Conv2DBackpropInput(input_sizes=images, filter=ones(*shape), **options)


def max_pool_gradient():
    x, window = ones(1, 1024, 1024, 1), [1, 512, 512, 1]
    return raw.MaxPoolGrad(
        orig_input=x, orig_output=x, grad=x, ksize=window, strides=[1] * 4, padding="SAME"
    )


def lstm(steps=20_000, units=2048):
    state, peephole = ones(1, units), ones(units)
    return raw.BlockLSTM(
        seq_len_max=steps,
        x=ones(steps, 1, 1),
        cs_prev=state,
        h_prev=state,
        w=ones(units + 1, 4 * units),
        wci=peephole,
        wcf=peephole,
        wco=peephole,
        b=ones(4 * units),
    )


def ctc_loss(times=16_000, labels=4000):
    indices = tf.stack([tf.zeros(labels, tf.int64), tf.range(labels, dtype=tf.int64)], 1)
    return raw.CTCLoss(
        inputs=noise(times, 1, 8),
        labels_indices=indices,
        labels_values=tf.range(labels) % 7,
        sequence_length=[times],
    )


def sparse_product(entries=1 << 21, columns=1 << 18):
    matrix = tf.SparseTensor(ones(entries, 2, dtype=tf.int64), ones(entries), [2, 2])
    return tf.sparse.sparse_dense_matmul(matrix, ones(2, columns))


def sparse_segment_sum(entries=1 << 21):
    zeros = held(tf.zeros(entries, tf.int32))
    return tf.sparse.segment_sum(ones(1, 1 << 18), zeros, zeros)


def reorder(entries=1 << 23):
    indices = tf.reshape(integers(2 * entries, 1 << 20), [-1, 2])
    return raw.SparseReorder(
        input_indices=indices, input_values=ones(entries), input_shape=[1 << 20] * 2
    )


def table_insert(count=1 << 22):
    table = raw.AnonymousMutableHashTable(key_dtype=tf.int64, value_dtype=tf.int64)
    keys = integers(count, 1 << 60)
    with tf.control_dependencies(
        [raw.LookupTableInsertV2(table_handle=table, keys=keys, values=keys)]
    ):
        return raw.LookupTableSizeV2(table_handle=table)


def folded_pools():
    """Small, and constant once the variable's shape is known, so that specialising folds them."""
    x = tf.fill(raw.Shape(input=ones(1, 256, 256, 1)), 1.0)
    for _ in range(50):
        x = tf.nn.avg_pool2d(x, 255, 1, "SAME")
    return x


def positive_definite(size):
    return held(uniform(size, size) + size * tf.eye(size))


def picture(side):
    return tf.cast(255 * uniform(side, side, 3), tf.uint8)


def soft_suppression(count=200_000):
    corners = uniform(count, 2)
    boxes = held(tf.concat([corners, corners + 0.001], 1))
    return tf.image.non_max_suppression_with_scores(boxes, noise(count), count, soft_nms_sigma=0.5)


# Each takes a core many seconds or minutes, and little memory.
ENDLESS = {
    "matmul": lambda: gram(20_000, 3000),
    "matmul_float16": lambda: gram(16_000, 4000, tf.float16),
    "matmul_float64": lambda: gram(12_000, 3000, tf.float64),
    "matmul_int32": lambda: gram(6000, 3000, tf.int32),
    "matmul_complex64": lambda: gram(12_000, 2000, tf.complex64),
    "batch_matmul": lambda: ones(64, 1, 256, 4096) @ ones(1, 64, 4096, 256),
    "einsum": lambda: tf.einsum("aik,bkj->abij", ones(64, 256, 4096), ones(64, 4096, 256)),
    "conv": lambda: conv([256, 64, 64, 32], [41, 41], 32),
    "conv_one_image": lambda: conv([1, 1024, 1024, 32], [41, 41], 32),
    "conv_3d": lambda: conv([1, 64, 64, 64, 16], [31, 31, 31], 16),
    "conv_float64": lambda: conv([1, 512, 512, 32], [63, 63], 32, tf.float64),
    "conv_input_gradient": lambda: conv_gradient("input", [1, 1024, 1024, 32], [41, 41]),
    "conv_filter_gradient": lambda: conv_gradient("filter", [256, 64, 64, 32], [41, 41]),
    "depthwise": lambda: tf.nn.depthwise_conv2d(
        ones(1, 1024, 1024, 4), ones(511, 511, 4, 1), [1] * 4, "SAME"
    ),
    "avg_pool": lambda: tf.nn.avg_pool2d(ones(1, 1024, 1024, 1), 512, 1, "SAME"),
    "max_pool_gradient": max_pool_gradient,
    "folded_pools": folded_pools,
    "dilation": lambda: tf.nn.dilation2d(
        ones(1, 1024, 1024, 1), ones(511, 511, 1), [1] * 4, "SAME", "NHWC", [1] * 4
    ),
    "inverse": lambda: tf.linalg.inv(noise(3000, 3000, dtype=tf.complex64)),
    "qr": lambda: tf.linalg.qr(noise(4000, 4000)),
    "svd": lambda: tf.linalg.svd(noise(3000, 3000)),
    "svd_complex": lambda: tf.linalg.svd(noise(1000, 1000, dtype=tf.complex64)),
    "eigh": lambda: tf.linalg.eigh(noise(3000, 3000)),
    "eig": lambda: tf.linalg.eig(noise(2000, 2000)),
    "sqrtm": lambda: tf.linalg.sqrtm(noise(1500, 1500)),
    "banded_solve": lambda: tf.linalg.banded_triangular_solve(noise(5000, 5000), ones(5000, 5000)),
    "sparse_matmul": sparse_product,
    "sparse_segment_sum": sparse_segment_sum,
    "beam_search": lambda: raw.CTCBeamSearchDecoder(
        inputs=noise(3, 1, 100_000), sequence_length=[3], beam_width=100_000, top_paths=1
    )[-1],
    "suppression": soft_suppression,
    "regex_replace": lambda: tf.strings.regex_replace(text("a", 19), "a*b|a", "c"),
    "equal_strings": lambda: tf.equal(
        tf.fill([3000, 1], text("a", 15)), tf.fill([3000], text("a", 15))
    ),
}

# These take only seconds, and hundreds of megabytes.
MANY = 1 << 27
LARGE = {
    "cholesky": lambda: tf.linalg.cholesky(positive_definite(6000)),
    "triangular_solve": lambda: tf.linalg.triangular_solve(
        positive_definite(4000), noise(4000, 4000)
    ),
    "fft": lambda: tf.signal.fft(noise(1 << 23, dtype=tf.complex64)),
    "fft_prime": lambda: tf.signal.fft(noise(4_000_037, dtype=tf.complex64)),
    "sort": lambda: tf.sort(noise(1 << 25)),
    "unique": lambda: tf.unique(integers(1 << 24, 1 << 40)),
    "where": lambda: tf.where(noise(MANY) > 0.5),
    "scan": lambda: raw.CumulativeLogsumexp(x=noise(MANY), axis=0),
    "sum": lambda: tf.reduce_sum(noise(1 << 14, 1 << 14), 0),
    "softmax": lambda: tf.nn.softmax(noise(MANY)),
    "transpose": lambda: tf.transpose(noise(1 << 14, 1 << 14)),
    "elementwise": lambda: tf.math.igamma(noise(1 << 25), 1.0) * 2 + 1,
    "random": lambda: tf.random.gamma([1 << 26], 2.0),
    "shuffle": lambda: tf.random.shuffle(noise(1 << 26)),
    "resize": lambda: tf.image.resize(noise(1, 500, 500, 3), [8000, 8000], "lanczos5"),
    "encode_png": lambda: tf.io.encode_png(held(picture(6000))),
    "decode_jpeg": lambda: tf.io.decode_jpeg(
        held(tf.io.encode_jpeg(picture(6000), progressive=True))
    ),
    "lstm": lstm,
    "ctc_loss": ctc_loss,
    "sparse_reorder": reorder,
    "table_insert": table_insert,
    "split_strings": lambda: raw.StringSplitV2(input=[text("ab ", 24)], sep=" ")[1],
}


class LongCall:
    """Adds one to a counter, and runs the op."""

    def __init__(self, session, make):
        self._session = session
        counter = tf.Variable(0)
        self._count = counter.assign_add(1)
        self._op = tf.reshape(tf.nest.flatten(make())[0], [-1])[:1]
        session.run(v1.global_variables_initializer())
        self._counted = 0

    def passes_deadline(self, seconds):
        options = v1.RunOptions(timeout_in_ms=round(1000 * seconds))
        try:
            self._session.run([self._count, self._op], options=options)
        except tf.errors.DeadlineExceededError:
            return True
        self._counted += 1
        return False

    def has_changed_nothing(self, timeout):
        """Waits for the counter's lock."""
        self._counted += 1
        options = v1.RunOptions(timeout_in_ms=1000 * timeout)
        return self._session.run(self._count, options=options) == self._counted


@contextlib.contextmanager
def long_call(daemon, make):
    config = v1.ConfigProto(isolate_session_state=True, operation_timeout_in_ms=120_000)
    with tf.Graph().as_default(), v1.Session(daemon.target, config=config) as session:
        yield LongCall(session, make)
