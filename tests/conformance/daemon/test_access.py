"""Tokens, their roles and scopes, and what an exposed address needs."""

import asyncio
import base64
import hashlib
import os
import queue
import signal
import socket
import subprocess
import uuid

import grpc
import numpy as np
import pytest
import tensorflow as tf
from grpc_health.v1 import health_pb2, health_pb2_grpc

import partita
from partita.v1 import partita_pb2 as pb
from tests.harness.credentials import tokens_flag
from tests.harness.daemon import Daemon, Native
from tests.harness.serving import CLASSIFIER, Server, eventually, free_ports, predict_request
from tests.harness.traced import read, refused, register, run, set_up_counter, tensor

v1 = tf.compat.v1
RIGHTS = {
    "root": "root admin *",
    "anna": "anna write a-*,session:anna",
    "anna_app": "anna call a-*",
    "anna_admin": "anna admin a-*,model:other",
    "ben": "ben write a-*,b,session:ben",
    "viewer": "viewer call model:classifier",
    "scraper": "scraper call page:metrics",
}
TOKENS = {key: f"secret-{uuid.uuid4().hex}" for key in RIGHTS}
WRITERS = {"RegisterFunctions", "DeleteFunctions", "Differentiate", "Deploy", "StageTensors"}
WRITERS |= {"CreateVariable", "AssignVariable", "DeleteVariable"}
ADMINS = {
    "SetDurability",
    "SetMaxStaleness",
    "ExportContainer",
    "ImportContainer",
    "Backup",
    "AddModel",
    "SetModelVersions",
    "RemoveModel",
}
MASTER = "tensorflow.MasterService"
ROWS = {"instances": [[5.1, 3.5, 1.4, 0.2]]}


def bearer(key):
    return {"Authorization": f"Bearer {TOKENS[key]}"}


def code_of(api, method):
    try:
        getattr(api, method)()
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def guarded(bin_dir, tmp_path_factory, root):
    lines = "".join(f"{rights} {TOKENS[key]}\n" for key, rights in RIGHTS.items())
    flag = tokens_flag(tmp_path_factory.mktemp("tokens"), lines)
    with Server(bin_dir, flag, f"--file_root={root}", *CLASSIFIER) as server:
        yield server
    assert "secret-" not in server.log


@pytest.fixture
def as_(guarded):
    own = f"a-{uuid.uuid4().hex}"
    return lambda key, container=own, **more: Native(
        guarded.address, container, token=TOKENS[key], **more
    )


@pytest.mark.parametrize("token", [None, "secret-unknown-0123456789", TOKENS["root"][:-1]])
@pytest.mark.parametrize(
    "service",
    [
        "partita.v1.Partita",
        MASTER,
        "tensorflow.eager.EagerService",
        "tensorflow.WorkerService",
        "tensorflow.rpc.RpcService",
        "tensorflow.serving.PredictionService",
        "tensorflow.serving.ModelService",
    ],
)
def test_every_method_needs_a_token(guarded, service, token):
    stranger = Native(guarded.address, service=service, token=token)
    assert {code_of(stranger, name) for name in stranger.method_names()} == {"UNAUTHENTICATED"}


def test_health_needs_no_token(guarded):
    health = health_pb2_grpc.HealthStub(grpc.insecure_channel(guarded.address))
    assert health.Check(health_pb2.HealthCheckRequest(), 10).status == 1
    assert [guarded.http(path)[0] for path in ("/healthz", "/readyz")] == [200, 200]
    assert guarded.cli("health").stdout == "serving\n"


@pytest.mark.parametrize(("key", "denied"), [("anna_app", WRITERS | ADMINS), ("anna", ADMINS)])
def test_roles(as_, key, denied):
    api = as_(key)
    assert {m for m in api.method_names() if code_of(api, m) == "PERMISSION_DENIED"} == denied


def test_no_method_reaches_a_container_out_of_scope(as_):
    set_up_counter(as_("ben", "b"))
    api = as_("anna_admin", "b")
    allowed = {m for m in api.method_names() if code_of(api, m) != "PERMISSION_DENIED"}
    # A stream reports each refusal in its reply.
    assert allowed == {"ListContainers", "ListDevices", "ListModels", "RunStream"}
    assert api.RunStream(function="count")["failure"]["code"] == 7
    assert "b" not in [each["name"] for each in api.ListContainers().get("containers", [])]
    assert "b" in [each["name"] for each in as_("root").ListContainers()["containers"]]
    assert (api.ListModels(), len(as_("viewer").ListModels()["models"])) == ({}, 1)
    with refused("PERMISSION_DENIED", "'session:localhost'"):
        as_("anna_admin", "").SetDurability(realm="REALM_SESSION", durability="DURABILITY_OFF")


