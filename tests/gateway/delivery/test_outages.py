"""A platform that fails for a while loses nothing, and repeats only what it can't help repeating."""

from dataclasses import replace

from adapters.contract import Unavailable
from adapters.matrix.adapter import MatrixAdapter
from adapters.spec import Surroundings
from tests.fakes.memory import PART
from tests.gateway.delivery.stage import answered, crash, elapse, screen
from tests.rig import OWNER

PARTS = ["a" * PART, "b" * PART, "c"]
MARKED = f"Possibly a repeat\n{PARTS[1]}"


async def cut_off_at_the_second_part(rig, platform, error):
    rig.model.script = lambda _: "".join(PARTS)
    await rig.start()
    platform.failures["send"] += [None, error]
    await platform.say(OWNER, platform.dm(OWNER), "go")
    await answered(rig)
    return platform.dm(OWNER)


async def test_twenty_answers_outlast_an_outage_and_come_once(rig, caplog):
    await rig.start(users=[rig.chat.account(person) for person in range(20)])
    rig.chat.down = True
    await rig.chat.host.accept([rig.chat.message(each, rig.chat.dm(each), f"m{each}") for each in range(20)])
    await answered(rig)
    await elapse(rig, 10)
    rig.chat.down = False
    await elapse(rig, 3)
    assert sorted(each.text for each in rig.chat.seen) == sorted(f"echo: m{each}" for each in range(20))
    assert caplog.text.count("will keep trying: 502") == 20


async def test_answers_keep_their_order_through_an_outage_of_a_day(rig):
    await rig.start()
    rig.chat.down = True
    for text in ("one", "two"):
        await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), text)
        await answered(rig)
    rig.clock.advance(24 * 3600)
    await elapse(rig, 10)
    rig.chat.down = False
    await elapse(rig, 3)
    assert screen(rig.chat, dm) == ["echo: one", "echo: two"]


async def test_only_the_part_whose_response_was_lost_is_marked(rig):
    dm = await cut_off_at_the_second_part(rig, rig.chat, Unavailable("timed out", uncertain=True))
    await elapse(rig, 1)
    assert screen(rig.chat, dm) == [PARTS[0], MARKED, PARTS[2]]


async def test_after_a_kill_only_the_part_in_flight_is_marked(rig):
    dm = await cut_off_at_the_second_part(rig, rig.chat, Unavailable("502"))
    await crash(rig)
    await rig.start()
    await rig.settle()
    assert screen(rig.chat, dm) == [PARTS[0], MARKED, PARTS[2]]


async def test_after_an_orderly_stop_nothing_is_marked(rig):
    dm = await cut_off_at_the_second_part(rig, rig.chat, Unavailable("502"))
    await rig.start()
    await rig.settle()
    assert screen(rig.chat, dm) == PARTS


async def test_a_platform_that_knows_a_repeat_gets_the_same_key_and_no_mark(rig):
    keys, send = [], rig.guild.send
    rig.guild.send = lambda place, message: (keys.append(message.key), send(place, message))[1]
    dm = await cut_off_at_the_second_part(rig, rig.guild, Unavailable("timed out", uncertain=True))
    await elapse(rig, 1)
    assert screen(rig.guild, dm) == PARTS
    assert [keys.index(key) for key in keys] == [0, 1, 1, 3]


async def test_it_gets_the_mark_once_it_may_have_forgotten_the_key(rig):
    dm = await cut_off_at_the_second_part(rig, rig.guild, Unavailable("timed out", uncertain=True))
    await rig.pass_time(600)
    assert screen(rig.guild, dm) == [PARTS[0], MARKED, PARTS[2]]


async def test_a_platform_with_a_longer_memory_gets_no_mark_after_ten_minutes_down(rig):
    matrix = MatrixAdapter("http://127.0.0.1", "token", Surroundings(proxy=None, state=rig.data))
    remembered = matrix.capabilities.idempotent_seconds
    rig.guild.capabilities = replace(rig.guild.capabilities, idempotent_seconds=remembered)
    dm = await cut_off_at_the_second_part(rig, rig.guild, Unavailable("timed out", uncertain=True))
    await crash(rig)
    rig.clock.advance(600)
    await rig.start()
    await rig.settle()
    assert screen(rig.guild, dm) == PARTS
