from dataclasses import replace

import pytest

from gateway.conversation.hooks import on_answer
from tests.fakes.memory import PART
from tests.gateway.delivery.stage import spooled
from tests.rig import OWNER


def words(length):
    return "".join(f"w{number} " for number in range(length))[: length - 1] + "名"


async def test_parts_come_in_order_and_only_the_first_is_a_reply(rig):
    rig.model.script = lambda _: words(20_000)
    await rig.start()
    asked = await rig.chat.say(OWNER, rig.chat.group(), "go", mention=True)
    await rig.settle()
    assert "".join(each.text for each in rig.chat.seen) == words(20_000)
    assert [each.reply_to for each in rig.chat.seen] == [asked, None, None, None, None]


async def test_only_the_last_part_has_the_buttons(rig):
    rig.model.script = lambda _: words(2 * PART + 1)
    await rig.start()
    assert [bool(each.buttons) for each in await rig.ask("/single-turn go")] == [False, False, True]


async def test_over_twenty_thousand_characters_come_as_an_opening_and_a_file(rig):
    rig.model.script = lambda _: words(20_001)
    await rig.start()
    opening, file = await rig.ask("go")
    assert opening.text.startswith(words(20_001)[:1000])
    assert opening.text.endswith("The whole answer is in the file.")
    assert file.file == ("answer.md", words(20_001).encode())
    assert spooled(rig) == []


async def test_an_opening_that_ends_inside_code_closes_the_block(rig):
    rig.model.script = lambda _: "```python\n" + "x = 1\n" * 4000 + "```"
    await rig.start()
    opening, _ = await rig.ask("go")
    assert opening.text.endswith("```\n\n… The whole answer is in the file.")


async def test_no_piece_of_a_secret_shows_where_the_opening_is_cut(rig):
    rig.model.script = lambda _: "x" * 1490 + rig.model.key + words(20_000)
    await rig.start()
    opening, file = await rig.ask("go")
    assert rig.model.key[:7] not in opening.text + file.file[1].decode()


@pytest.mark.parametrize(
    ("text", "ending"),
    [("a *b", "a *b\n\nEnd"), ("```\nx", "```\nx\n```\n\nEnd"), (words(20_001), "End")],
    ids=["prose", "open code", "file"],
)
async def test_a_footer_ends_the_answer_whatever_its_form(rig, text, ending):
    rig.model.script = lambda _: text
    await rig.start()
    rig.gateway.assembly.parts.hooks[on_answer].append(lambda *given: replace(given[-1], footer="End"))
    assert (await rig.reply("go")).text == ending
