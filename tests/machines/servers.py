"""Real OpenSSH, Podman and Kubernetes, started within `isolation`, which also ends them."""

import json
import os
import socket
import subprocess
import tarfile
import time
from functools import cache
from pathlib import Path

from tests.machines.isolation import MACHINES, SCRATCH, UID, USER, cgroups, is_read_only, run

IMAGE = "localhost/workspace:test"
DEPLOY = Path(__file__).parents[2] / "deploy"
CLUSTER = SCRATCH / "cluster"
_PAUSE = "localhost/pause:test"
_CONTAINERD = f"""\
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
sandbox_image = "{_PAUSE}"
containerd.snapshotter = "native"
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{CLUSTER}/cni" }}
"""


def serve(name, *words):
    with open(f"/var/log/{name}.log", "w") as log:
        subprocess.Popen(list(map(str, words)), stdin=subprocess.DEVNULL, stdout=log, stderr=log)


def wait_for(name, *words):
    deadline = time.monotonic() + 180
    while subprocess.run(list(map(str, words)), capture_output=True).returncode:
        assert time.monotonic() < deadline, Path(f"/var/log/{name}.log").read_text()[-3000:]
        time.sleep(1)


def image_archive():
    """The shipped recipe's image is used once `make machines` has built it, and else the plain base."""
    return built if (built := MACHINES / "workspace.tar").exists() else MACHINES / "base.tar"


@cache
def sshd():
    """Returns the client's configuration, which asks for all that Sidegate must overrule."""
    (folder := SCRATCH / "ssh").mkdir()
    for name in ("host", "client", "other"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / name)
    os.chown(folder / "host", UID, UID)
    (folder / "sshd").write_text(
        f"ListenAddress 127.0.0.1:2222\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/client.pub\n"
        "StrictModes no\nUsePAM no\nPidFile none\nAcceptEnv *\n"
    )
    (SCRATCH / USER / ".bashrc").write_text("printf 'Welcome, with no end of line'\n")
    as_user = ["setpriv", f"--reuid={UID}", f"--regid={UID}", "--clear-groups"]
    serve("sshd", *as_user, "/usr/sbin/sshd", "-D", "-e", "-f", folder / "sshd")
    keys = {"far": "host.pub", "changed": "other.pub", "locked": "host.pub"}
    (folder / "known").write_text(
        "".join(f"{name} {(folder / key).read_text()}" for name, key in keys.items())
    )
    aliases = "".join(f"Host {name}\nHostKeyAlias {name}\n" for name in (*keys, "unknown"))
    (folder / "config").write_text(
        f"{aliases}Host * !locked\nIdentityFile {folder}/client\n"
        f"Host *\nHostName 127.0.0.1\nPort 2222\nUser {USER}\nIdentityAgent none\n"
        f"IdentityFile {folder}/other\n"
        f"UserKnownHostsFile {folder}/known\nStrictHostKeyChecking no\nSendEnv *\nRequestTTY force\n"
    )
    wait_for("sshd", "ssh", "-F", folder / "config", "-T", "far", "true")
    return folder / "config"


def podman_import(archive, name, *changes):
    with open(archive, "rb") as file:
        run("podman", "import", *(f"--change={each}" for each in changes), "-", name, stdin=file)


@cache
def podman():
    podman_import(image_archive(), IMAGE)


def admin(*words, **options):
    return run("kubectl", f"--kubeconfig={CLUSTER}/admin", *words, **options)


