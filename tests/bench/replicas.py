"""What a second replica adds, how long a takeover takes, and what PostgreSQL and a hop cost."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tests.harness.daemon import Daemon
from tests.harness.postgres import Postgres
from tests.harness.replicas import Api, Cluster, Nginx, count, frozen, kill, retried
from tests.harness.serving import predict_request
from tests.harness.traced import set_up_counter, tensor

from .load import NATIVE, apply_load, compare
from .models import make_model, save
from .serving import PREDICT

# Many and short, since the speed of a virtual core drifts within seconds.
ROUNDS, ROUND_SECONDS = 40, 2
TAKEOVERS = 5
# Of one container: a full window of retries, and this many bytes of variables.
REPLIES, BALLAST = 100_000, 100_000_000


def pinned_to(core):
    return {"preexec_fn": lambda: os.sched_setaffinity(0, {core})}


def scaling(bin_dir, postgres, folder):
    model = make_model("mobilenet_v2")
    inputs = model.draw(np.random.default_rng(0))
    save(model, inputs, str(folder / "1"))
    request = predict_request("m", inputs).SerializeToString()
    cores = sorted(os.sched_getaffinity(0))[:2]
    flags = ["--model_name=m", f"--model_base_path={folder}"]
    with Cluster(bin_dir, postgres.new_database(), *flags, size=0) as cluster:
        replicas = [cluster.add(**pinned_to(core)) for core in cores]
        with (
            Nginx(replicas[:1]) as one,
            Nginx(replicas) as two,
            # They share nothing but the machine, and so show the most that it allows.
            Daemon(bin_dir, *flags, **pinned_to(cores[0])) as first,
            Daemon(bin_dir, *flags, **pinned_to(cores[1])) as second,
            ThreadPoolExecutor(2) as pool,
        ):

            def rate(server, callers):
                load = (server, PREDICT, request, callers, ROUND_SECONDS)
                return apply_load(bin_dir, *load).calls_per_second

            def side_by_side(servers):
                return sum(pool.map(rate, servers, [4] * len(servers)))

            ways = {
                "through nginx": lambda size: rate([one, two][size - 1], 4 * size),
                "called directly": lambda size: side_by_side(replicas[:size]),
                "lone daemons": lambda size: side_by_side([first, second][:size]),
            }
            rate(two, 8)
            side_by_side([first, second])
            print(f"mobilenet_v2, a core for each replica, on {os.cpu_count()} cores in all:")
            rates = [[[way(1), way(2)] for way in ways.values()] for _ in range(ROUNDS)]
            for name, rounds in zip(ways, np.swapaxes(rates, 0, 1), strict=True):
                single, both = np.median(rounds, axis=0)
                low, ratio, high = np.percentile(rounds[:, 1] / rounds[:, 0], [25, 50, 75])
                print(
                    f"  {name:16}{single:6.1f} calls/s with one, {both:6.1f} with two: "
                    f"{ratio:.2f}x (quartiles {low:.2f} and {high:.2f})"
                )


def fill(api):
    for number in range(10):
        api.CreateVariable(name=f"ballast{number}", value=tensor(np.ones(BALLAST // 80)))
    arguments = [{"variable": "n"}, {"tensor": tensor(1)}]
    request = api.prepare("Run", function="count", args=arguments)[1]

    def requests():
        for number in range(REPLIES):
            request.request_id = f"filler-{number}"
            yield request.SerializeToString()

    for _ in api.channel.stream_stream(f"{NATIVE}/RunStream")(requests()):
        pass


def takeover(bin_dir, postgres, _):
    def timed(api):
        start = time.perf_counter()
        retried(lambda: count(api, request_id=str(start)))
        return time.perf_counter() - start

    def after(fault):
        # Or the fault would always come at one point between heartbeats.
        time.sleep(2 + np.random.default_rng().uniform(0, 1))
        owner = cluster.owner("default")
        api = Api(cluster.others(owner)[0].address)
        if fault == "SIGSTOP":
            with frozen(owner):
                seconds = timed(api)
        elif fault == "kill -9":
            kill(owner)
            seconds = timed(api)
        else:
            start = time.perf_counter()
            owner.stop()
            timed(api)
            seconds = time.perf_counter() - start
        if fault != "SIGSTOP":
            cluster.restart(owner)
        cluster.await_agreement()
        return seconds

    print(f"Seconds from the owner's fault to the next increment, least and most of {TAKEOVERS}:")
    with Cluster(bin_dir, postgres.new_database()) as cluster:
        set_up_counter(cluster.apis()[0])
        for size in ("a counter", f"{BALLAST / 1e6:.0f} MB and {REPLIES} request ids"):
            for fault in ("kill -9", "SIGSTOP", "SIGTERM"):
                seconds = [after(fault) for _ in range(TAKEOVERS)]
                print(f"  {size:30}{fault:9}{min(seconds):6.2f}{max(seconds):6.2f}", flush=True)
            if size == "a counter":
                fill(Api(cluster.owner("default").address))


def commits(bin_dir, postgres, _):
    with Daemon(bin_dir) as lone, Cluster(bin_dir, postgres.new_database(), size=2) as cluster:
        for api in (Api(lone.address), cluster.apis()[0]):
            set_up_counter(api)
        arguments = [{"variable": "n"}, {"tensor": tensor(1)}]
        request = api.prepare("Run", function="count", args=arguments)[1].SerializeToString()
        owner = cluster.owner("default")
        servers = {"SQLite": lone, "the owner": owner, "another replica": cluster.others(owner)[0]}
        for callers in (1, 32):
            print(f"sync increments, {callers} at a time:")
            loads = {name: (s, f"{NATIVE}/Run", request, callers) for name, s in servers.items()}
            base, *rates = (rate.calls_per_second for rate in compare(bin_dir, loads))
            print(f"  over SQLite: {rates[0] / base:.2f}x, and {rates[1] / base:.2f}x forwarded")


def main(bin_dir):
    with Postgres() as postgres, tempfile.TemporaryDirectory() as folder:
        for benchmark in (scaling, commits, takeover):
            benchmark(Path(bin_dir), postgres, Path(folder))
