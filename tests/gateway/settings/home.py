"""An operator's machine with no settings on it yet."""

import os

import pytest


class Home:
    def __init__(self, root, monkeypatch):
        self.root = root
        self.dotenv = root / "cwd" / ".env"
        self.config = root / "config" / "sidegate" / "config.toml"
        self.data = root / "data" / "sidegate"
        self._monkeypatch = monkeypatch

    def export(self, *tables, **settings):
        """Tables are of variables; keywords are settings."""
        named = {f"SIDEGATE_{name.upper()}": value for name, value in settings.items()}
        for table in (*tables, named):
            for name, value in table.items():
                self._monkeypatch.setenv(name, str(value))

    def bubblewrap_fails(self, complaint):
        program = self.root / "bin" / "bwrap"
        self.write(program, f"#!/bin/sh\necho 'bwrap: {complaint}' >&2\nexit 1\n")
        program.chmod(0o700)
        self.export({"PATH": f"{program.parent}:{os.environ['PATH']}"}, sandbox="true")

    def write(self, file, content):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(0o600)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("SIDEGATE_", "DEEPSEEK_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return Home(tmp_path, monkeypatch)