def handle_in(container):
    return tf.raw_ops.VarHandleOp(dtype=tf.int64, shape=(), container=container, shared_name="x")


@pytest.mark.parametrize("how", ["read", "write", "destroy", "chosen"])
def test_a_function_cannot_name_its_way_out_of_the_scope(as_, how):
    as_("ben", "b").CreateVariable(name="x", value=tensor(42), if_absent=True)

    def steal(choice):
        handle = handle_in("b")
        if how == "write":
            tf.raw_ops.AssignVariableOp(resource=handle, value=np.int64(0))
        elif how == "destroy":
            tf.raw_ops.DestroyResourceOp(resource=handle)
        else:
            if how == "chosen":
                handle = tf.gather(tf.stack([handle, handle_in("")]), choice)
            return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.int64)
        return choice

    register(as_("anna"), steal, tf.TensorSpec((), tf.int32))
    if how in ("read", "chosen"):
        # What another caller has left in the plans must not help either.
        assert [run(as_("ben"), "f", np.int32(0)) for _ in range(4)] == [[42]] * 4
    with refused("PERMISSION_DENIED", "'b' is not within the scope of 'anna'"):
        run(as_("anna"), "f", np.int32(0))
    assert read(as_("ben", "b"), "x") == 42


def test_request_ids_belong_to_their_caller(as_):
    set_up_counter(as_("anna"))
    totals = [run(as_(key), "count", "n", 1, request_id="1") for key in ("anna", "ben", "anna_app")]
    assert totals == [[1], [2], [1]]


def test_a_confined_token_has_a_folder_of_its_own(as_, root):
    (root / "backup").write_text("all")
    text = tf.TensorSpec((), tf.string)
    register(as_("anna"), lambda path: tf.io.read_file(path), text, name="read")

    def write(path):
        tf.io.write_file(path, "mine")

    register(as_("anna"), write, text, name="write")

    def call(key, function, path):
        return as_(key).Run(function=function, args=[{"tensor": {"string_values": [str(path)]}}])

    call("anna", "write", "note")
    assert (root / "anna/note").read_text() == "mine"
    assert call("root", "read", "backup")["results"][0]["tensor"]["string_values"] == ["all"]
    (root / "ben").mkdir(exist_ok=True)
    (root / "ben/link").symlink_to(root / "anna")
    for path in (root / "backup", "../backup", "../anna/note", "link/note", "link/new"):
        for function in ("read", "write"):
            with refused("PERMISSION_DENIED", "the folder 'ben'"):
                call("ben", function, path)
    set_up_counter(as_("anna"))
    as_("anna_admin").ExportContainer(prefix="saved")
    assert (root / "anna/saved.index").exists()
    with refused("PERMISSION_DENIED"):
        as_("anna_admin").ImportContainer(prefix="../saved")


def test_sessions_belong_to_their_caller(as_):
    anna, ben = (as_(key, service=MASTER) for key in ("anna", "ben"))
    dtype = {"dtype": {"type": "DT_INT64"}}
    nodes = [{"name": "ok", "op": "NoOp"}]
    for name in ("anna", "ben"):
        names = {
            key: {"s": base64.b64encode(name.encode()).decode()}
            for key in ("container", "shared_name")
        }
        attrs = dtype | names | {"shape": {"shape": {}}}
        nodes.append({"name": f"{name}/v", "op": "VarHandleOp", "attr": attrs})
        nodes.append({"name": name, "op": "VarIsInitializedOp", "input": [f"{name}/v"]})
    handle = anna.CreateSession(graph_def={"node": nodes})["session_handle"]
    anna.RunStep(session_handle=handle, fetch=["anna"])
    with refused("PERMISSION_DENIED", "'session:ben'"):
        anna.RunStep(session_handle=handle, fetch=["ben"])
    for method in ("RunStep", "ExtendSession", "CloseSession", "ListDevices"):
        with refused("ABORTED", "no session"):
            getattr(ben, method)(session_handle=handle)
    with refused("PERMISSION_DENIED", "'session:anna'"):
        ben.Reset(container=["anna"])
    ben.Reset(container=["ben"])
    anna.RunStep(session_handle=handle, target=["ok"])
    with refused("PERMISSION_DENIED", "'session:*'"):
        as_("anna_admin", service=MASTER).CreateSession()


