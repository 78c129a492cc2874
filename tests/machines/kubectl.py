"""Stands in for `kubectl`, with the rights of the shipped role. A pod is a set of namespaces on this machine.

Nothing answers while the file `cut` exists. A pod of the image `missing` never starts.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

NAMESPACE = "--namespace=sidegate-work"


def install(folder):
    """Returns a PATH that leads to it."""
    for name in ("bin", "pods"):
        (folder / name).mkdir(parents=True)
    (script := folder / "bin/kubectl").write_text(
        f'#!/bin/sh\nexec {sys._base_executable} -IS {__file__} {folder} "$@"\n'
    )
    script.chmod(0o755)
    return f"{script.parent}:{os.environ['PATH']}"


def possible():
    trial = ["bwrap", "--unshare-user", "--dev-bind", "/", "/"]
    if not all(map(shutil.which, ("bwrap", "nsenter", "git"))):
        return False
    return not subprocess.run([*trial, *trial, "true"], capture_output=True).returncode


def entry(**more):
    return {"kubernetes": {"image": "workspace", **more}, "python": sys._base_executable}


def delete(pod):
    with suppress(FileNotFoundError, ProcessLookupError):
        (pod / "manifest").unlink()
        os.kill(pid := int((pod / "pid").read_text()), signal.SIGKILL)
        while "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text():
            time.sleep(0.01)
    shutil.rmtree(pod, ignore_errors=True)


def _create(folder, manifest):
    spec, pod = manifest["spec"], folder / "pods" / manifest["metadata"]["name"]
    (container,) = spec["containers"]
    assert spec["automountServiceAccountToken"] is False and spec["securityContext"]["runAsNonRoot"]
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"]}
    delete(pod) if not (pod / "manifest").exists() else sys.exit("Error from server (AlreadyExists)")
    pod.mkdir()
    if container["image"] == "missing":
        state = {"waiting": {"reason": "ImagePullBackOff", "message": "not found"}}
    else:
        state = {"running": {}}
        _start(pod, container, {each["name"]: _volume(folder, pod, each) for each in spec["volumes"]})
    phase = "Running" if "running" in state else "Pending"
    manifest["status"] = {"phase": phase, "containerStatuses": [{"name": container["name"], "state": state}]}
    (pod / "draft").write_text(json.dumps(manifest))
    (pod / "draft").rename(pod / "manifest")


def _volume(folder, pod, volume):
    claim = volume.get("persistentVolumeClaim")
    return folder / "claims" / claim["claimName"] if claim else pod / volume["name"]


def _start(pod, container, volumes):
    words = ["bwrap", "--unshare-user", "--unshare-pid", "--as-pid-1"]
    for top in Path("/").iterdir():
        if top.name not in ("proc", "tmp"):
            words += ["--symlink", os.readlink(top), top] if top.is_symlink() else ["--dev-bind", top, top]
    for mount in sorted(container["volumeMounts"], key=lambda each: each["mountPath"]):
        (source := volumes[mount["name"]] / mount.get("subPath", "")).mkdir(parents=True, exist_ok=True)
        words += ["--bind", source, mount["mountPath"]]
    words += ["--proc", "/proc", "--info-fd", "2", "sh", "-c", 'echo; exec "$@"', "sh", *container["command"]]
    with open(pod / "info", "w") as info:
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": info}
        first = subprocess.Popen(words, env={"PATH": os.defpath}, start_new_session=True, cwd="/", **streams)
    assert first.stdout.readline(), (pod / "info").read_text()
    (pod / "pid").write_text(str(json.loads((pod / "info").read_text())["child-pid"]))


def _enter(pod, command):
    if not (pod / "manifest").exists():
        sys.exit("Error from server (NotFound)")
    (container,) = json.loads((pod / "manifest").read_text())["spec"]["containers"]
    variables = {"PATH": os.environ["PATH"], **{each["name"]: each["value"] for each in container["env"]}}
    entering = [
        "nsenter",
        f"--target={(pod / 'pid').read_text()}",
        "-U",
        "-m",
        "-p",
        "--preserve-credentials",
    ]
    os.execvpe("nsenter", [*entering, *command], variables)


def main(folder, words):
    if (folder / "cut").exists():
        sys.exit("The connection to the server was refused")
    pods = folder / "pods"
    match words:
        case [namespace, *_] if namespace != NAMESPACE:
            sys.exit('Error from server (Forbidden): User "sidegate" cannot get resource "pods"')
        case [_, "create", "--filename=-"]:
            _create(folder, json.load(sys.stdin))
        case [_, "get", "pod", name, "--ignore-not-found", "--output=json"]:
            with suppress(FileNotFoundError):
                print((pods / name / "manifest").read_text())
        case [_, "get", "pods", selector, "--output=name"]:
            label, _, value = selector.removeprefix("--selector=").partition("=")
            for file in pods.glob("*/manifest"):
                if json.loads(file.read_text())["metadata"]["labels"].get(label) == value:
                    print(f"pod/{file.parent.name}")
        case [_, "delete", "pod", name, "--ignore-not-found", "--wait=false"]:
            delete(pods / name)
        case [_, "exec", "--stdin", "--container=workspace", name, "--", *command]:
            _enter(pods / name, command)
        case _:
            sys.exit(f"error: unknown command {words}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
