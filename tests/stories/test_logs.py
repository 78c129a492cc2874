"""What the process writes, on a day when things go wrong."""

import pytest

from tests.fakes.model import Fail, Say, call
from tests.stories.stage import dm

WORDS = ("private question", "private query", "private answer", "private note")


@pytest.mark.parametrize("level", [None, "debug"], ids=["default", "debug"])
async def test_no_secret_and_no_message_is_written(level, start, model, telegram, discord):
    secrets = (telegram.token.partition(":")[2], discord.token, model.key, "interaction-token")

    def script(request):
        if "fail now" in request.last:
            return Fail(401, f"Incorrect API key provided: {model.key}")
        if request.messages[-1]["role"] == "tool":
            return "private answer"
        return Say(calls=[call("web_search", queries=["private query"])])

    model.script = script
    gateway = await start(telegram, discord, log_level=level)
    telegram.lose_response("getUpdates")
    telegram.fail("sendMessage")
    discord.lose_response("send")
    discord.fail("respond", 404, 10062)
    for chat in (dm(telegram), dm(discord)):
        text = f"private question about {telegram.token} and {discord.token}"
        await chat.say(text, files=[("note.txt", b"private note")])
        await chat.shows("private answer")
        await chat.command("queue", "fail now")
        await chat.shows("rejected the key")
    assert await gateway.terminate() == 0

    assert "Can't deliver" in gateway.output and "A turn failed" in gateway.output
    assert [text for text in (*secrets, *WORDS) if text in gateway.output] == []
    elsewhere = [message.text for message in telegram.seen + discord.seen]
    elsewhere += [request.raw.decode() for request in model.requests]
    assert [secret for secret in secrets for text in elsewhere if secret in text] == []
