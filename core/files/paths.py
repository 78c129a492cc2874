"""Paths as a model is shown them."""

from pathlib import Path


def relative(workspace: Path, path: str) -> str:
    """Takes the workspace's own path off a path, since small models mangle long ones when they copy them."""
    if not f"{path}/".startswith(f"{workspace}/"):
        return path
    rest = path.removeprefix(str(workspace)).lstrip("/")
    return f"./{rest}" if rest.startswith("~") else rest or "."
