"""What only Telegram has, through the whole gateway."""

import asyncio
import socket
from dataclasses import replace

from tests.stories.stage import dm, group


async def test_general_and_a_persons_topic_are_conversations_of_their_own(start, model, telegram):
    general = group(telegram)
    await start(telegram)
    topic = replace(general, place=telegram.topic(general.place))
    await general.mention("In General")
    answer = await general.shows("In General")
    await general.say("A reply", reply_to=answer)  # Telegram gives this a thread id that is no topic's
    await general.shows("A reply")
    assert not any("message_thread_id" in call.params for call in telegram.calls)
    await topic.mention("In a topic")
    await topic.shows("In a topic")
    assert "In General" not in model.requests[-1].text and "write" in model.requests[-1].tools


async def test_a_cut_paste_behind_single_turn_is_one_question(start, model, telegram):
    private, paste = dm(telegram), "a" * 4096 + "z" * 500
    model.script = lambda request: f"Answer {len(model.requests)}"
    await start(telegram)
    await private.command("single-turn", paste)
    await private.shows("Answer 1")
    await private.say("hello")
    await private.shows("Answer 2")
    research, main = model.requests
    assert research.last.endswith(paste)
    assert main.text == "hello"


async def test_a_drafts_stop_button_stops_the_turn(start, model, telegram):
    private, echo = dm(telegram), model.script

    async def endless(request):
        yield "Once upon a time"
        await asyncio.Event().wait()

    model.script = endless
    await start(telegram)
    await private.say("Tell a story")
    await telegram.until(lambda: any("Once upon a time" in draft.text for draft in telegram.drafts))
    await telegram.stop_draft(private.place)
    await private.shows("Stopped.")
    await model.until(lambda: model.requests[0].cancelled)
    model.script = echo
    await private.say("Something shorter")
    await private.shows("echo: Something shorter")


async def test_a_webhook_takes_the_place_of_polling_and_gives_it_back(start, model, telegram):
    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = f"127.0.0.1:{free.getsockname()[1]}"
    private = dm(telegram)
    gateway = await start(
        telegram, telegram_webhook_url=f"http://{listen}/hook", telegram_webhook_listen=listen
    )
    await private.say("by webhook")
    await private.shows("echo: by webhook")
    assert await gateway.terminate() == 0
    assert not telegram.called("getUpdates")

    await private.say("while down")
    del gateway.env["SIDEGATE_TELEGRAM_WEBHOOK_URL"]
    await gateway.start()
    await private.shows("echo: while down")
    assert private.texts == ["echo: by webhook", "echo: while down"]
