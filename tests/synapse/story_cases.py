"""The installed gateway on real Synapse, with matrix-js-sdk as the people, in encrypted rooms."""

import asyncio
import base64
import io
import re
import shutil

from PIL import Image

from tests.core.engine.driving import bash, calling
from tests.synapse.people import Chat

QUESTION = {"id": "colour", "question": "Which colour?", "options": ["Red", "Blue"]}
PLANS = {
    "paint it": calling("ask_user_question", questions=[QUESTION]),
    "leave a mark": bash("echo marked > mark.txt", outside_sandbox=True),
    "send the mark": calling("send_file", file_path="mark.txt", caption="Here it is"),
    "format": "**bold** <b>text</b> @room\n\n```py\nx = 1\n```",
    "at length": "".join(f"第{number}句话。" for number in range(2500)),
}


def agent(request):
    return PLANS.get(request.last) or f"echo: {request.last}"


def choice(card, label):
    return re.search(rf"!(\d+) [^!\n]*{label}", card.text)[1]


async def test_the_four_features_and_an_approval(stage):
    model = stage.model
    model.script = agent
    await stage.start()
    chat = await stage.room()
    await chat.say("my word is walnut")
    await chat.shows("echo: my word is walnut")

    side = chat.in_thread(await chat.say("!side and on the side?"))
    await side.shows("echo: and on the side?")
    assert "walnut" in model.requests[-1].text
    await side.say("worth keeping")
    kept = await side.shows("echo: worth keeping")
    await side.say(f"!{choice(kept, 'Send to main')}", reply_to=kept)
    await chat.shows("worth keeping")

    await chat.say("!single-turn one look")
    await chat.shows("echo: one look")
    assert "walnut" not in model.requests[-1].text
    await chat.say("!multi-turn another look")
    await chat.shows("another look")
    assert "one look" in model.requests[-1].text

    await chat.say("!pure-chat")
    await chat.shows("!pure-chat off")
    await chat.say("no tools now")
    await chat.shows("no tools now")
    main = model.requests[-1]
    assert main.tools == [] and "echo: worth keeping" in main.text
    assert "on the side" not in main.text and "look" not in main.text
    await chat.say("!pure-chat off")

    await chat.say("paint it")
    card = await chat.shows("Which colour?")
    await stage.gateway.kill()
    await chat.react(card, f"{choice(card, 'Blue')}\ufe0f\u20e3")
    await stage.start()
    assert "Blue" in (await chat.shows('"colour"')).text
    await chat.person.until(lambda: "Reply to this message" not in card.text)

    await chat.say("leave a mark")
    approval = await chat.shows("Allow once")
    assert not list(stage.gateway.data.rglob("mark.txt"))
    await chat.say(f"!{choice(approval, 'Allow once')}", reply_to=approval)
    await chat.person.until(
        lambda: chat.messages[-1].text.startswith("echo:") and chat.messages[-1] != approval
    )
    await chat.say("send the mark")
    file = (await chat.shows("Here it is")).content
    assert (file["filename"], "url" in file) == ("mark.txt", False)
    assert base64.b64decode(await chat.person.call("download", file["file"])) == b"marked\n"

    task = chat.in_thread(await chat.say("!task tidy up"))
    await task.shows("echo: tidy up")


async def test_formatting_pictures_voice_and_a_late_key(stage):
    model = stage.model
    model.script = agent
    stage.gateway.env |= {"SIDEGATE_SPEECH_URL": model.url, "SIDEGATE_SPEECH_MODEL": "ears"}
    stage.gateway.env |= {"SIDEGATE_SPEECH_KEY": model.key, "SIDEGATE_MODEL_VISION": "true"}
    await stage.start()
    await stage.gateway.kill()
    chat = await stage.room()
    await chat.say("format")
    await stage.start()
    shown = (await chat.shows("bold")).content
    assert shown["formatted_body"].startswith("<strong>bold</strong> &lt;b&gt;text&lt;/b&gt; @room<pre>")
    assert shown["m.mentions"] == {}

    await chat.say("at length")
    await chat.shows("第2499句话")
    assert "".join(each.text for each in chat.messages if "句话" in each.text) == PLANS["at length"]

    async def attach(text, data, **fields):
        file = await chat.person.call("upload", base64.b64encode(data).decode())
        await chat.say(text, file=file, **fields)

    Image.new("RGB", (8, 8), "red").save(picture := io.BytesIO(), "PNG")
    await attach("what is this?", picture.getvalue(), msgtype="m.image", filename="red.png")
    await chat.shows("what is this?")
    assert b"data:image/" in model.requests[-1].raw
    await attach("voice.ogg", b"OggS sound", msgtype="m.audio", **{"org.matrix.msc3245.voice": {}})
    await chat.shows("a transcript")
    assert len(model.transcriptions) == 1

    await chat.person.call("sendWithoutKey", chat.room, {"msgtype": "m.text", "body": "locked away"})
    await chat.shows("couldn't decrypt")
    await stage.gateway.kill()
    await chat.person.call("releaseKeys")
    await stage.start()
    await chat.shows("echo: locked away")


