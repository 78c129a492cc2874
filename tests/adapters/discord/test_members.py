from dataclasses import replace

from tests.fakes.discord.world import BOT, GUILD, bits

VIEW = bits(["view_channel"])


async def test_a_channel_is_read_by_those_whom_its_permissions_let_in(fake, host):
    fake.role_names[77], fake.roles[102], fake.roles[104] = "Staff", [77], [77]
    fake.channel(staff := fake.group()).overwrites = [
        {"id": GUILD, "type": 0, "allow": "0", "deny": VIEW},
        {"id": "77", "type": 0, "allow": VIEW, "deny": "0"},
        {"id": "104", "type": 1, "allow": "0", "deny": VIEW},
    ]
    async with host.running(fake.adapter()) as adapter:
        readers = [each for each in ("101", "102", "103", "104") if await adapter.is_member(staff, each)]
        assert readers == ["101", "102"]  # The first owns the server.
        fake.roles[102] = []
        assert not await adapter.is_member(staff, "102")


async def test_a_private_thread_is_read_by_its_members_and_by_moderators(fake, adapter):
    thread = await fake.make_thread(BOT, fake.group(), private=True)
    fake.channel(thread).members.add(102)
    for place in (thread, replace(thread, secluded=False)):
        assert [await adapter.is_member(place, each) for each in ("101", "102", "103")] == [True, True, False]


async def test_roles_are_those_of_this_moment(fake, adapter):
    for roles in ([77, 78], [78]):
        fake.roles[102] = roles
        assert await adapter.roles(GUILD, "102") == tuple(map(str, roles))
    fake.leave(102, fake.group())
    assert await adapter.roles(GUILD, "102") == ()
