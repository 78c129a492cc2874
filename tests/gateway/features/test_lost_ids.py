"""A reply to a message whose id a crash has lost goes by that message's label."""

import pytest

from adapters.contract import Place, Quote
from gateway.chat import labels


@pytest.mark.parametrize("above", ["", "Ann\n", "@Ann\n-# ", "Ann\nPossibly a repeat · "])
@pytest.mark.parametrize(
    ("label", "kind"), [("Research", "research"), ("Side chat", "side"), ("Done", "none")]
)
async def test_a_mention_does_not_hide_the_label(rig, above, label, kind):
    await rig.start()
    quote = Quote(message="7", author="Sidegate", text=f"{above}{label}\nThe answer.", ours=True)
    assert (await rig.read(lambda tx: labels.about(tx, Place("chat", "1"), quote))).kind == kind
