"""Telegram, on aiogram."""

from adapters.telegram.lazy_models import import_aiogram

import_aiogram()  # here, so that it precedes every plain import of aiogram in this package
