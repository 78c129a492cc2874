"""What `/audit` and `/export` say of approvals and changes, and to whom."""

import csv
import io
from dataclasses import replace
from typing import get_args

import pytest

from core.store.audit import Action
from core.store.conversations import Actor
from gateway import texts
from tests.core.engine.driving import bash, steps
from tests.gateway.inbox.asking import press
from tests.rig import OTHER, OWNER, USER

BY = Actor("chat:101", "owner", owner=True)


async def exported(rig, person=OWNER):
    files = [each.file[1].decode() for each in await rig.ask("/audit export", person) if each.file]
    return [row for each in files for row in csv.DictReader(io.StringIO(each))]


async def decided(rig, label, person=OWNER, place=None, command="echo marker"):
    rig.model.script = steps(bash(command))
    card = await rig.reply("private words", person, place)
    await press(rig, person, card, label)


@pytest.fixture
async def two_owners(rig):
    await rig.start(owners=["chat:101", "chat:103"], sandbox="off")


@pytest.mark.parametrize("language", texts.LANGUAGES)
def test_every_action_has_words(language):
    keys = {key for key in texts.catalogue(language) if key.startswith("audited.")}
    assert keys == {f"audited.{each}" for each in get_args(Action)}


async def test_an_approval_is_recorded_with_its_command_and_nothing_else(rig, two_owners):
    await decided(rig, "Allow once")
    await decided(rig, "Deny", command="echo refused")
    await rig.start()
    rows = await exported(rig)
    assert [(each["account"], each["action"], each["detail"]) for each in rows] == [
        ("chat:101", "approved", "echo marker"),
        ("chat:101", "denied", ""),
    ]
    page = (await rig.reply("/audit")).text
    assert "approved this once" in page and "echo marker" in page
    assert "private words" not in page and "refused" not in page
    log = (await rig.reply("/export")).file[1].decode()
    assert log.index("### Approval · 20") < log.index("owner approved this once") < log.index("### Result")
    assert "owner denied a request" in log


async def test_a_command_is_shown_only_to_owners_who_may_read_its_place(rig, two_owners):
    await decided(rig, "Allow once", command="echo alone")
    await decided(rig, "Allow once", place=(group := rig.chat.group()), command="echo together")
    assert [each["detail"] for each in await exported(rig, OTHER)] == ["", "echo together"]
    page = (await rig.reply("/audit", OTHER)).text
    assert "together" in page and "alone" not in page
    rig.chat.leave(OTHER, group)
    assert [each["detail_state"] for each in await exported(rig, OTHER)] == ["withheld"] * 2
    assert "echo" not in (await rig.reply("/audit", OTHER)).text


async def test_forgetting_erases_private_commands_from_the_disk_and_keeps_the_entries(rig, two_owners):
    await decided(rig, "Allow once", command="echo vanishing")
    await decided(rig, "Allow once", place=rig.chat.group(), command="echo shared")
    await press(rig, OWNER, await rig.reply("/forget"), "Erase them")
    assert [(each["action"], each["detail"], each["detail_state"]) for each in await exported(rig)] == [
        ("approved", "", "erased"),
        ("approved", "echo shared", ""),
        ("forgot", "", ""),
    ]
    assert not any(b"vanishing" in each.read_bytes() for each in rig.data.glob("sidegate.db*"))


async def test_retention_erases_a_conversations_commands_and_keeps_the_entries(rig, two_owners):
    await decided(rig, "Allow once", place=rig.chat.group(), command="echo vanishing")
    rig.gateway.assembly.base.settings.retention_days = 1
    await rig.pass_time(2 * 24 * 3600)
    await rig.pass_time(301)
    assert [(each["detail"], each["detail_state"]) for each in await exported(rig)] == [("", "erased")]


async def test_hosts_are_recorded_and_a_refused_change_is_not(rig):
    await rig.start()
    assert "Nothing has been recorded" in (await rig.reply("/audit")).text
    await rig.ask("/workspace allow no.example", USER)
    await press(rig, OWNER, await rig.reply("/workspace allow pkg.example"), "Revoke")
    assert [(each["action"], each["detail"]) for each in await exported(rig)] == [
        ("host_allowed", "pkg.example"),
        ("host_revoked", "pkg.example"),
    ]


async def test_a_reload_records_the_names_of_what_changed(rig, monkeypatch):
    await rig.start()
    changed = rig.gateway.assembly.base.settings.model_copy(update={"max_steps": 7})
    monkeypatch.setattr("gateway.settings.reloading.load", lambda: changed)
    await rig.ask("/reload")
    (row,) = await exported(rig)
    assert (row["account"], row["action"], row["subject"]) == ("chat:101", "setting_changed", "max_steps")


async def test_a_secret_is_never_stored_and_a_formula_stays_text(rig):
    await rig.start()
    await rig.settle()
    await rig.read(lambda tx: tx.audit.note(BY, "approved", "#1", f"=curl {rig.model.key}"))
    assert (await rig.read(lambda tx: tx.audit.after(0, 1)))[0].detail == "=curl [redacted]"
    assert (await exported(rig))[0]["detail"] == "'=curl [redacted]"


async def test_a_long_record_comes_whole_in_pages_and_in_files_that_the_platform_takes(rig):
    rig.chat.capabilities = replace(rig.chat.capabilities, upload_limit=4000)
    await rig.start()
    await rig.read(lambda tx: [tx.audit.note(BY, "pushed", f"repo{n}x") for n in range(150)])
    assert [each["subject"] for each in await exported(rig)] == [f"repo{n}x" for n in range(150)]
    await press(rig, OWNER, first := await rig.reply("/audit"), "Older")
    second = rig.chat.messages(rig.chat.dm(OWNER))[-1].text
    assert "repo140x" in first.text and "repo140x" not in second and "repo139x" in second
