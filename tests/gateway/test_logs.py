import io
import json
import logging
import re

import pytest

from core.support.secrets import Redactor
from gateway.cli import logs

TOKEN = "123456:the-secret-half"
LEVELS = ["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]


@pytest.fixture
def configure(monkeypatch):
    loggers = [logging.getLogger(name) for name in (None, "core", "adapters", "gateway")]
    levels = [logger.level for logger in loggers]
    monkeypatch.setattr(logging, "raiseExceptions", True)

    def configure(level="DEBUG", style="text"):
        monkeypatch.setattr(logging.root, "handlers", [])
        logs.configure(logging.StreamHandler(out := io.StringIO()), level, style, Redactor([TOKEN]))
        return out

    yield configure
    logging.captureWarnings(False)
    for logger, level in zip(loggers, levels, strict=True):
        logger.setLevel(level)


@pytest.mark.parametrize("style", ["text", "json"])
@pytest.mark.parametrize("level", LEVELS)
def test_no_secret_is_logged_at_any_level(configure, level, style):
    out = configure(level, style)
    error = RuntimeError("outer")
    error.__cause__ = OSError(f"http://bots.test/bot{TOKEN}/getMe")
    for name in ("core.x", "gateway.x", "aiogram.x", "discord.http", "httpx", "aiosqlite"):
        for each in LEVELS:
            logging.getLogger(name).log(getattr(logging, each), f"{TOKEN} %r", TOKEN, exc_info=error)
    assert "[redacted]" in out.getvalue()
    assert "secret-half" not in out.getvalue()


def test_the_level_is_kept_to(configure):
    out = configure("WARNING")
    logging.getLogger("core.x").info("quiet")
    logging.getLogger("core.x").warning("loud")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d WARNING core\.x: loud\n", out.getvalue())


def test_json_is_one_object_a_line(configure):
    out = configure(style="json")
    logging.getLogger("gateway.x").info("two\nlines %s", "名")
    logging.getLogger("gateway.x").error("broke", exc_info=ValueError("why"))
    first, second = map(json.loads, out.getvalue().splitlines())
    assert first.pop("time").endswith("+00:00")
    assert first == {"level": "INFO", "logger": "gateway.x", "message": "two\nlines 名"}
    assert second["traceback"] == "ValueError: why\n"


@pytest.mark.parametrize("argument", ["private words", {"text": "private words"}])
def test_a_library_cannot_log_what_people_wrote(configure, argument):
    out = configure()
    logging.getLogger("aiosqlite").error("executing %s", argument)
    logging.getLogger("discord.gateway").debug("event %s", argument)
    logging.getLogger("aiogram").error("update failed: %s", argument, exc_info=ValueError("private words"))
    assert "update failed" in out.getvalue()
    assert "ValueError" in out.getvalue()
    assert "private words" not in out.getvalue()


def test_a_value_cannot_forge_a_line_or_steer_the_terminal(configure):
    out = configure()
    logging.getLogger("core.x").info("%s", "a\x1b[2J\r\n2030-01-01 ERROR forged")
    assert out.getvalue().endswith("core.x: a\\x1b[2J\\r\n    2030-01-01 ERROR forged\n")


def test_a_failed_write_prints_no_arguments(configure, capsys):
    configure().close()
    logging.getLogger("core.x").error("%s", TOKEN)
    assert capsys.readouterr().err == ""
