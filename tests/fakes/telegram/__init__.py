from tests.fakes.telegram.chats import BOT, TOKEN
from tests.fakes.telegram.people import FakeTelegram

__all__ = ["BOT", "TOKEN", "FakeTelegram"]
