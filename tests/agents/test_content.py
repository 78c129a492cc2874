"""Whatever an outside agent sends reaches the chat."""

from tests.agents.outside import KEY, begin, shown, variant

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
    await rig.ask("/model large")
    assert "large in" in (await rig.reply("do: describe")).text
