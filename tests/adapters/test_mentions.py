"""Each platform tells whether a message mentions someone other than the bot."""

import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.host import RecordingHost
from tests.fakes.slack import FakeSlack
from tests.fakes.slack.people import user_id
from tests.fakes.telegram import FakeTelegram


@pytest.mark.parametrize(
    ("platform", "other"), [(FakeTelegram, "@someone_else"), (FakeDiscord, "<@102>"), (FakeSlack, "<@U102>")]
)
async def test_only_a_mention_of_someone_else_counts(platform, other):
    host = RecordingHost()
    async with platform() as fake, host.running(fake.adapter()):
        place = fake.dm(101)
        await fake.say(101, place, "write to ann@example.org", mention=True)
        assert not (await host.next()).mentions_others
        if platform is FakeSlack:  # Its `say` escapes what is typed.
            await fake.post(place.chat, {"user": user_id(101), "text": f"{other} lunch?"})
        else:
            await fake.say(101, place, f"{other} lunch?")
        assert (await host.next()).mentions_others
