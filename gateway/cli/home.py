"""The settings and the data folder, as every command needs them."""

import shlex
import shutil
import stat
import sys
from pathlib import Path

from gateway.cli.errors import MISCONFIGURED, CommandError
from gateway.settings import Settings, SettingsError, load

GATEWAY_DATABASE = "sidegate.db"
CHAT_DATABASE = "chat.db"
DATABASES = (GATEWAY_DATABASE, CHAT_DATABASE)
PLATFORM_STATE = "platforms"
FOLDERS = ("workspaces", "spool", "uploads", PLATFORM_STATE)


def settings_or_refusal(*, running: bool) -> Settings:
    try:
        return load(running=running)
    except SettingsError as error:
        raise refusal_for(error) from None


def refusal_for(error: SettingsError) -> CommandError:
    listed = "".join(f"\n  - {problem.text}" for problem in error.problems)
    return CommandError(f"The settings need changing:{listed}", MISCONFIGURED)


def make_private(folder: Path) -> None:
    """Create the data folder, closed to the machine's other users."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if not is_open(folder):
            return
        ours = ("sidegate", "chat", "config.toml", "lost+found", *FOLDERS)
        if all(entry.name.startswith(ours) for entry in folder.iterdir()):
            folder.chmod(0o700)
        else:  # Closing a folder such as /srv would break whatever else lives there.
            print(
                f"Others can look into {folder}. Give SIDEGATE_DATA_DIR a folder of its own.", file=sys.stderr
            )
    except OSError as error:
        fix = "Set SIDEGATE_DATA_DIR to a folder that this user owns"
        raise CommandError(
            f"Can't use the data folder {folder}: {error.strerror}. {fix}.", MISCONFIGURED
        ) from None


def is_open(path: Path) -> bool:
    return bool(path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO))


def program() -> str:
    """Say what to type to run this program again, since `make run` puts nothing on the PATH."""
    started = Path(sys.argv[0])
    return "sidegate" if started.name != "sidegate" or shutil.which("sidegate") else shlex.quote(sys.argv[0])


def at_a_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()
