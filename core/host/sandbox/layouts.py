"""The layouts by which an installation is known, and the parts that each is made of. All of this blocks."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

LIBRARIES = ("lib", "lib64", "libexec", "include")
PACKAGES = (
    *("lib*/python[23].*", "lib/pypy*", "lib/node_modules", "lib/ruby", "lib/perl5", "libexec/git-core"),
    *("include/python[23].*", "include/node", "include/ruby-*", "lib*/*.so", "lib*/*.so.*"),
)
"""Only these are an installer's in a folder that anything may be put in, such as `~/.local`."""


@dataclass(frozen=True, slots=True)
class Layout:
    """Its parts and marks are patterns for `glob`."""

    marks: tuple[str, ...]
    """One of these is in it. One that starts with a slash is the end of its own path."""
    parts: tuple[str, ...] = ()
    """It has these besides its libraries."""
    sealed: bool = True
    """Its folder of programs is the installer's alone. Any other is judged file by file."""


# The hooks in pyenv.d are left out. They rewrite the read-only shims, and so fail every `pip install`.
_VERSION_MANAGER = Layout((), ("bin", "shims", "versions", "version", "installs", "plugins", "rbenv.d"))
_JVM_TOOLS = ("gradle-launcher-*", "kotlin-compiler", "groovy-[0-9]*", "scala*-compiler*", "ant-launcher")
_LAYOUTS = (
    # People add passwords to a virtual environment's `activate`.
    Layout(("pyvenv.cfg",), ("pyvenv.cfg", "share"), sealed=False),
    Layout(("conda-meta",), ("bin", "conda-meta", "envs", "share", "ssl", "*-conda-linux-gnu")),
    Layout(("pkg/tool",), ("pkg", "src", "api", "misc", "go.env", "VERSION")),
    Layout(("lib/modules", "jre/lib/rt.jar"), ("conf", "jmods", "jre", "release")),
    Layout(("bin/m2.conf",), ("boot", "conf/logging")),
    Layout((*(f"lib/{name}.jar" for name in _JVM_TOOLS), "bin/sbt-launch.jar"), ("build.txt",)),
    Layout(("Cellar",), ("Cellar", "opt", "share", "Homebrew/Library", "Homebrew/bin")),
    Layout(("host/fxr",), ("host", "sdk", "sdk-manifests", "shared", "packs", "templates")),
    Layout(("tools/image",), ("tools",)),
    Layout(("bin/yarn.js",), ("package.json", "preinstall.js")),
    Layout(("/pnpm", "global/*/.pnpm"), ("global", ".tools", "nodejs", "store/*/links"), sealed=False),
    Layout(("specifications/*.gemspec",), ("gems", "specifications", "extensions"), sealed=False),
    Layout(("lib/rustlib", "lib/clang", "lib/gcc", "lib/ghc-*", "lib/erlang", "lib/elixir", "lib/julia")),
    Layout(("/.sdkman/candidates/*/*", "/Cellar/*/*", "/.asdf/installs/*/*", "/mise/installs/*/*")),
)
_COMPILED_ONLY = ("bin/rustup", ".crates.toml", "pkg/mod")
SETTINGS = ("conda-meta/state", "envs/*/conda-meta/state", "envs/*/etc/conda/*activate.d/env_vars.*")
"""Conda keeps the variables that a person sets among its own files."""


def layouts_of(prefix: Path) -> list[Layout]:
    if _is_for_anything(prefix):
        return []
    found = [each for each in _LAYOUTS if any(_has_mark(prefix, mark) for mark in each.marks)]
    manages = (prefix / "shims").is_dir() and any(
        _has_mark(prefix, each) for each in ("versions", "installs")
    )
    return found + [_VERSION_MANAGER] * manages


def is_for_binaries(prefix: Path) -> bool:
    """Whether this is where Cargo or Go puts what it compiles."""
    return not _is_for_anything(prefix) and any(_has_mark(prefix, mark) for mark in _COMPILED_ONLY)


def matching(folder: Path, *patterns: str) -> list[Path]:
    return [folder / name for pattern in patterns for name in sorted(glob.glob(pattern, root_dir=folder))]


def _is_for_anything(prefix: Path) -> bool:
    home = os.path.expanduser("~")
    return any(Path(os.path.realpath(each)).is_relative_to(prefix) for each in (home, f"{home}/.local"))


def _has_mark(prefix: Path, mark: str) -> bool:
    return prefix.match(mark[1:]) if mark.startswith("/") else bool(matching(prefix, mark))
