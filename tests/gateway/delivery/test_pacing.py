"""Rate limits are kept, and shared fairly."""

from adapters.contract import RetryAfter
from tests.fakes.memory import PART
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import Writer, answered, elapse, limit_like_telegram, most_within, screen
from tests.rig import OWNER, USER, script

THREE_PARTS = ["a" * PART, "b" * PART, "c"]


async def test_a_flood_wait_on_the_second_part_is_waited_out_and_each_part_comes_once(rig):
    rig.model.script = script(long="".join(THREE_PARTS))
    await rig.start()
    rig.chat.failures["send"] += [None, RetryAfter(7)]
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "long")
    await answered(rig)
    await rig.chat.say(USER, rig.chat.dm(USER), "hi")
    await rig.chat.shown(rig.chat.dm(USER), "echo: hi")
    await elapse(rig, 6.9)
    assert screen(rig.chat, dm) == THREE_PARTS[:1]
    await elapse(rig, 0.2)
    assert screen(rig.chat, dm) == THREE_PARTS


async def test_a_flood_wait_on_a_preview_holds_for_the_answer_too(rig):
    await rig.start()
    rig.model.script = writer = Writer(rig)
    rig.chat.failures["send"].append(RetryAfter(7))
    await rig.chat.say(OWNER, group := rig.chat.group(), "go", mention=True)
    await writer.write("Words")
    await elapse(rig, 0.1)
    writer.end()
    await answered(rig)
    await elapse(rig, 6)
    assert screen(rig.chat, group) == []
    await elapse(rig, 1)
    assert screen(rig.chat, group) == ["Words"]


async def test_three_streams_in_a_group_leave_room_for_their_answers_and_a_card(rig):
    limit_like_telegram(rig.chat)
    await rig.start()
    writers = {name: Writer(rig) for name in ("main", "one", "two")}
    rig.model.script = lambda request: writers[request.last.split()[-1]](request)
    group = rig.chat.group()
    for text in ("main", "/side one", "/side two"):
        await rig.chat.say(OWNER, group, text, mention=True)
        await elapse(rig, 4)
    for second in range(60):
        for writer in writers.values():
            await writer.write(f"{second} ")
        await elapse(rig, 1)
    previews = [rig.chat.messages(place)[-1] for place in (group, *rig.chat.threads)]
    assert all(len(each.earlier_texts) >= 2 for each in previews)

    for writer in writers.values():
        await writer.write("end")
    writers["one"].end()
    writers["two"].end()
    writers["main"].end(calls=[call("ask_user_question", questions=[{"id": "q", "question": "Which?"}])])
    await rig.gateway.assembly.base.store.until(
        "*", lambda tx: (tx.questions.count_open() and len(tx.conversations.at_work()) == 1) or None
    )
    await elapse(rig, 6.5)
    assert [each.text for each in previews] == [" ".join(map(str, range(60))) + " end"] * 3
    assert "Which?" in screen(rig.chat, group)[-1]
    moments = [moment for moment, _, _ in rig.chat.writes]
    assert most_within(moments, 60) <= 20
    assert most_within(moments, 3) <= 3


async def test_many_chats_share_the_overall_rate_and_long_answers_starve_nobody(rig):
    people = 70
    limit_like_telegram(rig.chat)
    rig.model.script = lambda _: Say("".join(THREE_PARTS))
    await rig.start(users=[rig.chat.account(person) for person in range(people)])
    await rig.chat.host.accept([rig.chat.message(each, rig.chat.dm(each), "go") for each in range(people)])
    await answered(rig)
    await elapse(rig, 3.2)
    assert all(screen(rig.chat, rig.chat.dm(each)) for each in range(people))
    await elapse(rig, 3.2)
    assert all(screen(rig.chat, rig.chat.dm(each)) == THREE_PARTS for each in range(people))
    assert most_within([moment for moment, _, _ in rig.chat.writes], 1) == 30
