"""Run as a script, this uses all that we use of aiogram, in a process where nothing was built before."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from adapters.contract import Button, MenuCommand, Outgoing, Sender
from adapters.telegram.payloads import UPDATE_TYPES
from tests.fakes.host import RecordingHost
from tests.fakes.telegram import FakeTelegram

ROOT = Path(__file__).parents[3]


def test_every_method_and_update_works_while_most_models_stay_unbuilt(tmp_path):
    command = [sys.executable, "-m", "tests.adapters.telegram.test_lazy_models", tmp_path]
    report = json.loads(subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout)

    methods = sys.modules["aiogram.methods"]
    source = "".join(path.read_text() for path in (ROOT / "adapters/telegram").glob("*.py"))
    listing = Path(methods.__file__).read_text()  # The adapter doesn't run this file.
    named = set(re.findall(r"\w+", source)) & set(
        re.findall(r"from \.(?!base)\w+ import \(?\s*(\w+)", listing)
    )
    assert set(report["called"]) == {getattr(methods, name).__api_method__ for name in named} | {"getUpdates"}
    assert report["events"] == ["said", "pressed", "invoked", "said"]
    assert len(report["events"]) == len(UPDATE_TYPES)
    assert report["violations"] == []
    assert report["built"] < 40
    assert report["pydantic_is_as_it_was"]


@pytest.mark.parametrize(("module", "loaded"), [("", False), (".checks", True), (".adapter", True)])
def test_only_the_entry_points_load_aiogram_and_they_do_so_lazily(module, loaded):
    built = "(t := sys.modules.get('aiogram.types')) and t.ChatBoostUpdated.__pydantic_complete__"
    command = [sys.executable, "-c", f"import sys, adapters.telegram{module}; print({built})"]
    assert subprocess.check_output(command, cwd=ROOT, text=True).strip() == ("False" if loaded else "None")


async def use_everything(telegram, host, file):
    from adapters.telegram.adapter import Webhook
    from adapters.telegram.checks import check

    dm = telegram.dm(101)
    async with host.running(telegram.adapter(webhook=Webhook("https://bot.example/", "127.0.0.1:0"))):
        await check(telegram.token, api_url=telegram.url)
    async with host.running(telegram.adapter(drafts=True)) as adapter:
        (body,) = adapter.split("**bold** [link](https://example.com/)")
        await telegram.say(101, dm, "hello", mention=True, files=[("a.txt", b"a")])
        said = await host.next()
        await adapter.download(said.attachments[0], file, 10)
        buttons = ((Button("a", "A"),),)
        card = await adapter.send(dm, Outgoing(body=body, buttons=buttons, mention=Sender("101", "Owner")))
        await telegram.press(101, telegram.seen[0], "A")
        await adapter.toast(await host.next(), "Done")
        await adapter.edit(dm, card, Outgoing(body=body, buttons=buttons))
        await adapter.delete(dm, card)
        await adapter.send(dm, Outgoing(body=body, wants_reply=True, reply_to=said.message))
        document = await adapter.send(dm, Outgoing(body=body, file=file))
        await adapter.edit(dm, document, Outgoing(body=body, label="Edited"))
        await adapter.preview(dm, 1, body)
        await telegram.stop_draft(dm)
        await host.next()
        await telegram.edit(101, dm, said.message, "edited")
        await host.next()
        Image.new("RGB", (8, 8)).save(file, "PNG")
        await adapter.send(dm, Outgoing(body=body, file=file, photo=True))
        topic = await adapter.open_thread(telegram.group(), "Side", "key")
        await adapter.preview(topic, 1, None)
        await adapter.close_thread(topic)
        assert await adapter.is_member(telegram.group(), "101")
        await telegram.until(lambda: telegram.menus)


async def main(folder):
    from pydantic import BaseModel

    def pydantic_state():
        return dict(BaseModel.model_config), vars(BaseModel)["model_rebuild"]

    before = pydantic_state()
    assert "aiogram" not in sys.modules
    host = RecordingHost([MenuCommand(name="help", description={"en": "Help", "zh": "帮助"})])
    async with FakeTelegram() as telegram:
        await use_everything(telegram, host, Path(folder, "a.txt"))
    models = [*vars(sys.modules["aiogram.types"]).values(), *vars(sys.modules["aiogram.methods"]).values()]
    return {
        "called": [call.method for call in telegram.calls if call.status == 200],
        "events": [event.kind for event in host.events],
        "violations": telegram.violations,
        "built": sum(getattr(model, "__pydantic_complete__", False) is True for model in models),
        "pydantic_is_as_it_was": pydantic_state() == before,
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(main(sys.argv[1]))))
