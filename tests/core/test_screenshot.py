"""The sandbox's `screenshot` command."""

import io
import shutil

import pytest
from PIL import Image

from core.host.sandbox import browser
from tests.gateway.people.canaries import do
from tests.gateway.tasks.doing import doing
from tests.hosts import sandbox_problem
from tests.rig import Rig


@pytest.mark.skipif(
    bool(sandbox_problem()) or not shutil.which("chromium-headless-shell"), reason="no browser"
)
async def test_the_agent_sends_a_picture_of_its_server(tmp_path):
    async with Rig(tmp_path) as rig:
        rig.model.script = doing
        await rig.start()
        (rig.workspace() / "index.html").write_text("<body bgcolor='#00ff00'>")
        refused = await rig.reply(do("bash", command="screenshot http://localhost:8000"))
        assert "No screenshot was taken" in refused.text
        await rig.ask(do("bash", command="python3 -m http.server 8000", run_in_background=True))
        wait = "until (: </dev/tcp/127.0.0.1/8000) 2>/dev/null; do sleep 0.05; done"
        await rig.ask(do("bash", command=f"{wait}; screenshot http://localhost:8000 /tmp/page.png 400x300"))
        (sent,) = [each for each in await rig.ask(do("send_file", file_path="/tmp/page.png")) if each.file]
        picture = Image.open(io.BytesIO(sent.file[1])).convert("RGB")
        assert (picture.size, picture.getpixel((200, 100))) == ((400, 300), (0, 255, 0))
        assert not any(each.buttons for each in rig.chat.seen if "refused" in each.text)


def test_playwrights_browser_is_shown_unless_a_command_could_have_put_it_there(tmp_path, monkeypatch):
    (folder := tmp_path / "browsers/chromium_headless_shell-1200/chrome-linux").mkdir(parents=True)
    (folder / "headless_shell").touch()
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(tmp_path / "browsers"))
    assert ["--ro-bind", str(folder)] in browser.mounts(tmp_path / "bin", []).values()
    assert ["--ro-bind", str(folder)] not in browser.mounts(tmp_path / "bin", [tmp_path]).values()
