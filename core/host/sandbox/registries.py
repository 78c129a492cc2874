"""The operator's settings for package registries, as an owner's commands get them. All of this blocks.

No file is copied. Known settings are read and written anew, so a secret under any other name stays behind.
They become each program's machine-wide settings, which those of a project still overrule.
"""

import configparser
import hashlib
import json
import os
import re
import tempfile
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_INSIDE = "/sandbox/registries"
_ADDRESSES = (
    *(
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
        "PIP_TRUSTED_HOST",
        "YARN_REGISTRY",
        "YARN_NPM_REGISTRY_SERVER",
    ),
    *(
        "UV_INDEX",
        "UV_DEFAULT_INDEX",
        "UV_INDEX_URL",
        "UV_EXTRA_INDEX_URL",
        "UV_NATIVE_TLS",
        "UV_SYSTEM_CERTS",
    ),
    *("NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY", "BUN_CONFIG_REGISTRY"),
    *("GOPROXY", "GOSUMDB", "RUSTUP_DIST_SERVER"),
    *("CARGO_REGISTRY_DEFAULT", "CONDA_CHANNEL_ALIAS"),
)
_MODULE_PATTERNS = ("GONOSUMDB", "GONOPROXY", "GOPRIVATE")
"""These hold no token. With a name left out, Go would ask the public proxy for a private module."""
_CARGO_INDEX = re.compile(r"CARGO_REGISTRIES_\w+_(INDEX|PROTOCOL)")
_BUNDLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT"),
    *("NODE_EXTRA_CA_CERTS", "NPM_CONFIG_CAFILE", "npm_config_cafile", "CARGO_HTTP_CAINFO"),
)
CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[\w+/=\s]+-----END CERTIFICATE-----")
_LOGIN = re.compile(r"(?<=://)(?:(?!://)\S)*(?<!/)@")
_QUERY = re.compile(r"[?#][^\s,|]*")
# Some services put the token in the path, where only its look gives it away.
_TOKEN = re.compile(
    r"(?<=[^/]/)(?:(?=[\w=-]*\d)(?=[\w=-]*[A-Z])(?=[\w=-]*[a-z])[\w=-]{16,}|[\w-]*[0-9a-f-]{20,}|[a-zA-Z0-9]{16,})"
    r"(?=[/\s,|]|$)"
)
_UNREADABLE = (OSError, ValueError, TypeError, AttributeError, configparser.Error)


@dataclass(frozen=True, slots=True)
class Carried:
    options: Sequence[str]
    """These are for bubblewrap."""
    variables: Mapping[str, str]
    certificates: str = ""


def without_secrets(text: str) -> str:
    """Takes logins, queries and tokens out of addresses.

    An address that has lost its token fails, and so can't fall back on a public registry unnoticed.
    """
    return _TOKEN.sub("TOKEN-LEFT-OUT", _QUERY.sub("", _LOGIN.sub("", text)))


class Registries:
    def __init__(self, store: Path) -> None:
        self._store = store
        self._known: tuple[_Settings, Path, Carried] | None = None

    def current(self) -> Carried:
        """Returns the registries' settings for a sandbox.

        They are read again only when one of their files has changed.
        """
        if (known := self._known) and known[0].is_current():
            with suppress(FileNotFoundError):
                os.utime(known[1])  # An unused copy is tidied away.
                return known[2]
        settings = _Settings()
        folder = self._stage(settings.files)
        options = ["--ro-bind", str(folder), _INSIDE] if settings.files else []
        if "cargo/config.toml" in settings.files:  # Cargo looks in every folder above its own.
            options += ["--ro-bind", str(folder / "cargo"), "/.cargo"]
        certificates = "".join(text for name, text in settings.files.items() if name.endswith(".pem"))
        self._known = settings, folder, (carried := Carried(options, settings.variables, certificates))
        return carried

    def _stage(self, files: Mapping[str, str]) -> Path:
        folder = self._store / f"registries-{hashlib.sha256(ascii(files).encode()).hexdigest()[:16]}"
        self._store.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self._store) as scratch:
            (draft := Path(scratch, "draft")).mkdir()
            for name, text in files.items():
                (draft / name).parent.mkdir(exist_ok=True)
                (draft / name).write_text(text, "utf-8")
            with suppress(OSError):  # The same copy is there already.
                draft.rename(folder)
        return folder