def test_stock_tensorflow_is_told_why_it_is_refused(guarded):
    with tf.Graph().as_default(), pytest.raises(tf.errors.UnauthenticatedError) as error:
        v1.Session(guarded.target).run(tf.constant(1))
    assert "Stock TensorFlow clients cannot send credentials" in error.value.message


def test_a_line_for_anonymous_admits_it_and_no_more(bin_dir, tmp_path):
    with Daemon(bin_dir, tokens_flag(tmp_path, "lab write session:* anonymous")) as daemon:
        with tf.Graph().as_default(), v1.Session(daemon.target) as session:
            assert session.run(tf.constant(1) + 1) == 2
        with refused("PERMISSION_DENIED"):
            Native(daemon.address).ListVariables()
        with refused("UNAUTHENTICATED"):
            Native(daemon.address, token="wrong").ListDevices()


def test_models_over_grpc_and_rest(guarded, as_):
    request = predict_request("classifier", {"x": np.float32(ROWS["instances"])})

    def predict(key):
        return guarded.predictions.Predict(
            request, 60, [("authorization", f"bearer {TOKENS[key]}")]
        )

    assert len(predict("viewer").outputs["scores"].float_val) == 3
    with refused("PERMISSION_DENIED", "'model:classifier'"):
        predict("anna")
    for route, body in {":predict": ROWS, "": None, "/metadata": None}.items():
        path = f"/v1/models/classifier{route}"
        statuses = [guarded.http(path, body, h)[0] for h in ({}, bearer("anna"), bearer("viewer"))]
        assert statuses == [401, 403, 200]
    # The answer does not tell which models there are.
    assert guarded.http("/v1/models/absent", headers=bearer("viewer"))[0] == 403
    with refused("PERMISSION_DENIED", "'*'"):
        as_("anna_admin", service="tensorflow.serving.ModelService").HandleReloadConfigRequest()


def test_a_strangers_body_is_not_waited_for(guarded):
    with socket.create_connection(("127.0.0.1", guarded.rest_port), 30) as client:
        client.sendall(b"POST /v1/models/m:predict HTTP/1.1\r\nContent-Length: 99999999\r\n\r\n")
        assert client.recv(1000).startswith(b"HTTP/1.1 401 ")


def test_the_pages(guarded, as_):
    as_("ben", "b").CreateVariable(name="of-ben", value=tensor(1))
    as_("anna").CreateVariable(name="of-anna", value=tensor(1))
    statuses = [
        guarded.http("/metrics", headers=h)[0] for h in ({}, *map(bearer, ["anna", "scraper"]))
    ]
    assert statuses == [401, 403, 200]
    password = {
        "Authorization": "Basic " + base64.b64encode(f"x:{TOKENS['anna']}".encode()).decode()
    }
    assert guarded.http("/")[0] == 401
    page = guarded.http("/", headers=password)[1]
    assert ("of-anna" in page, "of-ben" in page, "classifier" in page) == (True, False, False)
    assert "of-ben" in guarded.http("/", headers=bearer("root"))[1]
    assert guarded.http("/v1/models/other:predict", ROWS, password)[0] == 401


def test_the_clients_send_tokens(guarded, tmp_path, monkeypatch):
    file = tmp_path / "token"
    file.write_text(TOKENS["root"] + "\r\n", encoding="utf-16")

    async def devices(credentials):
        async with partita.AsyncClient(guarded.address, credentials=credentials) as client:
            return await client.list_devices()

    for credentials in (partita.Credentials(TOKENS["root"]), partita.Credentials(token_file=file)):
        assert partita.Client(guarded.address, credentials=credentials).list_devices()
        assert asyncio.run(devices(credentials))
        assert "secret-" not in repr(credentials)
    with pytest.raises(partita.UnauthenticatedError):
        partita.Client(guarded.address).list_devices()
    with pytest.raises(partita.InvalidArgumentError, match="one word"):
        partita.Client(credentials=partita.Credentials("two\nlines"))
    assert "Bearer TOKEN" in guarded.cli("devices").stderr
    assert guarded.cli("devices", "--token-file", file).returncode == 0
    assert "absent" in guarded.cli("devices", "--token-file", tmp_path / "absent").stderr

    monkeypatch.setenv("PARTITA_TOKEN", TOKENS["root"])
    assert guarded.cli("devices").returncode == 0
    client = partita.Client(guarded.address, container="streams")
    double = client.register(lambda x: 2 * x, tf.TensorSpec((), tf.float32), name="double")
    assert list(double.map([1.0, 2.0])) == [2, 4]
    cpp = [guarded.bin_dir.parent / "tests/classifier", guarded.address]
    assert subprocess.run(cpp, capture_output=True).returncode == 0
    assert (
        subprocess.run(cpp, capture_output=True, env=os.environ | {"PARTITA_TOKEN": ""}).returncode
        != 0
    )


