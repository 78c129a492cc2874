"""Strangers, the claim code, invitations and platform roles."""

import pytest

from tests.gateway.inbox.asking import press
from tests.gateway.people.accounts import code_in, with_roles
from tests.rig import OTHER, OWNER, STRANGER, USER

DAY = 24 * 3600


async def answers(rig, text, person, place, **options):
    """What comes of it in that place, and not in an owner's private chat."""
    return [each.text for each in await rig.ask(text, person, place, **options) if each.place == place]


async def unowned(rig, **settings):
    await rig.start(**{"owners": [], "users": []} | settings)
    await rig.settle()
    return rig.claims[-1]


async def test_a_stranger_is_told_their_id_once_in_a_while_and_only_in_private(rig):
    await rig.start()
    assert await answers(rig, "hello", STRANGER, rig.chat.group()) == []
    assert "Your id is `chat:104`" in (await rig.reply("hello", STRANGER)).text
    assert await rig.ask("hello?", STRANGER) == []
    await rig.pass_time(3600)
    assert "Your id is" in (await rig.reply("hello", STRANGER)).text
    assert rig.model.requests == []


async def test_a_strangers_native_command_never_hangs_unanswered(rig):
    await rig.start()
    for _ in range(2):
        await rig.guild.command(STRANGER, rig.guild.group(), "status")
    await rig.settle()
    assert [each.only_for for each in rig.guild.messages(rig.guild.group())] == [STRANGER, STRANGER]


async def test_a_crowd_of_strangers_gets_few_replies_and_keeps_no_guest_out(rig):
    await rig.start()
    code = code_in(await rig.reply("/invite"))
    await rig.chat.host.accept([rig.chat.message(n, rig.chat.dm(n), "hello") for n in range(200, 260)])
    assert "You are in" in (await answers(rig, f"/start {code}", STRANGER, rig.chat.dm(STRANGER)))[0]
    assert sum("This bot is private" in each.text for each in rig.chat.seen) == 20


async def test_an_id_counts_only_on_its_own_platform(rig):
    await rig.start(owners=["chat:101"])
    assert "This bot is private" in (await rig.reply("hello", OWNER, rig.guild.dm(OWNER))).text


@pytest.mark.parametrize("form", ["/start {}", "{}", " `{}`\n"])
async def test_the_claim_code_makes_one_owner_for_good(rig, form):
    code = await unowned(rig)
    assert "This bot is private" in (await rig.reply("hello")).text
    assert "now this bot's owner" in (await rig.reply(form.format(code.lower()))).text
    assert "wrong, used" in (await rig.reply(f"/start {code}", STRANGER)).text
    rig.claims.clear()
    await rig.start()
    assert (await rig.reply("/users")).text.startswith("- owner (chat:101): owner\n\n")
    assert (rig.claims, rig.model.requests) == ([], [])


async def test_a_listed_user_can_claim(rig):
    code = await unowned(rig, users=["chat:102"])
    assert "Hello" in (await rig.reply("/start WRONG", USER)).text
    assert "now this bot's owner" in (await rig.reply(f"/start {code}", USER)).text
    assert "lets one person in" in (await rig.reply("/invite", USER)).text


async def test_a_claim_code_works_only_in_private_and_until_the_next_start(rig):
    code = await unowned(rig)
    assert await rig.ask(f"/start {code}", place=rig.chat.group()) == []
    await rig.start(owners=["chat:103"])
    assert "wrong" in (await rig.reply(f"/start {code}")).text


async def test_a_strangers_guesses_are_limited(rig):
    code = await unowned(rig)
    for _ in range(5):
        assert "wrong" in (await rig.reply("/start AAAAAAAAAAAA")).text
    assert "Too many tries" in (await rig.reply(f"/start {code}")).text
    assert await rig.ask(f"/start {code}") == []
    await rig.pass_time(600)
    assert "owner" in (await rig.reply(f"/start {code}")).text


async def test_an_invitation_lets_one_person_in_as_a_user(rig):
    await rig.start()
    code = code_in(invitation := await rig.reply("/invite"))
    assert f"https://chat.example/start?code={code}" in invitation.text
    await rig.ask(f"/start {code}", OTHER)  # allowed already, so it is not used up
    assert "You are in" in (await answers(rig, f"/start {code}", STRANGER, rig.chat.dm(STRANGER)))[0]
    assert "stranger (chat:104) has used your invitation" in rig.chat.messages(rig.chat.dm(OWNER))[-1].text
    assert "wrong, used" in (await rig.reply(f"/start {code}", 200)).text
    await rig.start()
    assert (await rig.reply("hello", STRANGER)).text == "echo: hello"
    assert "Only an owner" in (await rig.reply("/invite", STRANGER)).text


