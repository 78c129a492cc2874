"""Whatever an outside agent sends reaches the chat."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from core.agents.acp.late import LateWords
from tests.agents.outside import KEY, begin, entry, shown, until, variant

METHODS = """
    def options(self):
        models = [{"modelId": each, "name": each} for each in OPTIONS["model"]]
        return {"models": {"currentModelId": self.now["model"], "availableModels": models}}
    def session_set_model(self, sessionId, modelId):
        self.now["model"] = modelId
        return {}
    def do_show(self, _):
        for block in (
            {"type": "image", "mimeType": "image/png", "data": "cGljdHVyZQ=="},
            {"type": "audio", "mimeType": "audio/mpeg", "data": "c291bmQ="},
            {"type": "resource", "resource": {"uri": "file:///a/b.bin", "blob": "Ynl0ZXM="}},
            {"type": "resource", "resource": {"uri": "file:///c.txt", "text": "Embedded"}},
            {"type": "resource_link", "name": "Report", "uri": "https://example.org/r"},
        ):
            self.update("agent_message_chunk", content=block)
        threading.Thread(target=self.afterwards).start()
    def afterwards(self):
        while not Path("go").exists():
            time.sleep(0.01)
        self.say("The build passed " + os.environ["KEY"])
"""


async def test_every_kind_of_content_late_words_and_listed_models(rig, tmp_path):
    await begin(rig, mode="", **variant(tmp_path, METHODS))
    sent = await rig.ask("do: show")
    files = {each.file[0]: each.file[1] for each in sent if each.file}
    assert files == {"image.png": b"picture", "audio.mp3": b"sound", "b.bin": b"bytes"}
    assert "https://example.org/r" in (await shown(rig, "Embedded")).text
    (rig.workspace() / "go").touch()
    assert KEY not in (await shown(rig, "The build passed")).text
    await rig.ask("/side what did it report?")
    assert "The build passed" in rig.model.requests[-1].text and KEY not in rig.model.requests[-1].text
    assert "The build passed" not in (await rig.reply("do: echo")).text
    await rig.ask("/model large")
    assert "large in" in (await rig.reply("do: describe")).text


async def test_late_words_that_meet_the_next_turn_wait_behind_it(rig, tmp_path, monkeypatch):
    spoken, post = asyncio.Event(), LateWords._post

    async def post_in_the_next_turn(self):
        spoken.set()
        await until(lambda: rig.workspace().joinpath("next").exists())
        await post(self)

    async def finish(self, finish=LateWords.finish):
        (rig.workspace() / "next").touch()
        await finish(self)

    monkeypatch.setattr(LateWords, "_post", post_in_the_next_turn)
    monkeypatch.setattr(LateWords, "finish", finish)
    await begin(rig, mode="", **variant(tmp_path, METHODS))
    await rig.ask("do: show")
    (rig.workspace() / "go").touch()
    await spoken.wait()
    late, answer = (each.text for each in await rig.ask("second") if not each.deleted)
    assert late.startswith("The build passed") and "heard: second" in answer and "build" not in answer
    assert "The build passed" in (await rig.reply("third")).text


NEWS = """
    def do_muse(self, how):
        self.update("agent_thought_chunk", content={"type": "text", "text": "Hmm, " + os.environ["KEY"]})
        self.update("user_message_chunk", content={"type": "text", "text": "An echo"})
        self.update("session_info_update", title="Its own title")
        self.update("usage_update", used=50_000, size=200_000)
        self.update("of_a_later_version", anything=[1])
        self.now |= {"mode": "reckless", "model": "large"}
        if how == "modes":
            self.update("current_mode_update", currentModeId="reckless")
        self.update("config_option_update", **self.options())
        return "mused"
"""


@pytest.mark.parametrize("how", ["modes", "options"])
async def test_thoughts_are_kept_and_a_change_of_mode_is_told_once(rig, tmp_path, how):
    await begin(rig, **variant(tmp_path, NEWS))
    switch, answer = (each.text for each in await rig.ask(f"do: muse {how}") if not each.deleted)
    assert "reckless for this turn. The next begins in careful" in switch.replace("*", "")
    assert answer == "mused"
    await rig.start(agents={"coder": entry(**variant(tmp_path, NEWS))})
    status = (await rig.reply("/status")).text
    assert "coder · large · careful" in status and "50,000 of 200,000 tokens (25%)" in status
    with closing(sqlite3.connect(rig.data / "sidegate.db")) as db:
        [(thought,)] = db.execute("SELECT body ->> '$.reply.reasoning' FROM events WHERE kind = 'replied'")
    assert thought == "Hmm, [redacted]"
