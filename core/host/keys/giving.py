"""Prepares an outside agent's variables and settings, with stand-ins for their tokens. This blocks."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from core.host.dependencies import holds_dependencies
from core.host.errors import ToolError
from core.host.git_layout import real_path
from core.host.keys import tokens
from core.host.keys.logins import read_text
from core.host.keys.stand_ins import StandIns
from core.host.policy import LoginFile, Mount, Policy, Program
from core.host.sandbox import lending
from core.host.sandbox.home import opened_folder, replacing
from core.host.sandbox.registries import CERTIFICATE

_TRUSTED = Path("/sandbox/trusted")
_ADDING = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "DENO_CERT")
"""A program adds the certificates in such a file to those that it trusts anyway."""
_REPLACING = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
_SYSTEM_BUNDLES = (
    *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
    *("/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"),
)
_DEEPEST = 3
"""The operator's own hooks, commands and skills lie no deeper in their folders. Installed plugins do."""


def withhold_keys(program: Program, policy: Policy, own: Path, trusted: str) -> tuple[Program, list[Mount]]:
    """Returns the program as its sandbox may have it, and the mounts of the files that are made for it.

    `own` is the folder that holds its home. `trusted` has the certificates of the operator's registries.
    """
    stand_ins, loans = StandIns({}), lending.loans(program, own)
    env = _variables(program, stand_ins)
    files = dict(_settings(program, policy.workspace, stand_ins))
    logins = [
        LoginFile(file, each.root, each.inner / file.name)
        for each in loans
        for file in lending.logins_in(each.desk, program)
    ]
    keys = replace(program.keys, real=stand_ins.real, logins=logins)
    if not (stand_ins.real or any(os.path.exists(each.desk) for each in logins)):
        keys = replace(keys, origins=())
    if keys.origins:
        keys = replace(keys, trusted=trusted + _named_certificates(os.environ, program.env))
        added = keys.authority + keys.trusted + _named_certificates(policy.env)
        system = _certificates(list(filter(os.path.exists, _SYSTEM_BUNDLES))[:1])
        files |= {_TRUSTED / "added.pem": added, _TRUSTED / "all.pem": added + system}
        env |= dict.fromkeys(_ADDING, f"{_TRUSTED}/added.pem") | dict.fromkeys(
            _REPLACING, f"{_TRUSTED}/all.pem"
        )
    mounts = [Mount(f"{policy.home}/{_write(own, *each)}", each[0]) for each in files.items()]
    return replace(program, env=env, keys=keys), mounts


def _variables(program: Program, stand_ins: StandIns) -> dict[str, str]:
    kept = {name: value for name, value in program.env.items() if name not in program.reveal}
    changed = {name: stand_ins.put_in(value, tokens.in_variable(name, value)) for name, value in kept.items()}
    if "AWS_SECRET_ACCESS_KEY" in kept:
        names = ", ".join(name for name in kept if name.startswith("AWS_") and changed[name] != kept[name])
        raise ToolError(
            "AWS_SECRET_ACCESS_KEY signs requests, so it can't be kept outside the sandbox. Use "
            f"AWS_BEARER_TOKEN_BEDROCK, or list these in its `reveal` to let its commands read them: {names}."
        )
    return {**program.env, **changed}


def _settings(program: Program, workspace: Path, stand_ins: StandIns) -> Iterator[tuple[Path, str]]:
    """Yields the text that the agent gets for each of the operator's files.

    A settings file is always copied, so that a token which is added while the agent runs stays unseen.
    """
    for loan in lending.loans(program, Path()):
        for top in lending.settings_in(loan.desk, program):
            # In the agent's home a link leads to the real path, which is the one that is mounted.
            top = real_path(top) if loan.inner.parts else top
            for file in _files(top, _DEEPEST) if not top.is_relative_to(workspace) else ():
                if (text := read_text(file)) is not None and ((spans := tokens.in_text(text)) or file == top):
                    yield file, stand_ins.put_in(text, spans)


def _files(path: Path, depth: int) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif depth and path.name != ".git" and not holds_dependencies(str(path)):
        with suppress(OSError):
            for inner in (each for each in path.iterdir() if not each.is_symlink()):
                yield from _files(inner, depth - 1)


def _named_certificates(*environments: Mapping[str, str]) -> str:
    names = (*_ADDING, *_REPLACING)
    return _certificates({each[name] for each in environments for name in names if name in each})


def _certificates(files: Iterable[str]) -> str:
    texts = (read_text(Path(each)) or "" for each in sorted(files))
    return "".join(f"{found}\n" for text in texts for found in CERTIFICATE.findall(text))


def _write(own: Path, target: Path, text: str) -> Path:
    """Writes the file to be mounted at `target`, and returns its path from `own`."""
    name = Path("given", hashlib.sha256(bytes(target)).hexdigest()[:16])
    own.mkdir(0o700, parents=True, exist_ok=True)
    with opened_folder(own, name.parent, create=True) as folder, replacing(folder, name.name) as file:
        file.write(os.fsencode(text))
        os.fchmod(file.fileno(), 0o700 if os.access(target, os.X_OK) else 0o600)
    return name
