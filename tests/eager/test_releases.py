"""What frees memory is never shed, since a client does not send it again."""

import grpc
import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import json_format

from tests.harness.daemon import Native
from tests.harness.endless_calls import await_calls, endless, prepared
from tests.harness.serving import Server, eventually
from tests.harness.traced import encoded, library_of, refused

EAGER, MASTER = "tensorflow.eager.EagerService", "tensorflow.MasterService"
SIZE = 1 << 20
VALUE = {
    "dtype": "DT_UINT8",
    "tensor_shape": {"dim": [{"size": SIZE}]},
    "tensor_content": encoded(np.ones(SIZE, np.uint8).tobytes()),
}
TIGHT = ["--max_running_calls=1", "--max_queued_calls=1", "--max_queue_time=10m"]


def send(op_id):
    return {"send_tensor": {"op_id": op_id, "tensors": [VALUE]}}


def release(op_id):
    return {"handle_to_decref": {"op_id": op_id}}


def open_context(server):
    eager = Native(server.address, service=EAGER)
    eager.CreateContext(context_id=1)
    return eager


def register_function(eager):
    stub, request = eager.prepare("Enqueue", context_id=1)
    function = library_of(lambda: tf.constant(1)).function[-1]
    request.queue.add().register_function.function_def.ParseFromString(function.SerializeToString())
    stub(request, 60)


def leave_a_tensor_in_a_step(eager, step):
    names = {"send_device": b"from", "recv_device": b"to", "tensor_name": b"edge"}
    attrs = {name: {"s": encoded(text)} for name, text in names.items()}
    operation = {
        "name": "_Send",
        "attrs": attrs | {"T": {"type": "DT_UINT8"}},
        "op_inputs": [{"tensor": VALUE}],
        "func_step_id": step,
    }
    eager.RunComponentFunction(context_id=1, operation=operation)


@pytest.mark.parametrize("method", ["Enqueue", "StreamingEnqueue"])
def test_releases_pass_a_full_queue(bin_dir, method):
    with Server(bin_dir, *TIGHT) as server:
        api, eager = prepared(Native(server.address)), open_context(server)
        before = api.memory_in_use()
        eager.Enqueue(context_id=1, queue=[send(1), send(2)])
        register_function(eager)
        leave_a_tensor_in_a_step(eager, 7)
        assert api.memory_in_use() >= before + 3 * SIZE
        items = [
            *map(release, range(1, 300)),
            {"remove_function": {"function_name": "f"}},
            {"cleanup_function": {"step_id": 7}},
        ]
        with endless(api, 2):
            await_calls(server, 1, 1)
            calls = [eager.start(method, context_id=1, queue=[item]) for item in items]
            assert {call.code() for call in calls} == {grpc.StatusCode.OK}
            eager.KeepAlive(context_id=1)
            for queue in ([send(3)], [release(3), send(3)]):
                with refused("RESOURCE_EXHAUSTED", "overloaded"):
                    getattr(eager, method)(context_id=1, queue=queue)
        await_calls(server, 0)
        assert api.memory_in_use() < before + SIZE
        with refused("UNIMPLEMENTED", "no such op or function"):
            eager.Enqueue(context_id=1, queue=[{"operation": {"name": "f"}}])


def test_an_op_cannot_pass_as_a_release(bin_dir):
    with Server(bin_dir, *TIGHT) as server:
        api, eager = prepared(Native(server.address)), open_context(server)
        request = eager.prepare("Enqueue", context_id=1)[1]
        # Of two fields of one item, the last counts.
        item = b"".join(
            json_format.ParseDict(fields, type(request)().queue.add()).SerializeToString()
            for fields in (release(1), {"operation": {"name": "NoOp"}})
        )
        enqueue = eager.channel.unary_unary(f"/{EAGER}/Enqueue")
        disguised = request.SerializeToString() + bytes([3 << 3 | 2, len(item)]) + item
        enqueue(disguised, 60)
        with endless(api, 2):
            await_calls(server, 1, 1)
            with refused("RESOURCE_EXHAUSTED", "overloaded"):
                enqueue(disguised, 60)


def test_closing_passes_a_full_queue_and_frees_all(bin_dir):
    with Server(bin_dir, *TIGHT) as server:
        api, eager = prepared(Native(server.address)), open_context(server)
        master = Native(server.address, service=MASTER)
        session = master.CreateSession()["session_handle"]
        before = api.memory_in_use()
        eager.Enqueue(context_id=1, queue=[send(1)])
        # The context's own step has its number.
        for step in (1, 7):
            leave_a_tensor_in_a_step(eager, step)
        assert api.memory_in_use() >= before + 3 * SIZE
        with endless(api, 2):
            await_calls(server, 1, 1)
            eager.CloseContext(context_id=1)
            master.CloseSession(session_handle=session)
            metrics = server.metrics()
            assert (metrics["partita_eager_contexts"], metrics["partita_sessions"]) == (0, 0)
        await_calls(server, 0)
        eventually(lambda: api.memory_in_use() < before + SIZE)


def test_a_release_behind_an_item_that_fails_is_carried_out(bin_dir):
    with Server(bin_dir) as server:
        api, eager = Native(server.address), open_context(server)
        eager.Enqueue(context_id=1, queue=[send(1)])
        with refused("UNIMPLEMENTED", "Absent"):
            eager.Enqueue(
                context_id=1, queue=[{"operation": {"name": "Absent"}}, send(2), release(1)]
            )
        assert api.memory_in_use() == 0
