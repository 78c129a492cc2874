"""The folders of dependencies and caches, which nothing searches or keeps."""

import os

ALWAYS_IGNORED = ("node_modules", "__pycache__", ".venv")
_DEPENDENCIES = {
    *ALWAYS_IGNORED,
    *(".gradle", ".hypothesis", ".mypy_cache", ".next", ".nox", ".pnpm-store", ".pytest_cache"),
    *(".ruff_cache", ".terraform", ".tox", ".turbo", "Pods", "bower_components"),
}
_DEPENDENCY_MARKS = ("CACHEDIR.TAG", "pyvenv.cfg")


def holds_dependencies(folder: str) -> bool:
    """Whether a folder is one that a package manager or a compiler can fill again."""
    marks = (f"{folder}/{name}" for name in _DEPENDENCY_MARKS)
    return os.path.basename(folder) in _DEPENDENCIES or any(map(os.path.lexists, marks))
