"""The stories of `pod_chats.py`, on a real kubelet and with only the shipped role's rights."""

import pytest

from tests.machines import servers
from tests.machines.chats import make_shop
from tests.machines.pod_chats import *  # noqa: F403
from tests.machines.pod_chats import Cluster
from tests.machines.ways import isolated

pytestmark = [isolated, pytest.mark.timeout(600)]


@pytest.fixture
async def cluster(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(servers.cluster()))
    entry = {"kubernetes": {"image": servers.IMAGE, "resources": {"requests": {}, "limits": {}}}}
    made = await Cluster.begin(rig, entry, make_shop(tmp_path / "shop"), tmp_path)
    await made.delete_pods()
    return made
