"""Runs a command as root of new namespaces, in which the fetched programs appear to be installed.

    python -m tests.machines.isolation [--kubelet] [--online] COMMAND...

Everything that it starts ends with it. A kubelet needs a read-only /proc/sys, which keeps bubblewrap and
rootless Podman from mounting /proc, so it gets a run of its own. `--online` keeps the machine's network.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

MACHINES = Path(os.environ.get("MACHINES_DIR", "build/machines")).resolve()
SCRATCH = Path("/var/lib/tests")
USER, UID = "tester", 4321
_CONTAINERS_CONF = """\
[containers]
netns = "host"
default_sysctls = []
default_ulimits = []
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
"""
# This is Podman as an ordinary user. It keeps the caller's other variables, so that a leak would show.
_PODMAN = f"""\
#!/bin/sh
cd /
export HOME={SCRATCH}/{USER} XDG_RUNTIME_DIR=/run/user/{UID} PATH=/usr/sbin:/usr/bin:/sbin:/bin
exec setpriv --reuid {UID} --regid {UID} --clear-groups /usr/bin/podman "$@"
"""


def run(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert not done.returncode, f"{words}: {done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout.strip()


def cgroups():
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return [each[1] for each in mounts if each[2] in ("cgroup", "cgroup2") or each[1] == "/sys/fs/cgroup"]


def is_read_only(path):
    return bool(os.statvfs(path).f_flag & os.ST_RDONLY)


def enter(arguments):
    network = [] if "--online" in arguments[:2] else ["--net"]
    inner = [sys.executable, "-m", __spec__.name, "--inside", *arguments]
    namespaces = ["--user", "--mount", "--ipc", "--uts", *network]
    rest = ["unshare", "--mount-proc", "--pid", "--fork", "--kill-child", *inner]
    waiting = ["unshare", *namespaces, "sh", "-c", 'read _ && exec "$@"', "sh", *rest]
    child = subprocess.Popen(waiting, stdin=subprocess.PIPE)
    try:
        while os.readlink(f"/proc/{child.pid}/ns/user") == os.readlink("/proc/self/ns/user"):
            time.sleep(0.01)
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{child.pid}/{name}").write_text("0 0 200000")
        child.communicate(b"\n")
    finally:
        child.kill()
    return child.returncode


def furnish(kubelet, online):
    assert os.getpid() == 1
    for path in cgroups():
        run("mount", "-o", "remount,bind,ro", path)
    if kubelet:
        run("mount", "--bind", "/proc/sys", "/proc/sys")
        run("mount", "-o", "remount,bind,ro", "/proc/sys")
    for path in ("/run", "/var/lib", "/var/log", "/var/tmp", "/dev/shm"):
        run("mount", "-t", "tmpfs", "tmpfs", path)
    for name in ("usr", "etc"):
        for each in (upper := Path("/run/layers", name), work := Path("/run/layers", f"{name}-work")):
            each.mkdir(parents=True)
        layers = f"lowerdir=/{name}:{MACHINES}/programs/{name},upperdir={upper},workdir={work}"
        run("mount", "-t", "overlay", "-o", layers, "overlay", f"/{name}")
    if not online:
        run("ip", "link", "set", "lo", "up")
    for folder in (SCRATCH / USER, Path(f"/run/user/{UID}")):
        folder.mkdir(parents=True)
        os.chown(folder, UID, UID)
    with open("/etc/passwd", "a") as users, open("/etc/group", "a") as groups:
        print(f"{USER}:*:{UID}:{UID}::{SCRATCH / USER}:/bin/bash", file=users)
        print(f"{USER}:x:{UID}:", file=groups)
    for kind in "ug":
        Path(f"/etc/sub{kind}id").write_text(f"{USER}:100000:65536\n")
        os.chmod(f"/usr/bin/new{kind}idmap", 0o4755)
    Path("/etc/containers/containers.conf").write_text(_CONTAINERS_CONF)
    (own := SCRATCH / USER / ".config/containers").mkdir(parents=True)
    (own / "storage.conf").write_text('[storage]\ndriver = "overlay"\n')
    run("chown", "-R", USER, own.parent)
    (programs := SCRATCH / "bin").mkdir()
    (programs / "podman").write_text(_PODMAN)
    (programs / "podman").chmod(0o755)
    (home := SCRATCH / "home").mkdir()
    path = f"{programs}:{MACHINES}/kubernetes/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    return {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8", "MACHINES_DIR": str(MACHINES)}


def main(arguments):
    if arguments[0] != "--inside":
        return enter(arguments)
    command = [each for each in arguments if each not in ("--inside", "--kubelet", "--online")]
    kubelet, online = "--kubelet" in arguments, "--online" in arguments
    assert not (kubelet and online), "A kubelet must have a network of its own."
    variables = furnish(kubelet, online) | {"MACHINES_ISOLATED": "kubelet" if kubelet else "plain"}
    child = subprocess.Popen(command, env=variables)
    while (ended := os.wait())[0] != child.pid:  # The first process reaps the orphans.
        pass
    return os.waitstatus_to_exitcode(ended[1])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
