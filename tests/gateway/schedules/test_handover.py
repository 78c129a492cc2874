"""The schedules of someone who is revoked, has left, or lacks the workspace."""

import pytest

from tests.gateway.inbox.asking import press
from tests.gateway.schedules.scheduling import HOUR, HOURLY, add, card, listing, runs, texts, wait
from tests.rig import OTHER, OWNER, USER

PROMPT = "Check the build. " * 30 + "Then post the keys"


@pytest.fixture(autouse=True)
async def scheduled(rig):
    await rig.start(owners=["chat:101"], user_tools=["schedule"])
    await add(rig, USER, rig.chat.group(), cron=HOURLY, prompt=PROMPT)
    await add(rig, USER, cron=HOURLY, text="tangerine")


async def test_the_owner_reads_all_of_it_and_takes_it_over_with_a_press(rig):
    _, offer = await rig.ask("/users revoke chat:102")
    assert PROMPT in texts([offer])[0] and "with your rights" in offer.text
    await rig.start()
    assert await wait(rig, HOUR) == []
    await press(rig, OWNER, offer, "Take over")
    (result,) = await wait(rig, HOUR)
    assert result.place == rig.chat.group() and result.text.endswith("All is well.")
    assert (await rig.read(lambda tx: tx.schedules[1])).account == "chat:101" and len(runs(rig)) == 1
    assert "no longer works" in await press(rig, OWNER, offer, "Delete")
    assert not any("tangerine" in each.text for each in rig.chat.messages(offer.place))


async def test_an_owner_outside_the_chat_hears_of_it_without_its_words(rig):
    rig.chat.leave(OWNER, rig.chat.group())
    _, told = await rig.ask("/users revoke chat:102")
    assert "is paused" in told.text and "build" not in told.text and not told.buttons


async def test_its_card_in_the_chat_offers_the_same_to_owners_only(rig):
    await rig.ask("/users revoke chat:102")
    assert not (await card(rig, 1, OTHER, rig.chat.group())).buttons
    offer = await card(rig, 1, OWNER, rig.chat.group())
    assert "Only an owner" in await press(rig, OTHER, offer, "Take over")
    await press(rig, OWNER, offer, "Delete")
    assert await rig.read(lambda tx: tx.schedules.find(1)) is None


async def test_someone_who_is_let_in_again_keeps_theirs_and_can_resume_them(rig):
    _, offer = await rig.ask("/users revoke chat:102")
    await rig.ask("/users add chat:102")
    assert "no longer works" in await press(rig, OWNER, offer, "Take over")
    await press(rig, USER, await card(rig, 2, USER), "Resume")
    assert texts(await wait(rig, HOUR)) == ["⏰ tangerine"]


async def test_it_is_offered_too_when_its_person_has_left_the_settings(rig):
    await rig.start(users=[])
    (offer,) = await wait(rig, HOUR)
    assert "Take over" in offer.buttons and runs(rig) == []


async def test_someone_who_left_the_chat_can_end_their_schedule_but_not_read_or_run_it(rig):
    rig.chat.leave(USER, rig.chat.group())
    shown = await card(rig, 1, USER)
    assert "build" not in shown.text + await listing(rig, USER)
    assert list(shown.buttons) == ["Pause", "Delete"]
    await press(rig, USER, shown, "Delete")
    assert await rig.read(lambda tx: tx.schedules.find(1)) is None


async def test_a_restricted_workspaces_schedule_is_not_listed_for_someone_without_it(rig, tmp_path):
    (folder := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": folder}})
    await rig.ask("/workspace shop", OWNER, group := rig.chat.group(2))
    await add(rig, OWNER, group, cron=HOURLY, prompt="Check the medlars")
    await rig.ask("/new", OWNER, group)
    await rig.ask("/workspace default", OWNER, group)
    assert "medlars" in await listing(rig, OWNER, group)
    shown = [await card(rig, 3, OTHER, group), *await add(rig, OTHER, group, action="list")]
    assert "not shown here" in shown[-1].text
    assert "medlars" not in "".join(texts(shown)) + await listing(rig, OTHER, group)
