"""A real, small file system: a tmpfs in a mount namespace of its own. Nothing is ever written to fill it."""

import os
import shutil
import subprocess
import sys

_INSIDE = "SMALL_DISK_NAMESPACE"
_UNSHARE = ["unshare", "--map-root-user", "--mount", "env", f"{_INSIDE}=1"]


def available(folder):
    mount = [*_UNSHARE, "mount", "-t", "tmpfs", "small", folder]
    return bool(shutil.which("unshare")) and subprocess.run(mount, capture_output=True).returncode == 0


def python_inside(*arguments):
    """The command for a Python in which `SmallDisk` works."""
    return [*_UNSHARE, sys.executable, *map(str, arguments)]


class SmallDisk:
    def __init__(self, folder):
        assert _INSIDE in os.environ, "it would mount on the machine itself"
        self.folder = folder

    def __enter__(self):
        self.folder.mkdir(exist_ok=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "small", self.folder], check=True)
        return self

    def __exit__(self, *_):
        subprocess.run(["umount", "--lazy", self.folder], check=True)

    def leave(self, megabytes):
        """Resizes the disk so that this much is free."""
        for _ in range(5):  # A write between measuring and resizing makes `mount` fail, and complain.
            size = max(4096, shutil.disk_usage(self.folder).used + int(megabytes * 2**20))
            remount = ["mount", "--options-mode=ignore", "-o", f"remount,size={size}", self.folder]
            if (ran := subprocess.run(remount)).returncode == 0:
                break
        ran.check_returncode()
