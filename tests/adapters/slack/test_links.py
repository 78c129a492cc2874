"""Where Slack has no switch for previews, it gets no address that it could fetch."""

import pytest

from adapters.contract import Outgoing, Rejected

ADDRESS = "https://far.example/?secret"


@pytest.mark.parametrize(
    "text", [ADDRESS, f"[here]({ADDRESS})", f"> *a_b* <{ADDRESS}>", f"|a|\n|-|\n|{ADDRESS}|"]
)
async def test_an_edit_and_a_caption_show_an_address_as_text(fake, adapter, send, tmp_path, text):
    (file := tmp_path / "a.txt").write_text("a")
    sent = await send(chat := fake.group(), "So far")
    await adapter.edit(chat, sent, Outgoing(body=adapter.split(text)[0]))
    await send(chat, text, file=file)
    assert [ADDRESS in each.text for each in fake.seen] == [True, True]
    assert not fake.previewed


async def test_sidegates_own_links_stay_and_an_answer_with_others_is_not_edited_in(fake, adapter, send):
    sent = await send(chat := fake.group(), "So far")
    (body,) = adapter.split(f"[#1]({ADDRESS})")
    with pytest.raises(Rejected):
        await adapter.edit(chat, sent, Outgoing(body=body, or_anew=True))
    await adapter.edit(chat, sent, Outgoing(body=adapter.split("No link")[0], or_anew=True))
    assert not fake.previewed
    await adapter.edit(chat, sent, Outgoing(body=body, own_links=(ADDRESS,)))
    assert ADDRESS in str(fake.previewed)
