import numpy as np
import tensorflow as tf

from tests.conformance.ops.cases.case import Case, sample

Dataset, ops = tf.data.Dataset, tf.raw_ops
NUMBERS = np.arange(12, dtype=np.int64).reshape(6, 2)
WORDS = sample((6,), object)


def specs(dataset):
    return {"output_types": dataset._flat_types, "output_shapes": dataset._flat_shapes}


def drained(dataset, count):
    """Its cardinality, its first elements, and whether there is another."""
    iterator = ops.AnonymousIteratorV3(**specs(dataset))
    last = [ops.MakeIterator(dataset=dataset._variant_tensor, iterator=iterator)]
    results = [dataset.cardinality()]
    for _ in range(count):
        with tf.control_dependencies(last):
            last = ops.IteratorGetNext(iterator=iterator, **specs(dataset))
        results += last
    with tf.control_dependencies(last):
        rest = ops.IteratorGetNextAsOptional(iterator=iterator, **specs(dataset))
    return [*results, ops.OptionalHasValue(optional=rest)]


def slices(x):
    return Dataset.from_tensor_slices(tf.ensure_shape(x, [None, 2]))


def case(op, label, count, transform, refusal=None):
    """`transform` gets a dataset of six pairs of numbers."""
    return Case(
        op, lambda x: drained(transform(slices(x)), count), [NUMBERS], label, refusal=refusal
    )


def raw_form(op, dataset, **arguments):
    variant = getattr(ops, op)(input_dataset=dataset._variant_tensor, **arguments, **specs(dataset))
    return tf.data.experimental.from_variant(variant, dataset.element_spec)


def narrow_parallel_map(dataset):
    function = tf.function(lambda x: -x).get_concrete_function(dataset.element_spec)
    return raw_form(
        "ParallelMapDataset", dataset, other_arguments=[], num_parallel_calls=2, f=function
    )


def eager_shuffle(dataset):
    seeds = {"seed": 3, "seed2": 4, "seed_generator": ops.DummySeedGenerator()}
    return raw_form("ShuffleDatasetV3", dataset, buffer_size=4, **seeds)


def counted(dataset):
    """Each element is how many have been computed."""
    counter = tf.Variable(0)
    with tf.control_dependencies([counter.assign(0)]):
        return dataset.map(lambda _: counter.assign_add(1))


def cached(dataset, filename=""):
    return raw_form("CacheDatasetV2", dataset, filename=filename, cache=ops.DummyMemoryCache())


def with_options(x):
    options = tf.data.Options()
    options.deterministic = False
    dataset = slices(x).with_options(options).take(2)
    return ops.GetOptions(input_dataset=dataset._variant_tensor)


def deep(dataset):
    for _ in range(120):
        dataset = dataset.skip(0)
    return dataset


