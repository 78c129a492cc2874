from tests.fakes.slack.people import FakeSlack
from tests.fakes.slack.world import BOT, user_id

__all__ = ["BOT", "FakeSlack", "user_id"]
