"""The `sidegate` command. Each subcommand is imported when it runs, so that `--help` is instant."""

import argparse
import io
import sys
from pathlib import Path

from gateway.cli.errors import MISCONFIGURED, CommandError

_ON_WINDOWS = """Sidegate runs on Linux and macOS. On Windows, run it inside WSL:
run `wsl --install` in PowerShell, open the Linux terminal that this adds, and install Sidegate there."""


def main(argv: list[str] | None = None) -> int:
    if sys.platform == "win32":  # The commands import modules that Windows lacks, such as `resource`.
        print(_ON_WINDOWS, file=sys.stderr)
        return MISCONFIGURED
    # Otherwise httpx imports its own command line, and with it rich, click and pygments.
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    arguments = _parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name that the locale can't show must not end a command.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(arguments)
    except CommandError as failure:
        print(failure, file=sys.stderr)
        return failure.status
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"{place}{error.strerror or error}. Put that right, then try again.", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, EOFError):
        print("\nInterrupted.", file=sys.stderr)
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sidegate",
        description="An AI agent on Telegram, Discord, Matrix and Slack. With no command, runs the gateway.",
        epilog="Settings come from SIDEGATE_ variables, then .env, then the config.toml that setup writes.",
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")

    command("setup", "choose a model and connect bots, step by step")
    command("chat", "talk to the agent in this terminal, with no bot token")
    attach = command("attach", "join the running gateway from this terminal, as its owner")
    attach.add_argument("--no-wait", action="store_true", help="with piped lines, don't wait for answers")
    checkout = command("checkout", "open a task's branch in this checkout, or hand your commits back to it")
    checkout.add_argument("task", nargs="?", default="", help="its number in /tasks, or a part of its branch")
    for each in (attach, checkout):
        each.add_argument("--as", dest="account", default="", help="an owner's account, such as telegram:123")
    command("doctor", "check the settings, database, platforms, model and tools")
    backup = command("backup", "save conversations and default workspaces, even while running")
    backup.add_argument("file", nargs="?", type=Path, help="a new .tar.gz file, or a folder to put it in")
    restore = command("restore", "bring back what a backup holds")
    restore.add_argument("file", type=Path, help="a file that backup wrote")
    restore.add_argument("--force", action="store_true", help="replace the data that is there now")
    service = command("service", "print a systemd unit that runs the gateway")
    service.add_argument("--user", action="store_true", help="for systemctl --user, which needs no root")
    return parser


def _dispatch(arguments: argparse.Namespace) -> int:
    if arguments.version:
        from gateway import __version__

        print("sidegate", __version__)
        return 0
    match arguments.command:
        case "attach":
            from gateway.cli.attach import attach

            attach(arguments.account, wait=not arguments.no_wait)
        case "checkout":
            from gateway.cli.checkout import checkout

            checkout(arguments.task, arguments.account)
        case "doctor":
            from gateway.cli.doctor import doctor

            return 0 if doctor() else 1
        case "backup":
            from gateway.cli.backup import backup

            backup(arguments.file)
        case "restore":
            from gateway.cli.backup import restore

            restore(arguments.file, force=arguments.force)
        case "service":
            from gateway.cli.service import service

            service(for_user=arguments.user)
        case _:
            from gateway.cli.start import start

            start(arguments.command)
    return 0
