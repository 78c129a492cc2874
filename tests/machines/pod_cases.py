"""The stories of `pod_chats.py`, on a real kubelet and with only the shipped role's rights."""

import json
from functools import cache

import pytest

from tests.machines import servers
from tests.machines.chats import make_shop
from tests.machines.kubectl import NAMESPACE
from tests.machines.pod_chats import *  # noqa: F403
from tests.machines.pod_chats import Cluster
from tests.machines.ways import isolated

pytestmark = [isolated, pytest.mark.timeout(600)]


@cache
def _claim():
    """No controller runs here, so the claim is bound by hand."""
    (folder := servers.CLUSTER / "volume").mkdir(exist_ok=True)
    folder.chmod(0o777)
    name, size = {"name": "work", "namespace": "sidegate-work"}, {"storage": "1Gi"}
    modes = {"accessModes": ["ReadWriteMany"]}
    claim = {
        "kind": "PersistentVolumeClaim",
        "metadata": name | {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
        "spec": modes | {"volumeName": "work", "resources": {"requests": size}},
    }
    volume = {
        "kind": "PersistentVolume",
        "metadata": {"name": "work"},
        "spec": modes | {"capacity": size, "hostPath": {"path": str(folder)}, "claimRef": name},
    }
    for each in (claim, volume):
        if each is volume:
            name["uid"] = servers.admin("get", "pvc/work", NAMESPACE, "--output=jsonpath={.metadata.uid}")
        servers.admin("apply", "--filename=-", input=json.dumps({"apiVersion": "v1"} | each))
    bound = json.dumps({"status": {"phase": "Bound"}})
    servers.admin("patch", "pvc/work", NAMESPACE, "--subresource=status", "--type=merge", f"--patch={bound}")
    return folder


@pytest.fixture
async def cluster(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(servers.cluster()))
    entry = {"kubernetes": {"image": servers.IMAGE, "resources": {"requests": {}, "limits": {}}}}
    made = await Cluster.begin(rig, entry, make_shop(tmp_path / "shop"), tmp_path, _claim())
    await made.delete_pods()
    return made