class _Settings:
    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self.variables: dict[str, str] = {}
        self._stamps: dict[str, int] = {}
        self._config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        for read in (self._pip, self._uv, self._npm, self._cargo, self._go):
            with suppress(*_UNREADABLE):  # The program itself would refuse such a file.
                read()
        self._take_variables(os.environ)

    def is_current(self) -> bool:
        return all(_stamp(path) == stamp for path, stamp in self._stamps.items())

    def _take_variables(self, given: Mapping[str, str]) -> None:
        for name, value in given.items():
            if name in (*_ADDRESSES, *_MODULE_PATTERNS) or _CARGO_INDEX.fullmatch(name):
                self.variables[name] = value if name in _MODULE_PATTERNS else without_secrets(value)
            elif name in _BUNDLES and (bundle := self._bundle(value)):
                self.variables[name] = bundle

    def _texts(self, *paths: str | None) -> Iterator[str]:
        for path in map(os.path.expanduser, filter(None, paths)):
            self._stamps[path] = _stamp(path)
            if os.path.isfile(path) and os.access(path, os.R_OK):
                yield Path(path).read_text("utf-8", "replace")

    def _bundle(self, path: str) -> str:
        """Stages a file's certificates, and returns where they are in the sandbox.

        A key in the same file stays behind.
        """
        if not (found := CERTIFICATE.findall("".join(self._texts(path)))):
            return ""
        name = f"{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}.pem"
        self.files[name] = "\n".join([*found, ""])
        return f"{_INSIDE}/{name}"

    def _pip(self) -> None:
        parser, lines = configparser.RawConfigParser(strict=False), []
        general = (
            "/etc/xdg/pip/pip.conf",
            "/etc/pip.conf",
            "~/.pip/pip.conf",
            f"{self._config}/pip/pip.conf",
        )
        for text in self._texts(*general, os.environ.get("PIP_CONFIG_FILE")):
            parser.read_string(text)
        for section in filter(parser.has_section, ("global", "install", "download")):
            given = {name.replace("_", "-"): " ".join(text.split()) for name, text in parser.items(section)}
            kept = _only(given, "index-url", "extra-index-url", "trusted-host")
            if bundle := self._bundle(given.get("cert", "")):
                kept["cert"] = bundle
            lines += [f"[{section}]", *(f"{name} = {text}" for name, text in kept.items())] if kept else []
        self._write("pip/pip.conf", lines, XDG_CONFIG_DIRS=f"{_INSIDE}:/etc/xdg")

    def _uv(self) -> None:
        given: dict[str, Any] = {}
        for text in self._texts(
            "/etc/uv/uv.toml", f"{self._config}/uv/uv.toml", os.environ.get("UV_CONFIG_FILE")
        ):
            given |= tomllib.loads(text)
        addresses = ("index-url", "extra-index-url")
        lines = _table("", _only(given, *addresses, "native-tls", "system-certs"))
        lines += _table("[pip]", _only(given.get("pip", {}), *addresses))
        for index in given.get("index", ()):
            lines += _table("[[index]]", _only(index, "name", "url", "default", "explicit"))
        self._write("uv/uv.toml", lines, XDG_CONFIG_DIRS=f"{_INSIDE}:/etc/xdg")

    def _npm(self) -> None:
        named = {name.lower(): value for name, value in os.environ.items()}
        general = named.get("npm_config_globalconfig") or "/etc/npmrc"
        kept = {}
        for text in self._texts(general, named.get("npm_config_userconfig") or "~/.npmrc"):
            for name, value in re.findall(
                r"(?m)^\s*((?:@[\w.-]+:)?registry|cafile)\s*=\s*[\"']?([^\s\"']+)", text
            ):
                kept[name] = self._bundle(value) if name == "cafile" else without_secrets(value)
        lines = [f"{name}={value}" for name, value in kept.items() if value]
        self._write("npmrc", lines, NPM_CONFIG_GLOBALCONFIG=f"{_INSIDE}/npmrc")

    def _cargo(self) -> None:
        home, lines = os.environ.get("CARGO_HOME") or "~/.cargo", []
        given = tomllib.loads(next(self._texts(f"{home}/config", f"{home}/config.toml"), ""))
        for table, names in (("source", ("registry", "replace-with")), ("registries", ("index", "protocol"))):
            for name, entry in given.get(table, {}).items():
                # A source on this machine is named from the folder around cargo's own.
                folders = {
                    key: os.path.normpath(Path(home).expanduser().parent / entry[key])
                    for key in entry.keys() & {"directory", "local-registry"}
                }
                lines += _table(f"[{table}.{json.dumps(name)}]", _only(entry, *names) | folders)
        lines += _table("[registry]", _only(given.get("registry", {}), "default"))
        if bundle := self._bundle(given.get("http", {}).get("cainfo", "")):
            lines += _table("[http]", {"cainfo": bundle})
        self._write("cargo/config.toml", lines)

    def _go(self) -> None:
        for text in self._texts(os.environ.get("GOENV") or f"{self._config}/go/env"):
            self._take_variables(dict(re.findall(r"(?m)^(GO\w+)=(.*)", text)))

    def _write(self, name: str, lines: Sequence[str], **variables: str) -> None:
        if lines:
            self.files[name] = "\n".join([*lines, ""])
            self.variables |= variables


def _only(given: Mapping[str, Any], *names: str) -> dict[str, Any]:
    def cleaned(value: object) -> object:
        if isinstance(value, list):
            return list(map(cleaned, value))
        return value if isinstance(value, bool) else without_secrets(str(value))

    return {name: cleaned(given[name]) for name in names if name in given}


def _table(heading: str, values: Mapping[str, object]) -> list[str]:
    """Returns lines of TOML, whose strings, lists and booleans are written as JSON's are."""
    lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]
    return [heading, *lines] if lines else []


def _stamp(path: str) -> int:
    try:
        return os.stat(path).st_ctime_ns
    except OSError:
        return 0