async def test_an_invitation_ends_after_a_week_or_with_its_owners_rights(rig):
    await rig.start()
    old = code_in(await rig.reply("/invite"))
    await rig.pass_time(7 * DAY)
    assert "too old" in (await rig.reply(f"/start {old}", STRANGER)).text
    orphaned = code_in(await rig.reply("/invite"))
    await rig.start(owners=["chat:103"])
    assert "wrong" in (await rig.reply(f"/start {orphaned}", STRANGER)).text


async def test_a_role_lets_its_members_in_until_they_are_seen_without_it(rig):
    await rig.start(users=["guild:role:7"])
    channel, private = rig.guild.group(), rig.guild.dm(STRANGER)
    assert await answers(rig, "hello", STRANGER, channel, **with_roles(STRANGER, "8")) == []
    assert "hello" in (await rig.reply("hello", STRANGER, channel, **with_roles(STRANGER, "8", "7"))).text
    assert (await rig.reply("hello", STRANGER, private)).text == "echo: hello"
    assert await answers(rig, "hello", STRANGER, channel) == []
    assert "This bot is private" in (await rig.reply("hello", STRANGER, private)).text


async def test_a_role_is_lost_in_any_channel_of_its_own_server_and_in_no_other(rig):
    await rig.start(users=["guild:role:7"])
    private = "hello", STRANGER, rig.guild.dm(STRANGER)
    assert await rig.ask("hello", STRANGER, rig.guild.group(1), **with_roles(STRANGER, "7", server="a"))
    assert await answers(rig, "hello", STRANGER, rig.guild.group(2), **with_roles(STRANGER, server="b")) == []
    assert (await rig.reply(*private)).text == "echo: hello"
    assert await answers(rig, "hello", STRANGER, rig.guild.group(3), **with_roles(STRANGER, server="a")) == []
    assert "This bot is private" in (await rig.reply(*private)).text


async def test_a_role_in_one_server_does_not_replace_a_role_in_another(rig):
    await rig.start(owners=["guild:role:7"], users=["guild:role:8"])
    await rig.ask("hello", STRANGER, rig.guild.group(1), **with_roles(STRANGER, "7", server="a"))
    there = await rig.reply("/invite", STRANGER, rig.guild.group(2), **with_roles(STRANGER, "8", server="b"))
    assert there.text == "Only an owner can do this. Ask one to do it for you."
    assert "lets one person in" in (await rig.reply("/invite", STRANGER, rig.guild.dm(STRANGER))).text


async def test_a_role_can_make_owners(rig):
    await rig.start(owners=["guild:role:7"])
    await rig.ask("hello", STRANGER, rig.guild.group(), **with_roles(STRANGER, "7"))
    assert "lets one person in" in (await rig.reply("/invite", STRANGER, rig.guild.dm(STRANGER))).text
    assert rig.claims == []


async def test_a_strangers_mention_asks_the_owner_once_and_one_press_lets_them_in(rig):
    await rig.start()
    group = rig.chat.group()
    assert await rig.ask("/status", STRANGER, group, mention=False) == []
    (request,) = await rig.ask("my own words", STRANGER, group)
    assert request.place == rig.chat.dm(OWNER)
    assert request.text.startswith("stranger (chat:104) wrote to me") and "own words" not in request.text
    await rig.start()
    assert await rig.ask("hello?", STRANGER, group) == []
    await press(rig, OWNER, request, "Let them in")
    assert "Send your message again" in rig.chat.messages(group)[-1].text
    assert "echo:" in (await rig.reply("hello", STRANGER, group)).text
    await rig.ask("/users revoke stranger")
    assert "settled already" in await press(rig, OWNER, request, "Let them in")
    assert await rig.ask("hello", STRANGER, group) == []


async def test_a_crowd_of_strangers_makes_five_requests_an_hour(rig):
    await rig.start()
    for first in (200, 300):
        for person in range(first, first + 8):
            await rig.ask("hello", person, rig.chat.group())
        await rig.pass_time(3600)
    assert len(rig.chat.seen) == 10


async def test_an_owner_adds_an_id_and_makes_another_owner(rig):
    await rig.start()
    assert "chat:104 is now a user" in (await rig.reply("/users ADD Chat： 104")).text
    assert "allowed already" in (await rig.reply("/users add chat:104")).text
    assert "Only an owner" in (await rig.reply("/invite", STRANGER)).text
    await rig.ask("/users owner stranger")
    assert "now this bot's owner" in rig.chat.messages(rig.chat.dm(STRANGER))[-1].text
    assert "lets one person in" in (await rig.reply("/invite", STRANGER)).text


@pytest.mark.parametrize("typed", ["104", "@bob", "slack:104", "guild:role:7", "chat:" + "1" * 300])
async def test_what_is_no_id_is_not_added(rig, typed):
    await rig.start()
    assert "is no account's id" in (await rig.reply(f"/users add {typed}")).text
    assert len(await rig.read(lambda tx: tx.accounts.everyone())) == 1
