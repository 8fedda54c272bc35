"""Clients in processes of their own, and requests that no real client sends."""

import contextlib
import os
import socket
import subprocess
import sys

import pytest
import tensorflow as tf

from tests.harness.daemon import Daemon, Native, simulated_gpus
from tests.harness.serving import Server, eventually
from tests.harness.traced import encoded, refused

CLIENT = """
import functools, sys
import tensorflow as tf
from tensorflow.python.eager import context

own = context.context()
own.ensure_initialized()
own.set_server_def = functools.partial(own.set_server_def, keep_alive_secs=int(sys.argv[2]))
tf.config.experimental_connect_to_host(sys.argv[1])
names = {"tf": tf}
for line in sys.stdin:
    try:
        device, expression = line.split(" ", 1)
        with tf.device(device):
            print(str(eval(expression, names)).replace("\\n", " "), flush=True)
    except tf.errors.OpError as error:
        print(repr(error.message), flush=True)
"""
EAGER, WORKER = "tensorflow.eager.EagerService", "tensorflow.WorkerService"


@contextlib.contextmanager
def client(daemon, keep_alive=600, **environment):
    """Gives a function that evaluates an expression there."""
    command = [sys.executable, "-c", CLIENT, daemon.address, str(keep_alive)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with subprocess.Popen(command, env=os.environ | environment, **pipes) as process:

        def ask(expression, device="/job:worker/replica:0/task:0/device:CPU:0"):
            print(device, expression, file=process.stdin)
            return process.stdout.readline().strip()

        try:
            yield ask
        finally:
            process.kill()


def test_two_clients_do_not_see_each_other(bin_dir):
    named = "tf.raw_ops.VarHandleOp(dtype=tf.int32, shape=(), shared_name='same')"
    with Daemon(bin_dir) as daemon, client(daemon) as first, client(daemon) as second:
        # In step, so that their ops and functions get the same numbers and names.
        for ask, value in ((first, 2), (second, 3)):
            ask(f"(v := tf.Variable({value})), (f := tf.function(lambda: v.assign(v * {value})))")
            ask(f"tf.raw_ops.AssignVariableOp(resource={named}, value={value})")
        assert [ask("int(f())") for ask in (first, second) * 2] == ["4", "9", "8", "27"]
        read = f"int(tf.raw_ops.ReadVariableOp(resource={named}, dtype=tf.int32))"
        assert (first(read), second(read)) == ("2", "3")
        assert Native(daemon.address).ListContainers() == {}


def test_a_killed_clients_memory_is_freed_and_an_idle_ones_is_not(bin_dir):
    with Server(bin_dir) as server, client(server, keep_alive=4) as idle:
        api = Native(server.address)
        assert idle("int(v := tf.Variable(7))") == "7"
        with client(server, keep_alive=4) as killed:
            killed("len(v := tf.Variable(tf.ones([1 << 22])).value())")
            killed("(d := iter(tf.data.Dataset.from_tensors(v + 1))), (w := tf.Variable(0))")
            assert killed("float(v[0])") == "1.0"
            assert api.memory_in_use() >= 32 << 20
            assert server.metrics()["partita_eager_contexts"] == 2
        eventually(lambda: api.memory_in_use() < 1 << 20)
        assert server.metrics()["partita_eager_contexts"] == 1
        assert idle("int(v)") == "7"


def test_a_client_that_rewrites_for_onednn(bin_dir):
    layer = "tf.nn.relu(tf.nn.bias_add(w @ w, b))"
    with Daemon(bin_dir) as daemon, client(daemon, TF_ENABLE_ONEDNN_OPTS="1") as ask:
        ask("(w := tf.Variable([[1.0, 2], [-3, 4]])), (b := tf.Variable([1.0, 2])), 0")
        outside = f"tf.function(lambda: tf.transpose({layer}), autograph=False)"
        assert ask(f"{outside}().numpy().tolist()", device="") == "[[0.0, 0.0], [12.0, 12.0]]"


def test_the_limits_and_the_tokens_hold(bin_dir, tmp_path):
    (tmp_path / "tokens").write_text(
        f"lab write session:* anonymous\nother write session:* {'a' * 16}"
    )
    flags = [
        f"--tokens_file={tmp_path}/tokens",
        "--call_memory_limit_mb=8",
        "--max_sessions=2",
        "--max_nodes=50",
    ]
    with Daemon(bin_dir, *flags) as daemon, client(daemon) as ask:
        assert "for one call" in ask("tf.ones([1 << 22]).numpy()")
        ask("tf.experimental.async_clear_error()")
        assert "--file_root" in ask("tf.io.read_file('/etc/hostname').numpy()")
        ask("tf.experimental.async_clear_error()")
        long = "tf.function(lambda x: sum([x] * 60), autograph=False)(tf.constant(1)).numpy()"
        assert "--max_nodes" in ask(long)
        lab, other = (
            Native(daemon.address, service=EAGER, token=token) for token in (None, "a" * 16)
        )
        lab.CreateContext(context_id=1)
        with refused("RESOURCE_EXHAUSTED", "--max_sessions"):
            lab.CreateContext(context_id=2)
        with refused("ABORTED", "no eager context"):
            other.KeepAlive(context_id=1)
        other.CloseContext(context_id=1)
        lab.KeepAlive(context_id=1)


def test_a_gpu_is_a_device_too(bin_dir):
    with Daemon(bin_dir, *simulated_gpus(bin_dir)) as daemon, client(daemon) as ask:
        product = "float(tf.matmul([[2.0]], [[3.0]])[0, 0])"
        assert ask(product, device="/job:worker/replica:0/task:0/device:GPU:1") == "6.0"
        assert int(Native(daemon.address).ListDevices()["devices"][2]["uploaded_bytes"]) > 0


def test_a_fetch_waits_for_its_send_and_no_address_is_dialled(bin_dir):
    with Daemon(bin_dir) as daemon, socket.create_server(("127.0.0.1", 0)) as trap:
        eager, worker = (Native(daemon.address, service=name) for name in (EAGER, WORKER))
        fetch = worker.start("RecvTensor", step_id=5, rendezvous_key="from;1;to;edge;0:0")
        cluster = tf.train.ServerDef(job_name="worker")
        cluster.cluster.job.add(name="localhost", tasks={0: f"127.0.0.1:{trap.getsockname()[1]}"})
        create, request = eager.prepare("CreateContext", context_id=5)
        request.server_def.ParseFromString(cluster.SerializeToString())
        create(request, 60)
        names = {"send_device": b"from", "recv_device": b"to", "tensor_name": b"edge"}
        attrs = {name: {"s": encoded(text)} for name, text in names.items()} | {
            "T": {"type": "DT_INT32"}
        }

        def send(source):
            operation = {"name": "_Send", "attrs": attrs, "op_inputs": [source]}
            eager.Enqueue(context_id=5, queue=[{"operation": operation}])

        with refused("UNIMPLEMENTED", "fetches nothing"):
            send(
                {
                    "remote_handle": {
                        "op_id": 9,
                        "device": "/job:localhost/replica:0/task:0/device:CPU:0",
                    }
                }
            )
        with refused("INVALID_ARGUMENT", "does not exist"):
            send({"remote_handle": {"op_id": 9}})
        assert not fetch.done()
        send({"tensor": {"dtype": "DT_INT32", "int_val": [42]}})
        assert fetch.result().tensor.tensor_content == (42).to_bytes(4, "little")
        with refused("DEADLINE_EXCEEDED"):
            worker.RecvTensor(timeout=0.1, step_id=5, rendezvous_key="from;1;to;edge;0:0")
        trap.setblocking(False)
        with pytest.raises(BlockingIOError):
            trap.accept()