def kubeconfig(name, token, port=6443):
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": f"{CLUSTER}/tls/apiserver.crt"}
    config = {
        "clusters": [{"name": "c", "cluster": server}],
        "users": [{"name": "u", "user": {"token": token}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    }
    return _written(name, config)


def _written(name, value):
    (file := CLUSTER / name).parent.mkdir(parents=True, exist_ok=True)
    file.write_text(value if isinstance(value, str) else json.dumps(value))
    return file


@cache
def cluster():
    """Returns a kubeconfig that has only the shipped role's rights."""
    # A kubelet sets the whole machine's sysctls, and a runtime moves processes between its cgroups.
    assert os.environ["MACHINES_ISOLATED"] == "kubelet" and all(map(is_read_only, ["/proc/sys", *cgroups()]))
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en"))] == []
    config = kubeconfig("admin", token := os.urandom(16).hex())
    _start_api(token)
    _start_runtime()
    wait_for("api", "kubectl", f"--kubeconfig={config}", "get", "--raw=/readyz")
    serve("scheduler", "kube-scheduler", f"--kubeconfig={config}", "--leader-elect=false", "--secure-port=0")
    _start_kubelet(config)
    admin("apply", *(f"--filename={DEPLOY}/kubernetes/{each}.yaml" for each in ("access", "network-policy")))
    admin("create", "serviceaccount", "default", "--namespace=sidegate-work")
    wait_for(
        "kubelet", "kubectl", f"--kubeconfig={config}", "wait", "--for=condition=Ready", "node/127.0.0.1"
    )
    return kubeconfig("gateway", admin("create", "token", "sidegate", "--namespace=sidegate"))


def _start_api(token):
    serve("etcd", "etcd", f"--data-dir={CLUSTER}/etcd", "--unsafe-no-fsync")
    run("openssl", "genrsa", "-out", key := CLUSTER / "accounts.key", "2048")
    flags = {
        "etcd-servers": "http://127.0.0.1:2379",
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "token-auth-file": _written("tokens", f"{token},admin,1,system:masters\n"),
        "authorization-mode": "RBAC",
        "disable-admission-plugins": "TaintNodesByCondition",  # No controller runs to lift its taint.
        "kubelet-preferred-address-types": "InternalIP",
        "cert-dir": CLUSTER / "tls",
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "service-account-issuer": "https://127.0.0.1:6443",
    }
    serve("api", "kube-apiserver", *(f"--{name}={value}" for name, value in flags.items()))


def _start_runtime():
    bridge = {"type": "bridge", "ipam": {"type": "host-local", "subnet": "10.88.0.0/24"}}
    _written("cni/pods.conflist", {"cniVersion": "0.4.0", "name": "pods", "plugins": [bridge]})
    serve("containerd", "containerd", f"--config={_written('containerd.toml', _CONTAINERD)}")
    wait_for("containerd", "ctr", "version")
    with tarfile.open(pause := CLUSTER / "pause.tar", "w") as archive:
        archive.add(os.path.realpath("/usr/bin/catatonit"), "pause")
    _import(pause, _PAUSE, {"Entrypoint": ["/pause", "-P"]})
    _import(image_archive(), IMAGE, {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"]})


def _import(layer, name, settings):
    """Wraps a file system in the archive that `docker save` would write."""
    architecture = run("dpkg", "--print-architecture")
    layers = {"type": "layers", "diff_ids": [f"sha256:{run('sha256sum', layer).split()[0]}"]}
    config = {"architecture": architecture, "os": "linux", "config": settings, "rootfs": layers}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
    with tarfile.open(saved := CLUSTER / "image.tar", "w") as archive:
        archive.add(layer, "layer.tar")
        archive.add(_written("config.json", config), "config.json")
        archive.add(_written("manifest.json", manifest), "manifest.json")
    run("ctr", "--namespace=k8s.io", "images", "import", "--snapshotter=native", saved)
    saved.unlink()


def _start_kubelet(config):
    settings = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "address": "127.0.0.1",
        "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
        "authorization": {"mode": "AlwaysAllow"},
        "featureGates": {"KubeletInUserNamespace": True},
        "cgroupsPerQOS": False,
        "enforceNodeAllocatable": [],
        "localStorageCapacityIsolation": False,
        "makeIPTablesUtilChains": False,
        "failSwapOn": False,
        "oomScoreAdj": 0,
        "resolvConf": "",
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
    }
    file = _written("kubelet.json", settings)
    serve("kubelet", "kubelet", f"--config={file}", f"--kubeconfig={config}", "--hostname-override=127.0.0.1")
