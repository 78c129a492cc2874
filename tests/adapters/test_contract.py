"""What `adapters/contract.py` promises, held against every adapter. A new platform adds a rig to `RIGS`."""

import asyncio
import contextlib
import inspect
import io
import os
import re

import pytest

from adapters import contract
from adapters.contract import Attachment, Button, Menu, MenuCommand, Outgoing, Place, Pressed, Said
from adapters.terminal.adapter import Host as TerminalHost
from adapters.terminal.adapter import TerminalAdapter
from tests.fakes.clock import ManualClock
from tests.fakes.discord import FakeDiscord
from tests.fakes.host import RecordingHost
from tests.fakes.matrix import FakeMatrix
from tests.fakes.memory import Memory
from tests.fakes.slack import FakeSlack
from tests.fakes.telegram import FakeTelegram

PERSON = 101
COMMANDS = [MenuCommand(name="pure-chat", description={"en": "No tools", "zh": "不用工具"}, argument="on")]
LONGEST_ID = "q:a_b-" + "9" * 42


def user_id(fake, person):
    return fake.account(person).partition(":")[2]


class Remote:
    """One person's private chat on a fake platform."""

    def __init__(self, fake, send):
        self.fake, self.adapter, self.place = fake, fake.adapter(), fake.dm(PERSON)
        self.user = user_id(fake, PERSON)
        self.send = send
        """The fake's name for the call that sends a message."""

    async def say(self, text, reply_to=None):
        await self.fake.say(PERSON, self.place, text, reply_to=reply_to)

    async def press(self, label):
        await self.fake.press(PERSON, self.fake.messages(self.place)[-1], label)

    def screen(self):
        return "\n".join(each.text for each in self.fake.messages(self.place))

    def toasts(self):
        return "\n".join(text for _, text in self.fake.toasts)

    def files(self):
        return [each.file for each in self.fake.messages(self.place) if each.file]


class Local:
    """The terminal, on a pipe. Replies and presses go to the first message."""

    user, place = "local", Place("terminal", "local", private=True)

    def __init__(self, stdin, keyboard, folder):
        self._keyboard, self._output, self._folder = keyboard, io.StringIO(), folder
        self.adapter = TerminalAdapter(stdin, self._output, files=folder)

    async def say(self, text, reply_to=None):
        print(f"/1 {text}" if reply_to else text, file=self._keyboard, flush=True)

    async def press(self, label):
        await self.say(re.findall(rf"(/\d+[a-z]+) {label}", self.screen())[-1])

    def screen(self):
        return self._output.getvalue()

    toasts = screen

    def files(self):
        return [(each.name, each.read_bytes()) for each in self._folder.iterdir()]


@contextlib.asynccontextmanager
async def remote_rig(fake, send):
    async with fake:
        fake.group()
        yield Remote(fake, send)
    assert fake.violations == []


@contextlib.asynccontextmanager
async def local_rig(folder):
    reading, writing = os.pipe()
    with open(reading, encoding="utf-8") as stdin, open(writing, "w", encoding="utf-8") as keyboard:
        yield Local(stdin, keyboard, folder / "kept")


class InMemory(Remote):
    """The fake that the gateway's own tests stand on. Its acts return only once the host has them."""

    def __init__(self):
        super().__init__(Memory("memory", ManualClock()), "send")
        self.acts = []
        self._in_order = asyncio.Lock()

    async def say(self, text, reply_to=None):
        async def in_turn():
            async with self._in_order:
                await Remote.say(self, text, reply_to)

        self.acts.append(asyncio.create_task(in_turn()))

    async def press(self, label):
        self.acts.append(asyncio.create_task(super().press(label)))


@contextlib.asynccontextmanager
async def memory_rig(_):
    rig = InMemory()
    yield rig
    for act in rig.acts:
        act.cancel()  # A press waits for a toast, which few of these tests give.
        with contextlib.suppress(asyncio.CancelledError):
            await act


RIGS = {
    "telegram": lambda _: remote_rig(FakeTelegram(), "sendMessage"),
    "discord": lambda _: remote_rig(FakeDiscord(), "send"),
    "matrix": lambda _: remote_rig(FakeMatrix(), "send"),
    "slack": lambda _: remote_rig(FakeSlack(), "chat.postMessage"),
    "terminal": local_rig,
    "memory": memory_rig,
}


def except_on(*left_out):
    return pytest.mark.parametrize("rig", [name for name in RIGS if name not in left_out], indirect=True)


rendering = except_on("memory")
"""`Memory` shows Markdown as it is and cuts it at a fixed length, so that tests can foresee its parts."""
shared = except_on("terminal")
"""These tests take a shared place, or a message that can be taken back."""
remote = except_on("terminal", "memory")
"""These tests take a server, which outlives an adapter and can fail."""
with_buttons = except_on("matrix")


