"""Prepares an outside agent's variables, arguments and settings, with stand-ins for tokens. This blocks."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from core.host.dependencies import holds_dependencies
from core.host.errors import ToolError
from core.host.git_layout import real_path
from core.host.keys import tokens
from core.host.keys.logins import read_text
from core.host.keys.stand_ins import StandIns, addresses_in
from core.host.policy import LoginFile, Mount, Policy, Program
from core.host.sandbox import lending
from core.host.sandbox.home import opened_folder, replacing
from core.host.sandbox.links import is_steerable, root_of
from core.host.sandbox.registries import CERTIFICATE

_TRUSTED = Path("/sandbox/trusted")
_ADDING = ("NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "DENO_CERT")
"""A program adds the certificates in such a file to those that it trusts anyway."""
_REPLACING = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO")
_SYSTEM_BUNDLES = (
    *("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"),
    *("/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"),
)
_INSTALLED = ("plugins", "extensions")
_DEEPEST, _DEEPEST_OWN = 3, 100
"""What lies deeper in those folders has been installed. The operator's own skills may be of any depth."""
_SETTINGS_NAME = re.compile(r"\.(env(\..*)?|npmrc|mcp\.json)|config|(config|settings)\.(json|toml|ya?ml)")
"""At any depth, the operator may have put a token into a file of such a name."""
_INCLUDED = re.compile(r"\{file:([^}\0]+)\}")


def withhold_keys(program: Program, policy: Policy, own: Path, trusted: str) -> tuple[Program, list[Mount]]:
    """Returns the program as its sandbox may have it, and the mounts of the files that are made for it.

    `own` is the folder that holds its home. `trusted` has the certificates of the operator's registries.
    """
    stand_ins, logins = StandIns({}), _logins(program, own)
    env = _variables(program, stand_ins)
    written = json.dumps([*program.args], ensure_ascii=False)
    args = json.loads(stand_ins.put_in(written, tokens.in_text(written)))
    files = dict(_settings(program, policy, stand_ins))
    files |= dict(_included(files, program, policy.workspace, stand_ins))
    addresses = addresses_in("\n".join([*env.values(), *args, *files.values()]))
    keys = replace(program.keys, real=stand_ins.real, addresses=addresses, logins=logins)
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
    return replace(program, args=args, env=env, keys=keys), mounts


def _logins(program: Program, own: Path) -> list[LoginFile]:
    logins = []
    for loan in lending.loans(program, own):
        for file in lending.logins_in(loan.desk, program):
            # A folder that is lent in place covers the operator's, whatever `read` shows around it.
            if loan.inner.parts and file.exists() and (named := root_of(real_path(file), _readable(program))):
                raise ToolError(f"Its `read` names {named}, which holds its login. Name only what it needs.")
            logins.append(LoginFile(file, loan.root, loan.inner / file.name))
    return logins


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


def _settings(program: Program, policy: Policy, stand_ins: StandIns) -> Iterator[tuple[Path, str]]:
    """Yields the text that the agent gets for each of the operator's files.

    A settings file is always copied, so that a token which is added while the agent runs stays unseen.
    """
    changeable = [real_path(each) for each in (policy.workspace, *policy.changeable, *policy.hidden)]
    for loan in lending.loans(program, Path()):
        for named in (
            *lending.settings_in(loan.desk, program),
            *(links := lending.links_in(loan.desk, program)),
        ):
            # In the agent's home a link leads to the real path, which is the one that is mounted.
            top = real_path(named) if loan.inner.parts or named in links else named
            if top.is_relative_to(policy.workspace) or is_steerable(named, changeable):
                continue
            if named in links and root_of(top, changeable):
                continue
            if (text := read_text(top)) is not None:
                yield top, stand_ins.put_in(text, tokens.in_file(text))
            elif top.is_file() and named in lending.matching(loan.desk, program.configuration):
                yield top, ""  # Its tokens can't be found, as in UTF-16.
            is_installed = named.name in _INSTALLED
            find = tokens.in_text if is_installed else tokens.in_file
            for file in _files(top, _DEEPEST if is_installed else _DEEPEST_OWN):
                if file.is_relative_to(policy.workspace):
                    continue
                if (text := read_text(file)) and (spans := find(text)):
                    yield file, stand_ins.put_in(text, spans)
                elif text is None and _SETTINGS_NAME.fullmatch(file.name):
                    yield file, ""


def _included(
    settings: Mapping[Path, str], program: Program, workspace: Path, stand_ins: StandIns
) -> Iterator[tuple[Path, str]]:
    """Does the same for the files that `read` shows, and that OpenCode's settings take in as `{file:…}`."""
    for source, text in settings.items():
        for file in (real_path(source.parent / os.path.expanduser(each)) for each in _INCLUDED.findall(text)):
            is_shown = root_of(file, _readable(program)) and not file.is_relative_to(workspace)
            if is_shown and (held := read_text(file)) and (spans := tokens.in_file(held)):
                yield file, stand_ins.put_in(held, spans)


def _readable(program: Program) -> list[Path]:
    return [real_path(each.expanduser()) for each in program.read]


def _files(folder: Path, levels: int) -> Iterator[Path]:
    """Yields the files below a folder that may hold a token of the operator's."""
    with suppress(OSError), os.scandir(folder) as entries:
        for each in entries:
            if each.is_dir(follow_symlinks=False):
                if folder.name != ".git" and not holds_dependencies(each.path):
                    yield from _files(Path(each.path), levels - 1)
            elif each.is_file(follow_symlinks=False) and (
                (levels > 0 and folder.name != ".git") or _SETTINGS_NAME.fullmatch(each.name)
            ):
                yield Path(each.path)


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
