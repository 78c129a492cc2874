"""`/tasks`: one view of a person's work."""

from tests.gateway.inbox.asking import asked, press
from tests.gateway.people.accounts import code_in
from tests.rig import OWNER, Gate, script


async def test_what_waits_comes_first_then_what_works_then_what_is_done_on_every_platform(rig):
    await rig.start(question_ping_after=9999)
    await rig.ask(f"/link {code_in(await rig.reply('/link'))}", place=rig.guild.dm(OWNER))
    await rig.ask("tidy *all*", place=rig.chat.group(1))
    await rig.pass_time(7200)
    await asked(rig, place=rig.guild.group(), timeout=-1)
    await rig.pass_time(120)
    rig.model.script = script(ship=(gate := Gate()))
    await rig.chat.say(OWNER, rig.chat.group(2), "/goal ship it")
    await gate.reached.wait()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "/tasks")
    waiting, working, done = (await rig.chat.shown(dm, "Waiting for you")).text.split("\n\n")
    assert "[migrate](" in waiting and waiting.endswith("Guild · 2 min\n↳ Which database?")
    assert working.startswith("**Under way**") and working.endswith("step 1 · goal (active): ship it")
    assert r"[tidy \*all\*](" in done and done.endswith("2 h")


async def test_a_question_is_answered_from_the_overview(rig):
    await rig.start()
    await asked(rig, place=rig.chat.group(), timeout=-1)
    await press(rig, OWNER, listing := await rig.reply("/tasks"), "migrate")
    await press(rig, OWNER, rig.chat.messages(listing.place)[-1], "SQLite")
    assert "SQLite" in rig.chat.messages(rig.chat.group())[-1].text
    assert (await rig.reply("/tasks")).text.startswith("**Recent chats**")


async def test_a_side_question_knows_the_conversation_is_answered_here_and_enters_no_main_one(rig):
    await rig.start()
    group, dm = rig.chat.group(), rig.chat.dm(OWNER)
    await rig.ask("build the shop", place=group)
    await press(rig, OWNER, await rig.reply("/tasks"), "build")
    await press(rig, OWNER, rig.chat.messages(dm)[-1], "Ask about it")
    prompt = rig.chat.messages(dm)[-1]
    await rig.start()
    answer = await rig.reply("tangerine?", reply_to=prompt)
    assert answer.place == dm and "build the shop" in str(rig.model.requests[-1].messages)
    await rig.ask("and tangerines?", reply_to=answer)
    await rig.ask("/tasks 1 more tangerine?")
    assert str(rig.model.requests[-1].messages).count("and tangerines?") == 2  # It was asked and echoed.
    assert len(rig.chat.messages(group)) == 1
    for place in (group, dm):
        await rig.ask("go on", place=place)
        assert "tangerine" not in str(rig.model.requests[-1].messages)


async def test_more_than_a_message_holds_goes_on_behind_a_button(rig):
    await rig.start()
    for number in range(1, 24):
        await asked(rig, place=rig.chat.group(number), timeout=-1)
    pages = await rig.ask("/tasks")
    while any("more" in label for label in pages[-1].buttons):
        await press(rig, OWNER, pages[-1], "more")
        pages.append(rig.chat.messages(pages[0].place)[-1])
    assert len(pages) > 1
    assert [label for page in pages for label in page.buttons if "more" not in label] == [
        f"{number} migrate" for number in range(1, 24)
    ]


async def test_ten_that_have_just_ended_are_all_listed(rig):
    await rig.start()
    for number in range(1, 11):
        await rig.ask(f"build {number}", place=rig.chat.group(number))
    assert len((await rig.reply("/tasks")).buttons) == 10
