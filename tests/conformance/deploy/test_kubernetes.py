"""deploy/kubernetes, applied to a real API server with its controllers."""

import json

import pytest

from tests.harness.kubernetes import Kubernetes
from tests.harness.serving import eventually

APPLY = ("apply", "--validate=strict")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    with Kubernetes(tmp_path_factory.mktemp("kubernetes")) as cluster:
        levels = [f"pod-security.kubernetes.io/{mode}=restricted" for mode in ("enforce", "warn")]
        cluster("label", "namespace", "default", *levels)
        cluster(*APPLY, "--kustomize=deploy/kubernetes")
        yield cluster


def pods(kubectl, selector):
    labels = ",".join(f"{name}={value}" for name, value in selector.items())
    listed = kubectl.get("pods", f"--selector={labels}")["items"]
    return {pod["metadata"]["name"] for pod in listed}


def report(kubectl, pod, ready):
    """As a kubelet would have, long enough ago for minReadySeconds."""
    condition = {
        "type": "Ready",
        "status": str(ready),
        "lastTransitionTime": "2020-01-01T00:00:00Z",
    }
    patch = json.dumps({"status": {"phase": "Running", "conditions": [condition]}})
    kubectl("patch", "pod", pod, "--subresource=status", f"--patch={patch}")


def test_the_server_refuses_unknown_fields_and_privileges(kubectl):
    for field, cause in [
        ("allowPrivilegeEscalation", "violate PodSecurity"),
        ("misspelt", "unknown field"),
    ]:
        deployment = kubectl.get("deployment", "partita")
        deployment["metadata"] = {"name": "spoilt"}
        (container,) = deployment["spec"]["template"]["spec"]["containers"]
        container["securityContext"][field] = True
        result = kubectl.run(*APPLY, "--dry-run=server", "--filename=-", body=deployment)
        assert result.returncode != 0 and cause in result.stderr


def test_affinity_lasts_as_long_as_an_idle_session(kubectl):
    service = kubectl.get("service", "partita-sessions")["spec"]
    assert service["sessionAffinityConfig"]["clientIP"]["timeoutSeconds"] == 24 * 3600


def test_only_liveness_restarts_a_pod(kubectl):
    (container,) = kubectl.get("deployment", "partita")["spec"]["template"]["spec"]["containers"]
    kinds = ("startup", "liveness", "readiness")
    paths = [container[f"{kind}Probe"]["httpGet"]["path"] for kind in kinds]
    assert paths == ["/healthz", "/healthz", "/readyz"]


def test_a_rollout_and_evictions_keep_the_ready_pods(kubectl):
    selector = kubectl.get("service", "partita")["spec"]["selector"]

    def await_pods(condition):
        return eventually(lambda: condition(found := pods(kubectl, selector)) and found, 120)

    def await_budget(**expected):
        eventually(lambda: expected.items() <= kubectl.get("pdb", "partita")["status"].items())

    def evict(pod):
        body = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/default/pods/{pod}/eviction?dryRun=All"
        return kubectl.run("create", f"--raw={path}", "--filename=-", body=body)

    # The autoscaler asks for three, and the `restricted` level admits them.
    old = await_pods(lambda found: len(found) == 3)
    first, second, third = old
    for pod in old:
        report(kubectl, pod, ready=pod == first)
    await_budget(currentHealthy=1, desiredHealthy=2)
    assert "disruption budget" in evict(first).stderr
    assert evict(second).returncode == 0
    for pod in (second, third):
        report(kubectl, pod, ready=True)
    await_budget(currentHealthy=3, disruptionsAllowed=1)
    assert evict(first).returncode == 0

    # An old pod goes only once a new one is ready.
    kubectl("set", "image", "deployment/partita", "partitad=partita:next")
    ready = set()
    for left in (3, 2, 1):
        found = await_pods(lambda found: len(found) == 4 and found - old - ready)
        assert len(found & old) == left
        (new,) = found - old - ready
        report(kubectl, new, ready=True)
        ready.add(new)
    await_pods(lambda found: found == ready)
