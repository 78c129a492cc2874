"""A file is never rewritten with a secret's mask in the place of the secret."""

import pytest

from tests.fakes.model import Say, call
from tests.rig import script


@pytest.mark.parametrize(
    ("before", "after", "refused"),
    [
        ("key={key}\n", "key=[redacted]\nport=1\n", True),
        ("# Logs show [redacted].\nkey={key}\n", "# Logs show [redacted].\nkey=[redacted]\n", True),
        ("a={key}\nb={key}\n", "a={key}\nb=[redacted]\n", True),
        ("one\ntwo\n", "one\n[… 1,234 characters left out …]\n", True),
        ("# Logs\n", "# Logs\nA key shows as [redacted].\n", False),
        ("key={key}\n", "key=\n", False),
        (None, "[redacted]", False),
    ],
)
async def test_only_a_write_that_puts_a_mask_over_what_it_hid_is_refused(rig, before, after, refused):
    file, (before, after) = (
        rig.workspace() / "a",
        (x and x.format(key=rig.model.key) for x in (before, after)),
    )
    if before:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(before)
    rig.model.script = script(go=Say(calls=[call("write", file_path="a", content=after)]))
    await rig.start()
    await rig.ask("go")
    assert ("Nothing was changed" in rig.model.requests[-1].last) == refused
    assert file.read_text() == (before if refused else after)
