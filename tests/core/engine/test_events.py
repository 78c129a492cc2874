"""Events record when and by whom, and the model learns the date from them."""

import json

from core.store.events import Replied, Returned
from tests.core.engine.driving import calling, use
from tests.gateway.features.test_files_in import photo
from tests.rig import OWNER, USER


def entries(rig):
    return rig.read(lambda tx: tx.log.after(tx.conversations[1], 0, 100))


async def test_each_message_ends_with_its_day_and_time_in_the_configured_zone(rig):
    await rig.start(timezone="Asia/Kolkata")
    await rig.ask("one")
    await rig.pass_time(11 * 3600)
    await rig.ask("two")
    assert [
        each["content"] for each in rig.model.requests[-1].body["messages"] if each["role"] == "user"
    ] == [
        "one\n[Sent Friday 2027-01-15 13:30 +05:30]",
        "two\n[Sent Saturday 2027-01-16 00:30 +05:30]",
    ]


async def test_events_name_their_account_replies_their_model_and_results_their_failure(rig):
    await rig.start()
    await use(rig, calling("job_list"), person=USER, place=rig.chat.group())
    await use(rig, calling("read", file_path="missing"), person=OWNER, place=rig.chat.group())
    log = await entries(rig)
    assert [each.account for each in log] == ["chat:102"] * 4 + ["chat:101"] * 4
    assert {each.at for each in log} == {rig.clock.now()}
    assert {each.event.reply.model for each in log if isinstance(each.event, Replied)} == {"fake-model"}
    assert [each.event.failed for each in log if isinstance(each.event, Returned)] == [False, True]


async def test_an_image_lies_outside_its_row_and_comes_back_after_a_restart(rig):
    await rig.start(model_vision=True)
    await rig.ask("look", files=[("a.png", photo())])
    await rig.start()
    await rig.ask("again")
    first, second = (each.body["messages"][1] for each in rig.model.requests)
    assert first == second and "data:image/" in json.dumps(second)
    (image,) = (await entries(rig))[0].event.images
    rows = await rig.read(lambda tx: tx._db.execute("SELECT body FROM events").fetchall())
    assert image.base64 not in str(rows)
