"""Kubernetes' real control plane on loopback. It has no node, so its pods never run."""

import contextlib
import json
import os
import secrets
import subprocess
import time

from .postgres import free_ports

CONTROLLERS = "deployment,replicaset,serviceaccount,disruption,horizontalpodautoscaling"


class Kubernetes:
    def __init__(self, folder):
        self._folder, self._processes = folder, []
        # No proxy, and none of the user's own clusters.
        self._environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "KUBECONFIG": folder / "kubeconfig",
        }
        with contextlib.ExitStack() as self._running:
            self._start()
            self._running = self._running.pop_all()

    def _spawn(self, *command):
        with (self._folder / "log").open("a") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self._folder, env=self._environment
            )
        self._processes.append(process)
        self._running.callback(process.wait)
        self._running.callback(process.kill)

    def _start(self):
        ports = free_ports(3)
        clients, peers = (f"http://127.0.0.1:{port}" for port in ports[:2])
        server, token = f"https://127.0.0.1:{ports[2]}", secrets.token_hex()
        command = ["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-subj", "/CN=test"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", "key", "-out", "certificate"]
        command += ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(command, cwd=self._folder, check=True, capture_output=True)
        (self._folder / "tokens").write_text(f"{token},admin,1,system:masters\n")
        cluster = {"server": server, "certificate-authority": "certificate"}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self._folder / "kubeconfig").write_text(json.dumps(config))
        self._spawn(
            "etcd",
            "--data-dir=etcd",
            f"--listen-client-urls={clients}",
            f"--advertise-client-urls={clients}",
            f"--listen-peer-urls={peers}",
            f"--initial-advertise-peer-urls={peers}",
            f"--initial-cluster=default={peers}",
        )
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={clients}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={ports[2]}",
            "--tls-cert-file=certificate",
            "--tls-private-key-file=key",
            "--token-auth-file=tokens",
            "--authorization-mode=RBAC",
            f"--service-account-issuer={server}",
            "--service-account-key-file=certificate",
            "--service-account-signing-key-file=key",
            "--service-cluster-ip-range=10.0.0.0/24",
        )
        deadline = time.monotonic() + 180
        while self.run("get", "--raw=/readyz").returncode != 0:
            is_alive = all(process.poll() is None for process in self._processes)
            assert is_alive and time.monotonic() < deadline, (self._folder / "log").read_text()
            time.sleep(0.5)
        self._spawn(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={CONTROLLERS}",
            "--horizontal-pod-autoscaler-sync-period=1s",
        )

    def run(self, *words, body=None):
        """Of kubectl. A warning from the server fails it."""
        return subprocess.run(
            ["kubectl", "--warnings-as-errors", *words],
            input=body and json.dumps(body),
            capture_output=True,
            text=True,
            timeout=120,
            env=self._environment,
        )

    def __call__(self, *words, body=None):
        result = self.run(*words, body=body)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def get(self, *words):
        return json.loads(self("get", "--output=json", *words))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._running.close()
