"""Points nanobot, which has no setting for it, at the fake Telegram."""

import os

from telegram.ext import ApplicationBuilder

_init = ApplicationBuilder.__init__


def _pointed(builder):
    _init(builder)
    url = os.environ["FAKE_TELEGRAM_URL"]
    builder.base_url(f"{url}/bot").base_file_url(f"{url}/file/bot")


ApplicationBuilder.__init__ = _pointed