CASES = [
    *(
        case(
            "RangeDataset", str(bounds), len(range(*bounds)), lambda _, b=bounds: Dataset.range(*b)
        )
        for bounds in [(0, 3), (5, -2, -3), (3, 3), (4, 0), (2**63 - 3, 2**63 - 1)]
    ),
    case("RangeDataset", "float", 2, lambda _: Dataset.range(2, output_type=tf.float32)),
    case("RangeDataset", "step 0", 1, lambda _: Dataset.range(0, 5, 0), "zero"),
    Case("TensorDataset", lambda *x: drained(Dataset.from_tensors(x), 1), [NUMBERS, WORDS]),
    Case(
        "TensorSliceDataset", lambda *x: drained(Dataset.from_tensor_slices(x), 6), [NUMBERS, WORDS]
    ),
    Case(
        "TensorSliceDataset",
        lambda *x: drained(Dataset.from_tensor_slices(x), 1),
        [NUMBERS, WORDS[1:]],
        "uneven",
        refusal="rows",
    ),
    *(
        case(op, "", 6, lambda d: d)
        for op in [
            "AnonymousIteratorV3",
            "MakeIterator",
            "IteratorGetNext",
            "IteratorGetNextAsOptional",
            "DatasetCardinality",
        ]
    ),
    case("IteratorGetNext", "past the end", 7, lambda d: d, "End of sequence"),
    case("MapDataset", "", 6, lambda d: d.map(lambda x: (x * 2, tf.as_string(x[0])))),
    Case(
        "MapDataset",
        lambda x, y: drained(slices(x).map(lambda row: row + y), 6),
        [NUMBERS, NUMBERS[1]],
        "captures",
    ),
    case("MapDataset", "variable", 6, counted),
    case("MapDataset", "fails", 6, lambda d: d.map(lambda x: 1 // (x - 4)), "zero"),
    case("ParallelMapDataset", "", 6, narrow_parallel_map),
    case(
        "ParallelMapDatasetV2",
        "",
        6,
        lambda d: d.map(tf.square, num_parallel_calls=tf.data.AUTOTUNE),
    ),
    case("FilterDataset", "", 2, lambda d: d.filter(lambda x: tf.equal(x[0] % 3, 0))),
    case("TakeWhileDataset", "", 2, lambda d: d.repeat().take_while(lambda x: x[0] < 3)),
    case("ScanDataset", "", 6, lambda d: d.scan(np.int64(1), lambda n, x: (n + x[0], x * n))),
    case("RewriteDataset", "", 6, lambda d: d.enumerate()),
    case(
        "FlatMapDataset",
        "",
        6,
        lambda d: d.flat_map(lambda x: Dataset.range(x[0] % 3).map(lambda i: i + x)),
    ),
    *(
        case("RepeatDataset", str(times), count, lambda d, t=times: d.take(2).repeat(t))
        for times, count in [(0, 0), (1, 2), (3, 6), (-1, 7)]
    ),
    case("RepeatDataset", "empty", 0, lambda d: d.take(0).repeat()),
    *(
        case("TakeDataset", str(n), count, lambda d, n=n: d.take(n))
        for n, count in [(2, 2), (9, 6), (-1, 6)]
    ),
    case("TakeDataset", "of no end", 8, lambda d: d.repeat().take(8)),
    *(
        case("SkipDataset", str(n), count, lambda d, n=n: d.skip(n))
        for n, count in [(2, 4), (9, 0), (-1, 0)]
    ),
    case("SkipDataset", "too deep", 1, deep, "100 deep"),
    case("BatchDatasetV2", "", 2, lambda d: d.batch(4)),
    case("BatchDatasetV2", "drops", 1, lambda d: d.map(tf.as_string).batch(4, drop_remainder=True)),
    case(
        "BatchDatasetV2",
        "ragged",
        1,
        lambda d: d.map(lambda x: tf.range(x[0])).batch(2),
        "cannot batch",
    ),
    case("ParallelBatchDataset", "", 2, lambda d: d.batch(4, num_parallel_calls=2)),
    case("UnbatchDataset", "", 12, lambda d: d.map(lambda x: x[: x[0] * 0 + 2]).unbatch()),
    case("ZipDataset", "", 4, lambda d: Dataset.zip(d, d.skip(2), d.repeat())),
    case("ConcatenateDataset", "", 8, lambda d: d.take(2).concatenate(d)),
    case(
        "ShuffleDataset",
        "",
        12,
        lambda d: raw_form(
            "ShuffleDataset", d, buffer_size=9, seed=1, seed2=2, reshuffle_each_iteration=False
        ).concatenate(d),
    ),
    case("ShuffleDatasetV3", "", 6, eager_shuffle),
    case("DummySeedGenerator", "", 6, eager_shuffle),
    case("CacheDatasetV2", "", 12, lambda d: cached(counted(d)).repeat(2)),
    case("CacheDatasetV2", "file", 1, lambda d: cached(d, "cache"), "in a file"),
    case("DummyMemoryCache", "", 6, cached),
    case("PrefetchDataset", "", 6, lambda d: d.prefetch(2)),
    case("OptionsDataset", "", 6, lambda d: d.with_options(tf.data.Options())),
    Case("GetOptions", with_options, [NUMBERS]),
    Case("DatasetToSingleElement", lambda x: slices(x).batch(6).get_single_element(), [NUMBERS]),
    Case(
        "DatasetToSingleElement",
        lambda x: slices(x).get_single_element(),
        [NUMBERS],
        "many",
        refusal="more than one",
    ),
    Case(
        "ReduceDataset",
        lambda x, y: slices(x).reduce(y, lambda total, row: total * 2 + row * y),
        [NUMBERS, NUMBERS[1]],
    ),
]
