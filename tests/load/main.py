"""Runs ghz on the scenarios in deploy/ghz, each against a new daemon, and checks the outcome."""

import argparse
import collections
import contextlib
import datetime
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import grpc
import numpy as np
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.harness.daemon import Daemon
from tests.harness.processes import memory_bytes

BIN = Path("build/bin").resolve()
MODEL = ["--model_name=classifier", "--model_base_path=examples/models/classifier"]
OVERLOAD = 10
failures = []


def check(condition, claim):
    print(f"  {'ok' if condition else 'FAILED'}: {claim}", flush=True)
    if not condition:
        failures.append(claim)


@contextlib.contextmanager
def example_daemon(*flags):
    with Daemon(BIN, *MODEL, *flags) as daemon:
        environment = {"PARTITA_ADDRESS": daemon.address, "PATH": f"{BIN}:{os.environ['PATH']}"}
        command = ["deploy/example.sh", "examples"]
        subprocess.run(command, env=environment, check=True, capture_output=True)
        yield daemon


@contextlib.contextmanager
def sampling(measure, period):
    """Gives the list that the measurements go to. One that fails is raised at the end."""
    samples, errors, stop = [], [], threading.Event()

    def work():
        try:
            while not stop.wait(period):
                samples.append(measure())
        except grpc.RpcError as error:
            errors.append(error)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()
    if errors:
        raise errors[0]


def scenario(name):
    return json.loads(Path(f"deploy/ghz/{name}.json").read_text())


def ghz(daemon, config):
    """Gives its report. It knows the API from reflection alone."""
    with tempfile.TemporaryDirectory() as folder:
        file, report = Path(folder, "config.json"), Path(folder, "report.json")
        own = {"host": daemon.address, "format": "json", "output": str(report)}
        file.write_text(json.dumps(config | own))
        subprocess.run(["ghz", f"--config={file}"], check=True, timeout=3600)
        return json.loads(report.read_text())


def milliseconds(calls, percentile):
    return np.percentile([call["latency"] for call in calls], percentile) / 1e6


def run_steadily(daemon, name):
    """Gives the number of calls that succeeded."""
    config = scenario(name)
    report = ghz(daemon, config)
    calls, statuses = report["details"], report["statusCodeDistribution"]
    print(
        f"  {report['count']:,} calls over {config['connections']} connections: "
        f"{report['rps']:,.0f} a second, median {milliseconds(calls, 50):.1f} ms, "
        f"p99 {milliseconds(calls, 99):.1f} ms"
    )
    check(statuses == {"OK": config["total"]}, f"no error: {statuses}")
    return statuses.get("OK", 0)


def steady(name):
    with example_daemon() as daemon:
        run_steadily(daemon, name)


def counter(name):
    with example_daemon() as daemon:
        with sampling(lambda: memory_bytes(daemon.process, "VmRSS") / 2**20, 0.5) as resident:
            replies = run_steadily(daemon, name)
        total = int(daemon.cli("variables", "read", "visits").stdout)
    check(total == replies, f"the counter is {total:,} after {replies:,} OK replies")
    # The first tenth is for warming up.
    early, *later = (max(tenth) for tenth in np.array_split(resident, 10)[1:])
    check(
        max(later) <= 1.1 * early,
        f"flat memory: at most {early:.1f} MB in the second tenth, {max(later):.1f} MB after it",
    )


def describe_overload(calls):
    """Gives the p99 of the accepted calls."""
    by_status = collections.defaultdict(list)
    for call in calls:
        by_status[call["status"]].append(call)
    for status, group in by_status.items():
        print(
            f"    {len(group):,} {status}: median {milliseconds(group, 50):.0f} ms, "
            f"p99 {milliseconds(group, 99):.0f} ms"
        )
    check(set(by_status) == {"OK", "ResourceExhausted"}, "it sheds, and nothing else fails")
    return milliseconds(by_status["OK"], 99)


def sent_at(call):
    return datetime.datetime.fromisoformat(call["timestamp"]).timestamp() - call["latency"] / 1e9


def ramp_with(config, queue_seconds, *flags):
    closed_loop = {key: value for key, value in config.items() if not key.startswith("load-")}
    closed_loop |= {"async": False, "duration": "5s", "concurrency": 8}
    with example_daemon(*flags) as daemon:
        before = ghz(daemon, closed_loop)
        # The shipped steps, scaled so that the last is ten times what this machine serves.
        scale = OVERLOAD * before["rps"] / config["load-end"]
        steps = {key: round(config[key] * scale) for key in ("load-start", "load-step")}
        count = (config["load-end"] - config["load-start"]) // config["load-step"]
        steps["load-end"] = steps["load-start"] + count * steps["load-step"]
        health = health_pb2_grpc.HealthStub(grpc.insecure_channel(daemon.address))

        def probe():
            start = time.monotonic()
            reply = health.Check(health_pb2.HealthCheckRequest(), timeout=5)
            return time.monotonic() - start if reply.status == reply.SERVING else np.inf

        with sampling(probe, 0.1) as probes:
            calls = ghz(daemon, config | steps)["details"]
        after = ghz(daemon, closed_loop)

    top = min(map(sent_at, calls)) + count * int(config["load-step-duration"].removesuffix("s"))
    at_top = [call for call in calls if sent_at(call) >= top]
    offered = len(at_top) / (max(map(sent_at, at_top)) - top)
    print(
        f"  it serves {before['rps']:.0f} calls a second; at the top of the ramp "
        f"{offered:.0f} came, which is {offered / before['rps']:.1f} times as many"
    )
    check(offered >= 0.9 * OVERLOAD * before["rps"], "ghz kept up with the ramp")
    p99 = describe_overload(at_top)
    # After its wait, a call shares the cores with the others that its caller has running.
    running = max(16, 4 * len(os.sched_getaffinity(0)))
    bound = 1000 * (queue_seconds + 3 * running / before["rps"])
    check(p99 <= bound, f"the p99 of accepted calls is within {bound:.0f} ms")
    check(max(probes) < 1, f"{len(probes)} health checks, the slowest {max(probes) * 1000:.0f} ms")
    check(
        set(after["statusCodeDistribution"]) == {"OK"} and after["rps"] > 0.8 * before["rps"],
        f"it recovers: {after['rps']:.0f} calls a second, {after['statusCodeDistribution']}",
    )


def ramp(name):
    print("  With the default limits:")
    ramp_with(scenario(name), 10)
    print("  With --max_queue_time=250ms:")
    ramp_with(scenario(name), 0.25, "--max_queue_time=250ms")


SCENARIOS = {"tiny": steady, "counter": counter, "predict": steady, "ramp": ramp}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SCENARIOS))
    names = parser.parse_args().names or SCENARIOS
    if unknown := set(names) - set(SCENARIOS):
        parser.error(f"there is no scenario {unknown.pop()}")
    for name in names:
        print(name, flush=True)
        SCENARIOS[name](name)
    sys.exit(1 if failures else 0)