@pytest.fixture
def host():
    return RecordingHost(COMMANDS)


@pytest.fixture(params=RIGS)
async def rig(request, host, tmp_path, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    async with RIGS[request.param](tmp_path) as rig, host.running(rig.adapter):
        yield rig


def outgoing(rig, markdown, **fields):
    (body,) = rig.adapter.split(markdown)
    return Outgoing(body=body, **fields)


async def send(rig, markdown, place=None, **fields):
    return await rig.adapter.send(place or rig.place, outgoing(rig, markdown, **fields))


def parameters(function, typed):
    """The terminal asks less of its host than the contract offers, which mypy checks."""
    given = inspect.signature(function).parameters.values()
    found = [
        each.replace(annotation=contract.Host) if each.annotation is TerminalHost else each for each in given
    ]
    return [each if typed else each.replace(annotation=each.empty) for each in found]


async def test_it_has_every_member_with_the_same_parameters(rig):
    assert rig.adapter.name == rig.place.platform
    assert rig.adapter.capabilities.upload_limit > 0
    for name, wanted in inspect.getmembers(contract.Adapter, inspect.isfunction):
        if not name.startswith("_"):
            found = getattr(type(rig.adapter), name)
            typed = not isinstance(rig, InMemory)  # Fakes have no annotations.
            assert parameters(found, typed) == parameters(wanted, typed), name
            assert inspect.iscoroutinefunction(found) == inspect.iscoroutinefunction(wanted), name


async def test_messages_arrive_whole_in_order_and_with_keys_of_their_own(rig, host):
    texts = ["same", "same", "*你好* <b>a_b</b> 😀"]
    for text in texts:
        await rig.say(text)
    heard = [await host.next() for _ in texts]
    assert [each.text for each in heard] == texts
    assert len({each.key for each in heard}) == len({each.message for each in heard}) == 3
    for each in heard:
        assert isinstance(each, Said)
        assert (each.place, each.place.private, each.addressed) == (rig.place, True, True)
        assert each.sender.id == rig.user


async def test_a_slow_host_loses_nothing_and_keeps_the_order(rig, host):
    host.storing.clear()
    await rig.say("one")
    await host.until(lambda: host.offered)
    await rig.say("two")
    host.storing.set()
    assert [(await host.next()).text, (await host.next()).text] == ["one", "two"]


async def test_a_reply_quotes_our_message_by_the_id_that_send_gave(rig, host):
    sent = await send(rig, "An **answer**", wants_reply=True)
    await rig.say("why?", reply_to=sent)
    said = await host.next()
    assert (said.text, said.quote.message, said.quote.ours) == ("why?", sent, True)
    assert "answer" in said.quote.text


@pytest.mark.parametrize("blank", ["", " \n"])
async def test_blank_text_is_one_part(rig, blank):
    assert len(rig.adapter.split(blank)) == 1


@rendering
async def test_a_long_answer_under_the_longest_label_loses_no_word(rig):
    words = [f"w{number}😀" for number in range(3000)]
    parts = rig.adapter.split(f"{' '.join(words[:1500])}\n\n```\n{chr(10).join(words[1500:])}\n```")
    label = "_" * contract.LABEL_LIMIT
    sent = [await rig.adapter.send(rig.place, Outgoing(body=part, label=label)) for part in parts]
    assert re.findall(r"w\d+😀", rig.screen()) == words
    assert len(set(sent)) == rig.screen().count(label) == len(parts)


@rendering
async def test_markup_is_formatted_and_other_text_stays_text(rig):
    await send(rig, "**bold** List<int> a_b_c 你好 & 2 < 3", label="*not* <b>markup</b>")
    assert "bold List<int> a_b_c 你好 & 2 < 3" in rig.screen()
    assert "*not* <b>markup</b>" in rig.screen()


@with_buttons
async def test_a_press_carries_its_button_and_gets_its_toast(rig, host):
    sent = await send(rig, "Which?", buttons=((Button("no", "No"), Button(LONGEST_ID, "Yes")),))
    await rig.press("Yes")
    press = await host.next()
    assert isinstance(press, Pressed)
    assert (press.button, press.message, press.place) == (LONGEST_ID, sent, rig.place)
    assert press.sender.id == rig.user
    await rig.adapter.toast(press, "*Noted*")
    assert "*Noted*" in rig.toasts()


@with_buttons
async def test_the_most_buttons_with_any_labels_can_all_be_shown(rig, host):
    most = 25 if rig.adapter.capabilities.menus else 30
    rows = tuple((Button(f"b{number}", f"No{number}. " + "长" * 300),) for number in range(most))
    await send(rig, "Which?", buttons=rows)
    await rig.press(f"No{most - 1}.")
    assert (await host.next()).button == f"b{most - 1}"


async def test_an_edit_replaces_the_text(rig):
    sent = await send(rig, "before")
    for _ in range(2):
        await rig.adapter.edit(rig.place, sent, outgoing(rig, "after"))
    assert rig.screen().count("after") == 1


@with_buttons
async def test_an_edit_replaces_text_and_buttons_and_may_change_nothing(rig, host):
    sent = await send(rig, "before", buttons=((Button("old", "Go"),),))
    for _ in range(2):
        await rig.adapter.edit(rig.place, sent, outgoing(rig, "after", buttons=((Button("new", "Go"),),)))
    await rig.press("Go")
    assert (await host.next()).button == "new"
    assert rig.screen().count("after") == 1


async def test_deleting_twice_succeeds_and_a_reply_to_the_deleted_is_still_sent(rig):
    sent = await send(rig, "fleeting", quiet=True)
    await rig.adapter.delete(rig.place, sent)
    await rig.adapter.delete(rig.place, sent)
    await send(rig, "lasting", reply_to=sent)
    assert "fleeting" not in rig.screen()
    assert "lasting" in rig.screen()


async def test_an_answer_to_a_lapsed_interaction_is_sent_the_ordinary_way(rig):
    await send(rig, "late", interaction=f"1:{rig.user}", personal=True)
    assert "late" in rig.screen()


async def test_a_preview_is_no_message(rig):
    await rig.adapter.preview(rig.place, 1, None)
    await rig.adapter.preview(rig.place, 2**40, rig.adapter.split("so far")[0])
    assert rig.screen() == ""


@pytest.mark.parametrize("caption", ["", "Here"])
async def test_a_file_goes_under_its_own_name(rig, tmp_path, caption):
    (file := tmp_path / "report.txt").write_bytes(b"figures")
    await send(rig, caption, file=file)
    assert rig.files() == [("report.txt", b"figures")]
    assert caption in rig.screen()


async def test_a_missing_file_is_rejected(rig, tmp_path):
    with pytest.raises(contract.Rejected, match=r"missing\.txt"):
        await send(rig, "Here", file=tmp_path / "missing.txt")


async def test_a_dm_is_the_place_that_the_person_writes_from(rig):
    place = await rig.adapter.open_dm(rig.user)
    assert (place, place.private) == (rig.place, True)
    assert (rig.adapter.link(place) or "https://").startswith("https://")


@except_on("matrix", "slack")  # Every chat there has threads.
async def test_a_plain_private_chat_has_no_threads(rig):
    with pytest.raises(contract.Unsupported):
        await rig.adapter.open_thread(rig.place, "A side chat", "key")


@remote
async def test_what_was_not_stored_comes_again_under_the_same_key(rig, host):
    host.storing.clear()
    await rig.say("precious")
    (offered,) = await host.until(lambda: host.offered)
    successor = RecordingHost(COMMANDS)
    successor.places = {rig.place: ""}
    async with successor.running(rig.fake.adapter()):
        said = await successor.next()
    assert (said.key, said.text) == (offered.key, "precious")


@except_on("terminal", "memory", "matrix")
async def test_a_button_outlives_the_adapter_that_sent_it(rig, host):
    await send(rig, "Which?", buttons=((Button("kept", "Yes"),),))
    host.storing.clear()
    await rig.say("so that the first adapter is held up")
    await host.until(lambda: host.offered)
    successor = RecordingHost(COMMANDS)
    async with successor.running(rig.fake.adapter()):
        await rig.press("Yes")
        await successor.until(lambda: [e for e in successor.events if getattr(e, "button", "") == "kept"])


@shared
async def test_in_a_group_only_mentions_and_replies_are_addressed(rig, host):
    group = rig.fake.group()
    ours = await send(rig, "ours", group)
    await rig.fake.say(PERSON, group, "chatter")
    await rig.fake.say(PERSON, group, "mention", mention=True)
    await rig.fake.say(PERSON, group, "reply", reply_to=ours)
    heard = [await host.next() for _ in range(3)]
    assert [(e.text, e.addressed) for e in heard] == [("chatter", False), ("mention", True), ("reply", True)]
    assert {(each.place, each.place.private) for each in heard} == {(group, False)}


@shared
async def test_only_a_mention_pings(rig):
    group = rig.fake.group()
    await send(rig, "@everyone @someone <@102> [you](tg://user?id=102)", group, label="@everyone @someone")
    await send(rig, "For you", group, mention=contract.Sender(user_id(rig.fake, 103), "Other"))
    assert [each.pings for each in rig.fake.messages(group)] == [set(), {103}]


@shared
async def test_a_thread_can_be_written_in_also_once_closed_and_is_gone_once_deleted(rig, host):
    group = rig.fake.group()
    thread = await rig.adapter.open_thread(group, "长" * 300, "key")
    assert (thread.root, rig.fake.threads) == (group, [thread])
    assert rig.adapter.link(thread, await send(rig, "inside", thread)).startswith("https://")
    for _ in range(2):
        await rig.adapter.close_thread(thread)
    await rig.fake.say(PERSON, thread, "again")
    assert (await host.next()).place == thread
    await rig.fake.delete_thread(thread)
    with pytest.raises(contract.Gone):
        await send(rig, "too late", thread)
    await rig.adapter.close_thread(thread)


@shared
async def test_an_edit_of_a_deleted_message_is_gone(rig):
    sent = await send(rig, "fleeting")
    await rig.fake.delete_message(rig.place, sent)
    with pytest.raises(contract.Gone):
        await rig.adapter.edit(rig.place, sent, outgoing(rig, "after"))


@remote
async def test_a_download_is_whole_or_refused(rig, host, tmp_path):
    await rig.fake.say(PERSON, rig.place, "look", files=[("notes.txt", b"x" * 100)])
    (file,) = (await host.next()).attachments
    assert file == Attachment(file.id, "notes.txt", "file", 100)
    assert rig.fake.token not in file.id
    await rig.adapter.download(file, tmp_path / "whole", 100)
    assert (tmp_path / "whole").read_bytes() == b"x" * 100
    with pytest.raises(contract.Rejected):
        await rig.adapter.download(file, tmp_path / "cut", 99)


@remote
async def test_a_menu_is_shown_where_the_capabilities_say_so(rig, host):
    if not rig.adapter.capabilities.menus:
        pytest.skip("this platform has no menus")
    await send(rig, "Which?", menu=Menu("pick", "Pick", ("one", "two", "three"), many=True))
    await rig.fake.choose(PERSON, rig.fake.messages(rig.place)[0], "one", "three")
    press = await host.next()
    assert (press.button, press.chosen) == ("pick", (0, 2))


@remote
@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda rig: rig.fake.fail(rig.send, 502), contract.Unavailable),
        (lambda rig: rig.fake.throttle(rig.send, 7), contract.RetryAfter),
        (lambda rig: rig.fake.closed_dms.add(PERSON), contract.Forbidden),
    ],
    ids=["outage", "throttle", "blocked"],
)
async def test_a_send_is_one_attempt_whose_failure_holds_no_secret(rig, fault, error):
    fault(rig)
    with pytest.raises(error) as raised:
        await send(rig, "once")
    assert len(rig.fake.called(rig.send)) == 1
    assert getattr(raised.value, "seconds", 7) == 7
    assert str(raised.value)
    assert rig.fake.token not in str(raised.value)


