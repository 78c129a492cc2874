import json

import pytest

from adapters.contract import LABEL_LIMIT, Outgoing, Sender
from adapters.matrix.adapter import SYNAPSE_RATES
from adapters.matrix.format import content_of, replacement, split
from gateway.delivery.pacing import Budget
from tests.adapters.matrix.acts import outgoing, send
from tests.fakes.clock import ManualClock

ANN = 101


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**a** *b* ~~c~~ `<d>`", "<strong>a</strong> <em>b</em> <del>c</del> <code>&lt;d&gt;</code>"),
        ("[a](https://example.org/?a=1&b=2)", '<a href="https://example.org/?a=1&amp;b=2">a</a>'),
        ("# Title\n\none\n\ntwo", "<h3>Title</h3>one<br><br>two"),
        ("> a\n>\n> b\n\nc", "<blockquote>a<br><br>b</blockquote>c"),
        ("- a\n  - b", "• a<br>&nbsp;&nbsp;◦ b"),
        ("```py\nif a < b:\n  c\n```", '<pre><code class="language-py">if a &lt; b:&#10;  c</code></pre>'),
        ("<img src=x> <mx-reply>", "&lt;img src=x&gt; &lt;mx-reply&gt;"),
    ],
)
def test_markdown_becomes_html(markdown, html):
    assert content_of(Outgoing(body=split(markdown)[0]))["formatted_body"] == html


@pytest.mark.parametrize("unit", ["长", "😀", "<&", "`a` ", "a\n"])
def test_the_fullest_edit_fits_in_an_encrypted_event(unit):
    for part in split(unit * 20_000):
        content = content_of(Outgoing(body=part, label="长" * LABEL_LIMIT))
        assert len(json.dumps(replacement("$" + "e" * 43, content))) < 47_000


async def test_an_edit_replaces_the_text_and_pings_nobody_again(matrix, bot):
    ann = Sender("@101:example.org", "Ann")
    sent = await send(bot, group := matrix.group(), "before", mention=ann)
    for _ in range(2):
        await bot.edit(group, sent, outgoing(bot, "after", mention=ann))
    assert [each.text for each in matrix.seen] == ["Ann: after"]
    assert matrix.events[-1]["content"]["m.mentions"] == {}


async def test_a_thread_is_opened_once_and_never_inside_another(matrix, bot):
    message = await matrix.say(ANN, place := matrix.dm(ANN), "!side")
    first = await bot.open_thread(place, "title", "one", message)
    assert (first.thread, first.private, matrix.seen) == (message, True, [])
    inner = await matrix.say(ANN, first, "!side again")
    (second,) = {await bot.open_thread(first, "*title*", "two", inner) for _ in range(2)}
    await send(bot, second, "inside")
    assert [(each.place, each.text) for each in matrix.seen] == [(place, "🧵 *title*"), (second, "inside")]


async def test_typing_ends_with_the_answer(matrix, bot):
    await bot.preview(group := matrix.group(), 1, None)
    assert matrix.typing == {group.chat: True}
    await send(bot, group, "done")
    assert matrix.typing == {group.chat: False}


def test_the_rates_never_empty_synapses_bucket():
    class Clock(ManualClock):
        moment = 0

        def now(self):
            return self.moment

    budget, left, moments = Budget(SYNAPSE_RATES, clock := Clock()), 10, [0]
    for _ in range(500):
        clock.moment = max(clock.moment, budget.free_at())
        left = min(10, left + 0.2 * (clock.moment - moments[-1])) - 1
        assert left >= 2
        budget.spend()
        moments.append(clock.moment)
    assert moments[8] == 0 and moments[9] < 6 and moments[-1] < 500 * 5.5