def test_sighup_revokes_a_token_even_within_a_stream(bin_dir, tmp_path):
    old, new = TOKENS["anna"], TOKENS["ben"]
    with Daemon(bin_dir, tokens_flag(tmp_path, f"a admin * {old}")) as daemon:

        def reload(text, news):
            tokens_flag(tmp_path, text)
            daemon.process.send_signal(signal.SIGHUP)
            eventually(lambda: news in daemon.log)

        api, requests = Native(daemon.address, token=old), queue.Queue()
        stream = api.channel.stream_stream("/partita.v1.Partita/RunStream")
        replies = stream(iter(requests.get, None), 60, api.metadata)
        reload(f"a admin {new}", "stay as they were")
        requests.put(b"")
        assert pb.RunStreamResponse.FromString(next(replies)).failure.code == 5
        reload(f"a admin * sha256:{hashlib.sha256(new.encode()).hexdigest()}", "read the tokens")
        requests.put(b"")
        with refused("UNAUTHENTICATED"):
            next(replies)
        requests.put(None)
        Native(daemon.address, token=new).ListDevices()
    assert "secret-" not in daemon.log


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_tokens_as_people_save_them(bin_dir, tmp_path, encoding, newline):
    lines = [
        "# café",
        "",
        f" a\tAdmin  *\N{NO-BREAK SPACE}{TOKENS['root']} ",
        f"b call b {TOKENS['ben']}",
    ]
    with Daemon(bin_dir, tokens_flag(tmp_path, newline.join(lines).encode(encoding))) as daemon:
        for key in ("root", "ben"):
            Native(daemon.address, "b", token=TOKENS[key]).ListVariables()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# none", "has no token"),
        ("\n{token}", "line 2: it has 1 words"),
        ("a {token} * call", "role"),
        ("../a call * {token}", "name"),
        ("a call {token}:x {token}", "scope"),
        ("a call a,,b {token}", "scope"),
        ("a call a*b {token}", "scope"),
        ("a call * secret-short", "16 or more"),
        ("a call * sha256:{token}", "hexadecimal"),
        (f"a call * sha256:{hashlib.sha256().hexdigest()}", "no token at all"),
        ("a call * {token}\r\nb admin * {token}", "line 2: an earlier line"),
    ],
)
def test_a_bad_file_is_refused_and_not_quoted(bin_dir, tmp_path, text, cause):
    with pytest.raises(RuntimeError, match=f"(?s)exit 1: .*{cause}") as error:
        Daemon(bin_dir, tokens_flag(tmp_path, text.format(token=TOKENS["root"])))
    assert "secret-" not in str(error.value)


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "0:0"])
def test_an_exposed_address_needs_a_policy(bin_dir, address):
    with pytest.raises(RuntimeError, match="Stock TensorFlow clients cannot send credentials"):
        Daemon(bin_dir, f"--listen={address}")


def test_what_lets_it_be_exposed(bin_dir, tmp_path):
    with pytest.raises(RuntimeError, match="names no file"):
        Daemon(bin_dir, "--tokens_file=")
    for flags in (["--listen=localhost:0"], ["--listen=0.0.0.0:0", "--allow_unauthenticated"]):
        with Daemon(bin_dir, *flags) as daemon:
            Native(f"localhost:{daemon.address.split(':')[1]}").ListDevices()
    flag = tokens_flag(tmp_path, f"a call * {TOKENS['root']}")
    with Daemon(bin_dir, "--listen=0.0.0.0:0", flag) as daemon:
        assert "in the clear" in daemon.log


def test_tensorflow_servings_ports_do_not_show_what_is_kept_on_loopback(bin_dir):
    with Server(bin_dir, f"--port={free_ports(1)[0]}", *CLASSIFIER) as server:
        assert [server.http(path)[0] for path in ("/", "/metrics", "/readyz")] == [403, 403, 200]