@remote
async def test_a_lost_response_is_uncertain_and_repeats_unless_sends_are_idempotent(rig):
    rig.fake.lose_response(rig.send)
    with pytest.raises(contract.Unavailable) as raised:
        await send(rig, "perhaps", key="k" * 25)
    assert raised.value.uncertain
    await send(rig, "perhaps", key="k" * 25)
    assert rig.screen().count("perhaps") == (1 if rig.adapter.capabilities.idempotent else 2)


@pytest.mark.parametrize("name", RIGS)
async def test_a_cancelled_run_leaves_no_task(name, host, tmp_path):
    before = asyncio.all_tasks()
    async with RIGS[name](tmp_path) as rig, host.running(rig.adapter):
        await rig.say("hello")
        await host.next()
    left = asyncio.all_tasks() - before
    assert [task for task in left if "aiohttp/web_" not in repr(task)] == []  # but the fake's own


async def test_a_private_place_has_one_member_and_nobody_has_roles_outside_a_server(rig):
    other = user_id(rig.fake, 102) if isinstance(rig, Remote) else "another"
    assert await rig.adapter.is_member(rig.place, rig.user) is True
    assert await rig.adapter.is_member(rig.place, other) is False
    assert await rig.adapter.roles("", rig.user) == ()


@shared
async def test_membership_of_a_chat_and_its_threads_follows_leaving_and_joining_at_once(rig):
    group, user = rig.fake.group(), user_id(rig.fake, 102)
    thread = await rig.adapter.open_thread(group, "A thread", "key")
    for change, present in ((rig.fake.join, True), (rig.fake.leave, False), (rig.fake.join, True)):
        change(102, group)
        assert [await rig.adapter.is_member(each, user) for each in (group, thread)] == [present] * 2
        assert await rig.adapter.is_member(thread, rig.user)


@shared
async def test_membership_is_not_guessed_during_an_outage(rig):
    assert await rig.adapter.is_member(rig.fake.group(), rig.user)
    rig.fake.down = True
    with pytest.raises(contract.Unavailable):
        await rig.adapter.is_member(rig.fake.group(), rig.user)
