import pytest

from adapters.contract import Forbidden


@pytest.mark.parametrize(
    ("status", "left", "reads"),
    [
        ("creator", False, True),
        ("restricted", False, True),
        ("restricted", True, False),
        ("kicked", True, False),
        ("unknown", True, False),
    ],
)
async def test_who_can_read_a_group(telegram, adapter, status, left, reads):
    telegram.chat(group := telegram.group()).statuses[102] = status
    if left:
        telegram.leave(102, group)
    assert await adapter.is_member(group, "102") is reads


async def test_a_group_is_followed_to_its_supergroup_and_says_nothing_to_a_kicked_bot(telegram, adapter):
    telegram.upgrade(group := telegram.plain_group(), notify=False)
    assert await adapter.is_member(group, "102")
    telegram.chat(group).kicked = True
    with pytest.raises(Forbidden):
        await adapter.is_member(group, "102")


async def test_posting_as_a_group_makes_a_member_of_that_group_alone(telegram, adapter):
    one, other = telegram.group(1), telegram.group(2)
    assert [await adapter.is_member(each, one.chat) for each in (one, other)] == [True, False]