async def test_a_room_that_gains_a_member_gets_nothing_private(stage):
    let_go = asyncio.Event()

    async def slow(request):
        await let_go.wait()
        return f"echo: {request.last}"

    stage.model.script = slow
    await stage.start()
    chat, bob = await stage.room(), await stage.person("bob")
    uninvited = await stage.room(host=bob)
    await chat.say("my secret")
    await stage.model.until(lambda: stage.model.requests)
    await stage.gateway.kill()
    await chat.person.call("invite", chat.room, bob.id)
    let_go.set()
    await stage.start()

    room = await chat.person.call("invitation")
    await chat.person.call("join", room)
    await Chat(chat.person, stage.bot, room).shows("echo: my secret")
    await bob.call("join", chat.room)
    await chat.mention("in company")
    await Chat(bob, stage.bot, chat.room).shows("in company")
    assert "secret" not in stage.model.requests[-1].text
    await chat.shows("in company")
    assert not any("secret" in each.text for each in chat.messages)
    history = await stage.synapse.history(chat.room, bob.token)
    sent = [each for each in history if (each["sender"], each["type"]) == (stage.bot, "m.room.encrypted")]
    assert [each["event_id"] for each in sent] == [each.id for each in chat.messages]
    assert await bob.call("membership", uninvited.room, stage.bot) == "invite"


async def test_a_named_room_keeps_what_was_set_before_the_team_came_and_gets_nothing_private(stage):
    model = stage.model
    model.script = agent
    await stage.start()
    private, bob = await stage.room(), await stage.person("bob")
    await private.person.call("rename", private.room, "My assistant")
    await private.say("my secret")
    await private.shows("echo: my secret")

    team = Chat(stage.owner, stage.bot, await stage.owner.call("create", [stage.bot], False, "Team"))
    await team.say("!pure-chat")
    await team.shows("!pure-chat off")
    await team.say("our word is walnut")
    await team.shows("walnut")
    await stage.gateway.kill()
    await stage.start()
    await private.say("still private")
    await private.shows("echo: still private")
    assert model.requests[-1].tools and "secret" in model.requests[-1].text
    assert "walnut" not in model.requests[-1].text

    await stage.owner.call("invite", team.room, bob.id)
    await bob.call("join", team.room)
    await team.mention("in company")
    await Chat(bob, stage.bot, team.room).shows("in company")
    assert model.requests[-1].tools == [] and "walnut" in model.requests[-1].text
    assert "secret" not in model.requests[-1].text and "still private" not in model.requests[-1].text
    assert not any("secret" in each.text for each in team.messages)


async def test_a_gap_is_filled_and_a_backup_carries_the_keys(stage):
    gateway = stage.gateway
    await stage.start()
    group = await stage.room(await stage.person("bob"))
    await group.mention("before")
    await group.shows("before")
    await gateway.terminate()
    assert await gateway.run("backup", saved := gateway.home / "saved.tar.gz") == 0
    shutil.rmtree(gateway.data)
    await gateway.start()
    await gateway.says("keys are not in the data folder")
    await gateway.kill()
    assert await gateway.run("restore", "--force", saved) == 0

    await group.mention("deep in the gap")
    for number in range(55):
        await group.react(group.messages[0], f"chatter {number}")
    await stage.start()
    await group.shows("deep in the gap")
