import tensorflow as tf

from tests.conformance.ops.cases.case import Case, sample

ops = tf.raw_ops
ROWS = sample((4, 2, 3))
FLOAT = {"element_dtype": tf.float32}


def listed(rows):
    return ops.TensorListFromTensor(tensor=rows, element_shape=-1)


def stacked(handle, dtype=tf.float32):
    return ops.TensorListStack(input_handle=handle, element_shape=-1, element_dtype=dtype)


def empty(limit=-1):
    return ops.EmptyTensorList(element_shape=[-1, 3], max_num_elements=limit, **FLOAT)


def reserved(count=3, shape=(2, 3)):
    return ops.TensorListReserve(element_shape=shape, num_elements=count, **FLOAT)


def push(handle, item):
    return ops.TensorListPushBack(input_handle=handle, tensor=item)


def put(handle, index, item, **attrs):
    return ops.TensorListSetItem(input_handle=handle, index=index, item=item, **attrs)


def get(handle, index):
    return ops.TensorListGetItem(input_handle=handle, index=index, element_shape=-1, **FLOAT)


def pop(handle):
    rest, item = ops.TensorListPopBack(input_handle=handle, element_shape=-1, **FLOAT)
    return ops.TensorListLength(input_handle=rest), item


def shared_then_changed(rows):
    """A change to a list must not show in the list that it was made from."""
    original = listed(rows)
    return stacked(put(original, 0, rows[3])), stacked(put(original, 1, rows[3])), stacked(original)


def split(rows, lengths):
    return ops.TensorListSplit(tensor=rows, element_shape=[-1, 2, 3], lengths=lengths)


def push_batch(rows):
    handles = ops.TensorListPushBackBatch(
        input_handles=tf.stack([empty(), empty()]), tensor=rows[:2]
    )
    return [stacked(handle) for handle in tf.unstack(handles, 2)]


def loop_gradient(rows):
    def step(state, row):
        return tf.tanh(state * row + state)

    rows = tf.ensure_shape(rows, ROWS.shape)
    total = tf.reduce_sum(tf.scan(step, rows) * tf.map_fn(tf.sin, rows))
    return total, tf.gradients(total, rows)


def case(op, build, refusal=None):
    return Case(op, build, [ROWS], refusal=refusal)


CASES = [
    case("EmptyTensorList", lambda x: stacked(push(push(empty(), x[0]), x[1]))),
    case("TensorListPushBack", lambda x: stacked(push(listed(x), x[1]))),
    case("TensorListPushBack", lambda x: stacked(push(push(empty(1), x[0]), x[0])), "full"),
    case("TensorListPushBack", lambda x: stacked(push(empty(), x)), "does not fit"),
    case("TensorListPushBackBatch", push_batch),
    case("TensorListPopBack", lambda x: pop(listed(x))),
    case("TensorListPopBack", lambda x: pop(reserved())),
    case("TensorListPopBack", lambda x: pop(empty()), "empty"),
    case("TensorListReserve", lambda x: stacked(put(reserved(3, -1), 1, x[0]))),
    case("TensorListReserve", lambda x: stacked(reserved(tf.size(x) - 99)), "-75"),
    case("TensorListReserve", lambda x: stacked(reserved(2**31 - 1)), "out of memory"),
    case("TensorListFromTensor", lambda x: stacked(listed(x))),
    Case("TensorListFromTensor", lambda x: stacked(listed(x), tf.string), [sample((3, 2), object)]),
    case("TensorListSetItem", shared_then_changed),
    case(
        "TensorListSetItem",
        lambda x: stacked(put(listed(x), 6, x[0], resize_if_index_out_of_bounds=True)),
    ),
    case("TensorListSetItem", lambda x: stacked(put(listed(x), 4, x[0])), "index 4"),
    case("TensorListGetItem", lambda x: [get(listed(x), 2), get(reserved(), 0)]),
    case("TensorListGetItem", lambda x: get(put(reserved(2, -1), 1, x), 0)),
    case("TensorListGetItem", lambda x: get(listed(x), -1), "index -1"),
    case("TensorListGetItem", lambda x: get(reserved(1, -1), 0), "known only"),
    case("TensorListStack", lambda x: stacked(reserved(0))),
    case("TensorListStack", lambda x: stacked(push(listed(x), x)), "cannot be stacked"),
    case("TensorListStack", loop_gradient),
    case("TensorListLength", lambda x: ops.TensorListLength(input_handle=listed(x))),
    case(
        "TensorListElementShape",
        lambda x: [
            ops.TensorListElementShape(input_handle=h, shape_type=tf.int64)
            for h in (empty(), listed(x))
        ],
    ),
    case(
        "TensorListGather",
        lambda x: ops.TensorListGather(
            input_handle=listed(x), indices=[3, 0, 3], element_shape=-1, **FLOAT
        ),
    ),
    case(
        "TensorListScatter",
        lambda x: stacked(ops.TensorListScatter(tensor=x, indices=[5, 0, 2, 1], element_shape=-1)),
    ),
    case(
        "TensorListScatterV2",
        lambda x: stacked(
            ops.TensorListScatterV2(
                tensor=x, indices=[5, 0, 2, 1], element_shape=-1, num_elements=7
            )
        ),
    ),
    case(
        "TensorListScatterIntoExistingList",
        lambda x: stacked(
            ops.TensorListScatterIntoExistingList(
                input_handle=reserved(), tensor=x, indices=[3, 0, 2, 1]
            )
        ),
    ),
    *(
        case(
            "TensorListResize",
            lambda x, n=n: stacked(ops.TensorListResize(input_handle=listed(x), size=n)),
        )
        for n in (2, 6)
    ),
    case(
        "TensorListConcat",
        lambda x: ops.TensorListConcat(input_handle=push(listed(x), x[0, :1]), **FLOAT),
    ),
    case(
        "TensorListConcatV2",
        lambda x: ops.TensorListConcatV2(
            input_handle=put(reserved(3, [-1, 3]), 1, x[0]),
            element_shape=-1,
            leading_dims=[1, 2, 4],
            **FLOAT,
        ),
    ),
    case(
        "TensorListSplit", lambda x: ops.TensorListConcat(input_handle=split(x, [3, 0, 1]), **FLOAT)
    ),
    case("TensorListSplit", lambda x: stacked(split(x, [3, 3])), "do not add up"),
    case(
        "TensorListConcatLists",
        lambda x: stacked(
            ops.TensorListConcatLists(input_a=listed(x), input_b=listed(-x), **FLOAT)
        ),
    ),
    case(
        "AddN",
        lambda x: stacked(ops.AddN(inputs=[listed(x), put(reserved(4), 1, x[0]), listed(x)])),
    ),
    case("ZerosLike", lambda x: stacked(ops.ZerosLike(x=listed(x)))),
]
