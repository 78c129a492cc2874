"""A file is never rewritten with a mask in the place of what that hid."""

from tests.fakes.model import Say, call
from tests.rig import script

CASES = [
    ("key={key}\n", "key=[redacted]\nport=1\n", True),
    ("# Logs show [redacted].\nkey={key}\n", "# Logs show [redacted].\nkey=[redacted]\n", True),
    ("a={key}\nb={key}\n", "a={key}\nb=[redacted]\n", True),
    ("one\ntwo\n", "one\n[… 1,234 characters left out …]\n", True),
    ("# Logs\n", "# Logs\nA key shows as [redacted].\n", False),
    ("key={key}\n", "key=\n", False),
    ("", "[redacted]", False),
]
"""Each has the file's text, what is written over it, and whether that is refused."""


async def test_only_a_write_that_puts_a_mask_over_what_it_hid_is_refused(rig):
    calls, expected = [], {}
    for number, (*texts, refused) in enumerate(CASES):
        before, after = (each.format(key=rig.model.key) for each in texts)
        file = rig.workspace() / str(number)
        if before:
            file.write_text(before)
        calls.append(call("write", file_path=file.name, content=after))
        expected[file] = before if refused else after
    rig.model.script = script(go=Say(calls=calls))
    await rig.start()
    await rig.ask("go")
    assert {file: file.read_text() for file in expected} == expected
    assert rig.model.requests[-1].text.count("holds a secret") == 3
