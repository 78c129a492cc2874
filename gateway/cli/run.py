"""Runs a gateway as a process: logs, signals, the monitor and the claim code."""

import asyncio
import gc
import logging
import resource
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

from adapters.contract import Adapter, Misconfigured
from core.store.errors import StoreError
from core.support.secrets import Redactor
from core.support.tasks import Tasks
from gateway.app import Gateway
from gateway.cli import logs, platforms, signals
from gateway.cli.errors import MISCONFIGURED, CommandError
from gateway.cli.home import CHAT_DATABASE, GATEWAY_DATABASE, make_private
from gateway.settings import Settings, files

log = logging.getLogger(__name__)

_OPEN_FILES = 10_240
"""macOS grants no more than this."""
_YOUNG_OBJECTS = 20_000
"""Garbage is looked for after so many new objects. With Python's default, that took 7% of a busy gateway."""


def gateway(settings: Settings) -> None:
    make_private(settings.data_dir)
    _allow_many_sockets()
    _run(settings, logging.StreamHandler(), lambda: platforms.adapters(settings), GATEWAY_DATABASE)


def chat(settings: Settings) -> None:
    from logging.handlers import RotatingFileHandler

    make_private(settings.data_dir)
    # Whoever has this terminal can read the settings anyway. The listener's port is the gateway's.
    local = settings.model_copy(update={"owners": [*settings.owners, "terminal:local"], "http_listen": None})
    log_file = RotatingFileHandler(
        settings.data_dir / "chat.log", maxBytes=1_000_000, backupCount=1, encoding="utf-8"
    )
    logging.getLogger("core.store.schema").addHandler(logging.StreamHandler())  # A long upgrade must be seen.
    _run(local, log_file, lambda: [platforms.terminal()], CHAT_DATABASE)


def _allow_many_sockets() -> None:
    """Raises the limit on open files.

    Each running turn holds a socket, so the usual limit of 1,024 would give out before CPU or memory.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _run(
    settings: Settings, handler: logging.Handler, adapters: Callable[[], Sequence[Adapter]], database: str
) -> None:
    at_first = Redactor(settings.secrets())
    app: Gateway | None = None

    def redact(text: str) -> str:
        return (app.redact if app else at_first)(text)

    logs.configure(handler, settings.log_level, settings.log_format, redact)

    async def main() -> None:
        nonlocal app
        path = settings.data_dir / database
        desk = database == GATEWAY_DATABASE
        app = Gateway(settings, adapters(), database=path, hidden=files(), on_claim=_show_claim, desk=desk)
        gc.freeze()  # All that was imported stays for good, so collections need not walk it.
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.enable()
        stop, reloads, reload = asyncio.Event(), Tasks(), app.reload

        def on_stop() -> None:
            if not stop.is_set():
                log.info("Stopping")
            stop.set()

        def on_hangup() -> None:
            reloads.start(reload())

        # For the terminal chat, a hangup means that its terminal is gone.
        with signals.handling(on_stop, on_hangup if database == GATEWAY_DATABASE else None):
            await _serve(app, settings.http_listen, stop)

    try:
        asyncio.run(main())
    except CommandError:
        raise
    except Misconfigured as error:
        raise CommandError(redact(str(error)), MISCONFIGURED) from None
    except StoreError as error:
        raise CommandError(str(error)) from None
    except Exception as error:
        # The log masks secrets, and Python's own traceback would not.
        log.critical("Stopped by an unexpected error", exc_info=True)
        where = getattr(handler, "baseFilename", "the log above")
        raise CommandError(
            f"Stopped by an unexpected {type(error).__name__}. The details are in {where}."
        ) from None


async def _serve(app: Gateway, listen: str | None, stop: asyncio.Event) -> None:
    if not listen:
        await app.run(stop)
        return

    from gateway.cli import monitor

    watching = asyncio.create_task(monitor.serve(listen, app))
    watching.add_done_callback(lambda _: stop.set())
    try:
        await app.run(stop)
    finally:
        watching.cancel()
        (outcome,) = await asyncio.gather(watching, return_exceptions=True)
    if isinstance(outcome, OSError):
        raise CommandError(f"Can't listen on {listen}: {outcome.strerror}. Change SIDEGATE_HTTP_LISTEN.")
    if isinstance(outcome, Exception):
        raise outcome


def _show_claim(code: str, start_link: str) -> None:
    print("\nThis bot has no owner yet. To become it, send the bot this in a private chat:")
    print(f"\n    /start {code}\n\nWhere the client keeps / for itself, send the code alone.\n")
    if start_link:
        print(f"Or open {start_link}{code}\n")
        if sys.stdout.isatty():
            import segno

            segno.make_qr(start_link + code).terminal(compact=True, border=2)
    sys.stdout.flush()
