"""`sidegate service`: a systemd unit that runs the gateway as it would run from here."""

import getpass
import os
import sys
from pathlib import Path

from gateway.cli.errors import MISCONFIGURED, CommandError
from gateway.cli.home import settings_or_refusal
from gateway.settings import Settings, files, sources

_UNIT = """\
[Unit]
Description=Sidegate
Wants=network-online.target
After=network-online.target

[Service]
Type=exec
{how}
SyslogIdentifier=sidegate
Restart=always
RestartSec=5
# The status for wrong settings, which starting again won't mend.
RestartPreventExitStatus={misconfigured}
# Jobs outlive a restart, and end by themselves after an hour with no gateway. The gateway ends all else.
KillMode=process
TimeoutStopSec=15
# A command that runs out of memory must not take the gateway with it.
OOMPolicy=continue

{hardening}
# Each of these would break the sandbox, so leave them out:
#   RestrictNamespaces, SystemCallFilter: bubblewrap makes namespaces and mounts
#   ProtectKernelTunables, ProtectKernelLogs, ProtectHostname, ProcSubset: they cover parts of /proc,
#     and the kernel then refuses to mount a new one
#   RestrictAddressFamilies without AF_NETLINK: bubblewrap brings up loopback through it
#   RestrictSUIDSGID, MemoryDenyWriteExecute: commands inherit them, and lose openat2 and JIT compilers

[Install]
WantedBy={target}
"""

_INSTALL = """
# To install it:
#   sidegate service | sudo tee /etc/systemd/system/sidegate.service
#   sudo systemctl enable --now sidegate
#   journalctl -u sidegate -f"""

_INSTALL_FOR_USER = """
# To install it:
#   mkdir -p ~/.config/systemd/user && sidegate service --user > ~/.config/systemd/user/sidegate.service
#   systemctl --user enable --now sidegate && loginctl enable-linger
#   journalctl --user -u sidegate -f"""

_CARRIED = (
    "PATH",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "SIDEGATE_DATA_DIR",
    "PYENV_ROOT",
    "RUSTUP_HOME",
    "JAVA_HOME",
    "SSH_AUTH_SOCK",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "GIT_SSL_CAINFO",
    "NO_PROXY",
    "no_proxy",
)
_PROXIES = ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY", "https_proxy", "http_proxy", "all_proxy")


def service(*, for_user: bool) -> None:
    settings = settings_or_refusal(running=False)
    program = Path(sys.argv[0]).absolute()
    how = [
        *([] if for_user else [f"User={getpass.getuser()}"]),
        f"WorkingDirectory={_literal(Path.cwd())}",
        *(f"Environment={_quoted(f'{name}={value}')}" for name, value in _carried().items()),
        f"ExecStart={_quoted(program)}",
    ]
    hardening = ["NoNewPrivileges=yes", "LockPersonality=yes", "RestrictRealtime=yes"]
    if not for_user:  # A user's own service manager can't make these mounts.
        hardening += _mounts(settings, program)
    print(
        _UNIT.format(
            how="\n".join(how),
            misconfigured=MISCONFIGURED,
            hardening="\n".join(hardening),
            target="default.target" if for_user else "multi-user.target",
        ),
        end="",
        flush=True,
    )
    _advise(for_user)


def _carried() -> dict[str, str]:
    """Returns the variables to copy into the service's unit.

    Every user can read a unit, so a proxy's address with a login in it stays out.
    """
    names = [*_CARRIED, *(name for name in _PROXIES if "@" not in os.environ.get(name, ""))]
    return {name: os.environ[name] for name in names if os.environ.get(name)}


def _mounts(settings: Settings, program: Path) -> list[str]:
    workspaces = [each for each in settings.workspaces.values() if not settings.is_over_ssh(each)]
    written = [settings.data_dir, *(path for each in workspaces for path in (each.path, *each.write))]
    lines = ["ProtectSystem=full", "ProtectControlGroups=yes"]
    lines += [f"ReadWritePaths={_quoted(f'-{path}')}" for path in written]
    needed = [*written, *files(), *settings.sandbox_paths, program]
    needed += [path for each in workspaces for path in each.read]
    needed += [Path.cwd(), *(Path(part) for value in _carried().values() for part in value.split(os.pathsep))]
    if not any(path.is_relative_to(tmp) for path in needed for tmp in ("/tmp", "/var/tmp")):
        lines.append("PrivateTmp=yes")
    return lines


def _advise(for_user: bool) -> None:
    shell = sources.read()[0]
    # A unit can be read by every user, so it carries no setting that might be a secret.
    if left := [shell.spell((name,)) for name in shell.values if name != "data_dir"]:
        fix = f"Put them in {sources.config_file()} or .env"
        print(f"\n# The service won't see these variables: {', '.join(left)}. {fix}.", file=sys.stderr)
    if left := [name for name in _PROXIES if os.environ.get(name) and name not in _carried()]:
        fix = f"Set proxy in {sources.config_file()}"
        print(f"\n# The unit leaves out {', '.join(left)}, for the login in it. {fix}.", file=sys.stderr)
    if os.environ.get("SSH_AUTH_SOCK", "").startswith("/tmp/"):
        fix = "For git over SSH after that, give the service a key in ~/.ssh, or an agent with a fixed socket"
        print(f"\n# The SSH agent that the unit names may end when you log out. {fix}.", file=sys.stderr)
    if os.getuid() == 0:
        print(
            "\n# This unit runs as root. An ordinary user is safer: run this command as one.", file=sys.stderr
        )
    if sys.stdout.isatty():
        print(_INSTALL_FOR_USER if for_user else _INSTALL, file=sys.stderr)


def _literal(value: object) -> str:
    if not str(value).isprintable():
        raise CommandError(f"A unit can't hold the control character in {str(value)!r}. Use another path.")
    return str(value).replace("%", "%%")


def _quoted(value: object) -> str:
    return '"' + _literal(value).replace("\\", "\\\\").replace('"', '\\"') + '"'
