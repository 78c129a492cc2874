"""Log lines for people or for machines, with no secret and no message text in them."""

import json
import logging
import re
import traceback
from collections.abc import Callable
from datetime import UTC, datetime

from gateway.settings.sections.platforms import PLATFORMS

_OURS = ("core", "adapters", "gateway")
# Libraries log what they handle: updates, pages, SQL values. Only these are heard, and only their warnings.
_HEARD = ("asyncio", "aiohttp", *(name for platform in PLATFORMS for name in platform.libraries))
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def configure(handler: logging.Handler, level: str, style: str, redact: Callable[[str], str]) -> None:
    handler.setFormatter(_Formatter(style, redact))
    handler.addFilter(_is_heard)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # A failed write would otherwise print the record unredacted.
    handler.setLevel(level)
    for name in _OURS:
        logging.getLogger(name).setLevel(level)


def _package(record: logging.LogRecord) -> str:
    return record.name.partition(".")[0]


def _is_heard(record: logging.LogRecord) -> bool:
    return _package(record) in _OURS or (_package(record) in _HEARD and record.levelno >= logging.WARNING)


def _in_full(record: logging.LogRecord) -> tuple[str, str]:
    error = record.exc_info and record.exc_info[1]
    return record.getMessage(), "".join(traceback.format_exception(error)) if error else ""


def _in_outline(record: logging.LogRecord) -> tuple[str, str]:
    """Give a library's own words and where it failed, without the values that it fills in."""
    message = str(record.msg).partition("\n")[0]
    if record.args and isinstance(record.args, tuple):
        message %= tuple(value if isinstance(value, int | float) else "…" for value in record.args)
    error = record.exc_info and record.exc_info[1]
    return message, "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__ if error else ""


class _Formatter(logging.Formatter):
    def __init__(self, style: str, redact: Callable[[str], str]) -> None:
        super().__init__()
        self._json = style == "json"
        self._redact = redact

    def format(self, record: logging.LogRecord) -> str:
        message, trace = map(self._redact, (_in_full if _package(record) in _OURS else _in_outline)(record))
        time = datetime.fromtimestamp(record.created, UTC)
        if self._json:
            line = {
                "time": time.isoformat(timespec="milliseconds"),
                "level": record.levelname,
                "logger": record.name,
                "message": message,
            }
            return json.dumps(line | {"traceback": trace} if trace else line)
        # Escapes and indents keep a logged value from steering the terminal or passing for its own line.
        text = _CONTROL.sub(lambda found: repr(found[0])[1:-1], f"{message}\n{trace}".rstrip())
        head = f"{time.astimezone():%Y-%m-%d %H:%M:%S} {record.levelname:<7} {record.name}: "
        return head + text.replace("\n", "\n    ")
